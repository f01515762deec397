from pathlib import Path
from typing import Any

import click

from datahub_joins.cli.budget_options import budget_options
from datahub_joins.cli.console import warn
from datahub_joins.cli.join_ids import with_store_ids
from datahub_joins.cli.options import dialect_option, store_option
from datahub_joins.cli.output import print_json, printable


@click.command()
@click.argument("tables", nargs=-1, metavar="TABLE TABLE [TABLE]...")
@click.option(
    "--via", multiple=True, metavar="TABLE_OR_ID", help="Go through this table or join. Repeatable."
)
@click.option(
    "--avoid", multiple=True, metavar="TABLE_OR_ID", help="Leave out this table or join. Repeatable."
)
@click.option("--left", is_flag=True, help="Keep every row of the first table, with left joins.")
@click.option(
    "--measure", is_flag=True, help="Read the keys, and count the rows that go in, come out and are lost."
)
@click.option(
    "--format",
    "output",
    type=click.Choice(["sql", "json"]),
    default="sql",
    help="JSON adds each step's join, and the other routes.",
)
@dialect_option
@budget_options
@store_option
def path(
    tables: tuple[str, ...],
    via: tuple[str, ...],
    avoid: tuple[str, ...],
    left: bool,
    measure: bool,
    output: str,
    dialect: str | None,
    store_dir: Path,
    **settings: Any,
) -> None:
    """Join several tables in one query.

    The query starts from the first table, and takes in any others that are needed to connect the rest. It goes
    to standard output. Its steps go to standard error, with the other routes, and a warning wherever rows
    multiply or drop out.

    \b
    Examples:
      datahub-joins path sales/order_lines ref/stores ref/products > query.sql
      datahub-joins path ref/stores ref/products --via sales/orders --left --measure
    """
    if len(tables) < 2:
        raise click.UsageError("Give at least two tables.")

    from datahub_joins.api import JoinFinder
    from datahub_joins.sql.statements import terminated

    finder = JoinFinder(store_dir, warn=warn, **settings)
    through, around = (with_store_ids(each, store_dir) for each in (via, avoid))
    chain = finder.path(*tables, via=through, avoid=around, left=left, measure=measure, dialect=dialect)
    for number, step in enumerate(chain.steps, 1):
        click.echo(printable(f"{number}. {step}"), err=True)
    for warning in chain.warnings:
        warn(warning)
    for line in chain.rows.lines() if chain.rows else ():
        click.echo(printable(line), err=True)
    if output == "json":
        print_json(chain)
    else:
        click.echo(terminated(chain.sql).encode())
