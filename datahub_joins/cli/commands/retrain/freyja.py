from pathlib import Path
from typing import TYPE_CHECKING

import click

from datahub_joins.cli.model_trial import roll_back, rollback_option, try_model
from datahub_joins.cli.options import models_option, store_option

if TYPE_CHECKING:
    from datahub_joins.discover.index.freyja import Strictness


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
    if rollback:
        roll_back("freyja", store_dir, models)
        return
    from datahub_joins.train.retraining import retrain_freyja

    try_model(
        lambda _, lake, old, measurer: retrain_freyja(lake, old, measurer, strictness), store_dir, models
    )
