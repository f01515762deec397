import sys
from collections import Counter

import click


@click.command()
@click.option("--publisher", metavar="NAME", help="Remove only what this recipe, or `backfill`, published.")
@click.option("--purge", is_flag=True, help="Delete the definitions of our properties too.")
@click.option("--dry-run", is_flag=True, help="Count what would be removed, and remove nothing.")
@click.option("--yes", is_flag=True, help="Do not ask, even on a terminal.")
def retract(publisher: str | None, purge: bool, dry_run: bool, yes: bool) -> None:
    """Remove all that we wrote from the catalog, and nothing else.

    Records, review decisions, join pages and queries are hard-deleted, and our properties come off the
    tables. With --publisher the decisions stay. The server is the one that the `datahub` command uses.

    \b
    Examples:
      datahub-joins retract --dry-run
      datahub-joins retract --publisher old-recipe
    """
    from datahub_joins.catalog.retraction import retract_all, retract_publisher
    from datahub_joins.catalog.server import Catalog, find_server
    from datahub_joins.catalog.writes import entity_type

    if publisher and purge:
        raise click.UsageError("--purge removes what all publishers share, so it cannot go with --publisher.")
    catalog = Catalog(find_server())

    def goes_on(summary: str) -> bool:
        click.echo(summary)
        if not dry_run and not yes and sys.stdin.isatty():
            click.confirm(f"Remove these from {catalog.graph.config.server}?", abort=True, err=True)
        return not dry_run

    if publisher:
        plan = retract_publisher(catalog, publisher)
        if goes_on(f"Joins of {publisher} to retract: {len(plan.retracted):,}. Its table records go too."):
            catalog.apply(plan.writes)
    else:
        removal = retract_all(catalog, purge=purge)
        kinds = Counter(entity_type(write.urn) for write in removal.deletions)
        entities = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common()) or "none"
        if goes_on(f"Tables and columns to clear: {len(removal.patches):,}. Entities to delete: {entities}."):
            removal.apply(catalog)
    click.echo("Dry run: nothing was removed." if dry_run else "Done.")
