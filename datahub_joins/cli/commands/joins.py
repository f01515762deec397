from pathlib import Path

import click

from datahub_joins.cli.console import warn
from datahub_joins.cli.options import dialect_option, format_option, store_option
from datahub_joins.cli.output import print_joins


@click.command()
@click.argument("table", required=False)
@format_option
@dialect_option
@store_option
def joins(table: str | None, output: str, dialect: str | None, store_dir: Path) -> None:
    """List the suggested joins, or one TABLE's, best first.

    In a reference, the first table is the child and the second holds the unique key. In a shared key, both
    name the same things, such as countries. Match is the share of the first table's rows that find a partner.
    JSON adds each join's SQL and evidence, and --dialect adds the SQL to the table.

    \b
    Examples:
      datahub-joins joins sales/orders
      datahub-joins joins --format json
    """
    from datahub_joins.api import JoinFinder

    found = JoinFinder(store_dir, warn=warn).joins(table, dialect=dialect)
    print_joins(found, output, with_sql=bool(dialect))
    if not found:
        click.echo(
            "No join is suggested. `scan` finds joins, and `explain A B` says why two tables have none.",
            err=True,
        )
