from pathlib import Path

import click

from datahub_joins.cli.model_trial import roll_back, rollback_option, try_model
from datahub_joins.cli.options import models_option, store_option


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

    It learns from the labels file, from review decisions, from declared keys, and from the queries and dbt tests
    that the last scan or recipe read. In the file, the child is on the left, and a composite key's columns are
    joined by |. Give all of a table's references or none: the others of a table in the file count as wrong. A
    decision speaks of its own join alone. Each
    third of the tables is held back in turn, and the new model is kept only if it scores better on those than
    the old one.

    \b
    Example:
      datahub-joins retrain ranker --labels known_keys.csv
    """
    if rollback:
        roll_back("ranker", store_dir, models)
        return
    from datahub_joins.train.labels import checked_labels
    from datahub_joins.train.retraining import retrain_ranker

    try_model(
        lambda workspace, lake, old, measurer: retrain_ranker(
            lake,
            old,
            measurer,
            checked_labels(labels, lake.profiles, workspace.source) if labels else [],
            workspace.store.decisions(),
            workspace.store.labels(),
        ),
        store_dir,
        models,
    )
