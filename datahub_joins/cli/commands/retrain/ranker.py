from pathlib import Path

import click

from datahub_joins.cli.console import progress_bars
from datahub_joins.cli.options import models_option, store_option
from datahub_joins.cli.retraining import conclude, roll_back, rollback_option


@click.command()
@click.option(
    "--labels",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A CSV file of true references: left_table,left_columns,right_table,right_columns.",
)
@rollback_option
@models_option
@store_option
def ranker(labels: Path | None, rollback: bool, models: str | None, store_dir: Path) -> None:
    """Teach the ranker this lake's references, on top of what the shipped model knows.

    It learns from the labels file, from review decisions and from keys declared in the catalog. The child is
    on the left, and a composite key's columns are joined by |. Give all of a table's references or none: the
    others of a labelled table count as wrong. Each third of the tables is held back in turn, and the new model
    is kept only if it scores better on those than the old one.

    \b
    Example:
      datahub-joins retrain ranker --labels known_keys.csv
    """
    from datahub_joins.discover.lake import Lake
    from datahub_joins.discover.measure import KeyPair
    from datahub_joins.discover.models import Models
    from datahub_joins.lake import Access
    from datahub_joins.scan.measuring import StoredMeasurer
    from datahub_joins.store import Store
    from datahub_joins.store.models import ModelShelf
    from datahub_joins.train.labels import checked_labels
    from datahub_joins.train.retraining import retrain_ranker

    with Store(store_dir, create=False) as store, progress_bars() as progress:
        shelf = ModelShelf(store.models_location(models))
        if rollback:
            roll_back(shelf, "ranker")
            return
        profiles = store.profiles()
        lake = Lake(profiles)
        true = checked_labels(labels, profiles) if labels else []
        false: list[KeyPair] = []
        for decision in store.decisions():
            if lake.numbers(decision.left) and lake.numbers(decision.right):
                (false if decision.verdict == "rejected" else true).append((decision.left, decision.right))
        measurer = StoredMeasurer(store, profiles, Access(), progress=progress, prune=False)
        outcome = retrain_ranker(lake, Models.load(shelf), Models.load(), measurer, true, false)
    conclude(shelf, outcome)
