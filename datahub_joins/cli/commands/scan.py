from pathlib import Path
from typing import Any

import click

from datahub_joins.cli.budget_options import print_plan, resource_options
from datahub_joins.cli.change_lists import all_changes_option, changes_in_words, print_changes
from datahub_joins.cli.console import progress_bars, warn
from datahub_joins.cli.encoder_options import backbone_option, endpoint_option
from datahub_joins.cli.options import (
    crosswalks_option,
    encoding_option,
    min_confidence_option,
    models_option,
    no_semantic_option,
    store_option,
)
from datahub_joins.cli.output import print_joins
from datahub_joins.cli.scanning import (
    exclude_option,
    include_option,
    lake_argument,
    profile_and_tell,
    summary_of,
)

_SHOWN = 30


@click.command()
@lake_argument
@include_option
@exclude_option
@click.option(
    "--queries",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="A dbt manifest.json, a SQL file or a folder of them, whose joins are measured too. Repeatable.",
)
@no_semantic_option
@min_confidence_option
@crosswalks_option
@encoding_option
@resource_options
@click.option(
    "--dry-run", is_flag=True, help="Say what would be read and which joins would change, and change nothing."
)
@all_changes_option
@endpoint_option
@backbone_option
@models_option
@store_option
def scan(
    lake: tuple[str, ...],
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    queries: tuple[Path, ...],
    min_confidence: float,
    crosswalks: str | None,
    dry_run: bool,
    all_changes: bool,
    store_dir: Path,
    **settings: Any,
) -> None:
    """Profile a lake, find its joins and measure them on the data.

    LAKE is a folder, a URI or a database's URL, or several. The best joins are printed, and all are kept in the
    store for `joins`, `search` and `explain`. Scanning again reads only what changed, and names the joins that were
    lost, weakened and added. Before the first scan, a dry run only says what would be read.

    \b
    Examples:
      datahub-joins scan ./lake
      datahub-joins scan ./sales s3://lake/crm --exclude 'sales/tmp'
      datahub-joins scan ./lake postgresql://reader@localhost/shop
    """
    from datahub_joins.api import JoinFinder
    from datahub_joins.store import Store

    is_first = not Store.exists(store_dir)
    how: dict[str, Any] = {"min_confidence": min_confidence, "crosswalks": crosswalks, "queries": queries}
    with progress_bars() as progress:
        finder = JoinFinder(store_dir, progress=progress, warn=warn, **settings)
        if dry_run:
            plan = finder.plan(lake, include=include, exclude=exclude)
            print_plan(plan, "table")
            if any(read.table.database and read.table.database.is_metered for read in plan):
                warn("This warehouse bills for queries, so a dry run reads no rows and names no joins.")
            elif not is_first:
                changes = finder.preview(lake, include=include, exclude=exclude, **how)
                print_changes(changes, every=all_changes)
                click.echo(f"Dry run. Joins: {changes_in_words(changes)}.", err=True)
            return
        run = profile_and_tell(finder, lake, include, exclude)
        joins = finder.scan(run, **how)
    print_joins(joins[:_SHOWN], "table")
    changes = [] if is_first and not all_changes else finder.changes()
    if changes and joins:
        click.echo()
    print_changes(changes, every=all_changes, store=store_dir)
    since = f" Since the last scan: {changes_in_words(changes)}." if changes else ""
    rest = " `datahub-joins joins` lists them all." if len(joins) > _SHOWN else ""
    click.echo(f"{summary_of(run)} Joins: {len(joins):,}.{rest}{since}", err=True)
