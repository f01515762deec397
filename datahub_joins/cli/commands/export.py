from pathlib import Path
from typing import TYPE_CHECKING

import click

from datahub_joins.cli.console import warn
from datahub_joins.cli.options import dialect_option, store_option

if TYPE_CHECKING:
    from datahub_joins.report.exports import Format


@click.command()
@click.argument("tables", metavar="[TABLE]...", nargs=-1)
@click.option(
    "--format",
    "output",
    type=click.Choice(["dbt", "dbml", "mermaid", "ossie", "ossie-flat", "sql"]),
    required=True,
    help="dbt: a test for each reference. dbml, mermaid: a diagram. ossie: a semantic model, in a list of models; "
    "ossie-flat: the same at the document's root. sql: a query for each join.",
)
@click.option(
    "--dbt-project",
    type=click.Path(exists=True, path_type=Path),
    help="A dbt project's folder or manifest.json. The tests then refer to its models, seeds and sources.",
)
@click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    default=0,
    help="Leave out joins that are less likely. Accepted and declared ones count as 1.",
)
@dialect_option
@store_option
def export(
    tables: tuple[str, ...],
    output: "Format",
    dbt_project: Path | None,
    min_confidence: float,
    dialect: str | None,
    store_dir: Path,
) -> None:
    """Print the joins in another tool's format.

    It prints all of them, or those of some TABLEs. With no --dialect, the dbt tests suit both DuckDB and PostgreSQL.

    \b
    Examples:
      datahub-joins export --format dbt > models/lake.yml
      datahub-joins export --format dbt --dbt-project . > models/joins.yml
      datahub-joins export --format mermaid sales/orders
    """
    from datahub_joins.api import JoinFinder

    if dbt_project and output != "dbt":
        raise click.UsageError("--dbt-project goes with --format dbt.")
    text = JoinFinder(store_dir, warn=warn).export(
        output, tables, min_confidence=min_confidence, dialect=dialect, dbt_project=dbt_project
    )
    click.echo(text.encode(), nl=False)  # UTF-8, which these formats expect whatever the locale.
