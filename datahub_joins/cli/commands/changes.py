from pathlib import Path

import click

from datahub_joins.cli.change_lists import changes_in_words, print_changes
from datahub_joins.cli.options import format_option, store_option
from datahub_joins.cli.output import print_json


@click.command()
@format_option
@store_option
def changes(output: str, store_dir: Path) -> None:
    """List what the last scan lost, weakened and added.

    Each join has its figures before and after. A recipe leaves the same list in its store.

    \b
    Example:
      datahub-joins changes --format json
    """
    from datahub_joins.api import JoinFinder

    found = JoinFinder(store_dir).changes()
    if output == "json":
        print_json(found)
    else:
        print_changes(found, every=True)
        click.echo(f"Joins: {changes_in_words(found)}.", err=True)
