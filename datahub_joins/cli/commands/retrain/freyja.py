from pathlib import Path
from typing import TYPE_CHECKING

import click

from datahub_joins.cli.console import progress_bars
from datahub_joins.cli.options import models_option, store_option
from datahub_joins.cli.retraining import conclude, roll_back, rollback_option

if TYPE_CHECKING:
    from datahub_joins.discover.freyja import Strictness


@click.command()
@click.option(
    "--strictness",
    type=click.Choice(["relaxed", "balanced", "strict"]),
    default="balanced",
    help="How much overlap a good join needs.",
)
@rollback_option
@models_option
@store_option
def freyja(strictness: "Strictness", rollback: bool, models: str | None, store_dir: Path) -> None:
    """Retrain FREYJA's quality model on the profiled lake. It needs no labels.

    Pairs of columns are labelled by their exact overlap, read from the data. A third of the tables is held
    back, and the new model is kept only if it predicts those better than the old one.

    \b
    Example:
      datahub-joins profile ./lake && datahub-joins retrain freyja
    """
    from datahub_joins.discover.lake import Lake
    from datahub_joins.discover.models import Models
    from datahub_joins.lake import Access
    from datahub_joins.scan.measuring import StoredMeasurer
    from datahub_joins.store import Store
    from datahub_joins.store.models import ModelShelf
    from datahub_joins.train.retraining import retrain_freyja

    with Store(store_dir, create=False) as store, progress_bars() as progress:
        shelf = ModelShelf(store.models_location(models))
        if rollback:
            roll_back(shelf, "freyja")
            return
        profiles = store.profiles()
        measurer = StoredMeasurer(store, profiles, Access(), progress=progress, prune=False)
        outcome = retrain_freyja(Lake(profiles), Models.load(shelf), measurer, strictness)
    conclude(shelf, outcome)
