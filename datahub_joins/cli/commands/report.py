from pathlib import Path

import click

from datahub_joins.cli.console import warn
from datahub_joins.cli.options import dialect_option, store_option


@click.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="joins.html",
    help="The file to write.",
)
@dialect_option
@store_option
def report(output: Path, dialect: str | None, store_dir: Path) -> None:
    """Write the joins as one HTML page.

    It has a join graph to search, and each join's evidence and SQL. The page needs no network, and holds
    names, paths and counts. Of the cells, it shows only a key's shared prefix or label.

    \b
    Example:
      datahub-joins report -o joins.html
    """
    from datahub_joins.api import JoinFinder

    click.echo(f"Report: {JoinFinder(store_dir, warn=warn).report(output, dialect=dialect)}")
