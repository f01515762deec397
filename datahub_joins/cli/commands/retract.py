import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click

from datahub_joins.cli.console import warn
from datahub_joins.cli.options import access_of, access_option
from datahub_joins.cli.output import printable
from datahub_joins.errors import JoinsError

if TYPE_CHECKING:
    from datahub_joins.storage.access import Access


@click.command()
@click.option("--publisher", metavar="NAME", help="Remove only what this recipe, or `backfill`, published.")
@click.option("--purge", is_flag=True, help="Delete the definitions of our properties too.")
@click.option("--dry-run", is_flag=True, help="Count what would be removed, and remove nothing.")
@click.option("--yes", is_flag=True, help="Do not ask, even on a terminal.")
@access_option
def retract(publisher: str | None, purge: bool, dry_run: bool, yes: bool, recipe: Path | None) -> None:
    """Remove all that we wrote from the catalog, and nothing else.

    Records, review decisions, join pages, queries and assertions are hard-deleted, and our properties come off the
    tables. The joins' crosswalks are deleted too, unless they are in a store. With --publisher the decisions
    stay. The server is the one that the `datahub` command uses.

    \b
    Examples:
      datahub-joins retract --dry-run
      datahub-joins retract --publisher old-recipe
    """
    from datahub_joins.catalog.admin.retraction import (
        CREATED_TABLES,
        deleted_by_kind,
        published_crosswalks,
        purge_definitions,
        retract_all,
        retract_publisher,
    )
    from datahub_joins.catalog.server.graph_client import Catalog, find_server

    if publisher and purge:
        raise click.UsageError("--purge removes what all publishers share, so it cannot go with --publisher.")
    catalog = Catalog(find_server())
    if publisher:
        plan = retract_publisher(catalog, publisher)
        click.echo(
            f"Joins of {publisher} to retract: {len(plan.retracted):,}. Its table records and assertions go too."
        )
        joins, deletions = plan.retracted, plan.writes
    else:
        removal = retract_all(catalog)
        click.echo(f"Tables and columns to clear of our properties: {len(removal.patches):,}.")
        if purge:
            click.echo("The definitions of our properties go too.")
        joins, deletions = removal.joins, removal.deletions
    for kind, urns in deleted_by_kind(deletions).items():
        example = f", such as {printable(urns[0])}" if kind == CREATED_TABLES else ""
        click.echo(f"{kind} to delete: {len(urns):,}{example}.")
    crosswalks = published_crosswalks(joins)
    for folder, names in crosswalks.items():
        click.echo(f"Crosswalks to delete in {printable(folder)}: {len(names):,}.")
    access = access_of(recipe) if crosswalks else None
    if dry_run:
        click.echo("Dry run: nothing was removed.")
        return
    if not yes and sys.stdin.isatty():
        click.confirm(f"Remove these from {catalog.graph.config.server}?", abort=True, err=True)
    try:
        if publisher:
            catalog.apply(plan.writes)
        else:
            removal.apply(catalog)
    finally:
        # A join that is still published needs its crosswalk, and no later run could find that of any other.
        if access:
            _delete_crosswalks(published_crosswalks(j for j in joins if j.urn in catalog.deleted), access)
    if purge:
        purge_definitions(catalog)
    click.echo("Done.")


def _delete_crosswalks(crosswalks: Mapping[str, set[str]], access: "Access") -> None:
    from datahub_joins.matching.crosswalks import Crosswalks

    for folder, names in crosswalks.items():
        cause = "They are not there, or the folder is on another machine."
        try:
            files = Crosswalks(folder, access)
            found = names & files.names()  # Only files that are named as crosswalks, whatever a record says.
            files.remove(found)
        except JoinsError as error:
            found, cause = set(), str(error)
        if left := sorted(names - found):
            warn(f"These crosswalks in {folder} hold values, and were not deleted. {cause}", *left)
