import os
import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from datahub_joins.cli.change_lists import print_changes
from datahub_joins.cli.console import progress_bars, warn
from datahub_joins.cli.encoder_options import backbone_option, endpoint_option
from datahub_joins.cli.options import (
    access_of,
    access_option,
    crosswalks_option,
    min_confidence_option,
    models_option,
    store_option,
)
from datahub_joins.cli.output import printable

if TYPE_CHECKING:
    from datahub_joins.catalog.state.catalog_records import Lineage, TableRecord


@click.command()
@click.option("--dry-run", is_flag=True, help="Show the difference, and write nothing.")
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the proposals to this metadata file instead of the server.",
)
@click.option(
    "--include", multiple=True, type=re.compile, metavar="REGEX", help="Only tables whose URN holds this."
)
@click.option(
    "--exclude", multiple=True, type=re.compile, metavar="REGEX", help="No tables whose URN holds this."
)
@min_confidence_option
@click.option(
    "--lineage",
    type=click.Choice(["join", "direct", "off"]),
    default="join",
    help="Draw both tables into the join's page, or parent to child through a job, or nothing.",
)
@click.option(
    "--max-drawn-joins",
    type=click.IntRange(0),
    default=3,
    help="Joins with lineage edges, for each child. With 0, no pages either.",
)
@click.option("--label-columns", is_flag=True, help="Add 'Joins to' to the Columns tab.")
@click.option("--sql-dialect", default="duckdb", help="The sqlglot dialect of the SQL in the catalog.")
@click.option("--measure/--no-measure", default=True, help="Measure on the data where it can be reached.")
@access_option
@click.option(
    "--semantic/--no-semantic", default=True, help="Look for fuzzy joins where records hold vectors."
)
@click.option(
    "--usage/--no-usage", default=True, help="Read the joins that the catalog knows, and its lineage."
)
@crosswalks_option
@click.option("--allow-mass-retraction", is_flag=True, help="Go on when most joins would be retracted.")
@endpoint_option
@backbone_option
@models_option
@store_option
def backfill(
    dry_run: bool,
    output: Path | None,
    include: tuple[re.Pattern, ...],
    exclude: tuple[re.Pattern, ...],
    min_confidence: float,
    lineage: "Lineage",
    max_drawn_joins: int,
    label_columns: bool,
    sql_dialect: str,
    measure: bool,
    recipe: Path | None,
    semantic: bool,
    usage: bool,
    crosswalks: str | None,
    allow_mass_retraction: bool,
    endpoints: tuple[str, ...],
    backbone: str | None,
    models: str | None,
    store_dir: Path,
) -> None:
    """Find the joins across all recipes, and reconcile the catalog.

    It reads every recipe's records from the server that the `datahub` command uses, and needs their
    DATAHUB_JOINS_SECRET. Joins among one recipe's tables stay that recipe's: backfill repairs their pages and
    properties, and its settings apply to the joins that it publishes itself.

    \b
    Examples:
      datahub-joins backfill --dry-run
      datahub-joins backfill --include 'dataPlatform:(s3|gcs)' --min-confidence 0.8
    """
    from datahub_joins.catalog.admin.backfill import Backfill
    from datahub_joins.catalog.publish.publisher import BACKFILL, Publisher
    from datahub_joins.catalog.publish.wording import describe
    from datahub_joins.catalog.server.graph_client import COMMAND_RUN, Catalog, find_server
    from datahub_joins.catalog.server.writes import Proposal
    from datahub_joins.catalog.state.catalog_records import Display
    from datahub_joins.catalog.state.sealing import SECRET_VARIABLE, Sealer, check_secret
    from datahub_joins.encoder.sidecar.client import connect
    from datahub_joins.sql.dialects import check_dialect
    from datahub_joins.store import Store
    from datahub_joins.workspace import Workspace

    def keep(record: "TableRecord") -> bool:
        included = not include or any(pattern.search(record.table) for pattern in include)
        return included and not any(pattern.search(record.table) for pattern in exclude)

    try:
        check_dialect(sql_dialect)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--sql-dialect") from None
    sealer = Sealer(check_secret(os.environ.get(SECRET_VARIABLE)))
    catalog = Catalog(find_server())
    access = access_of(recipe)
    # Tables have other names here, so their joins are kept apart from those of `scan`.
    with Store(store_dir) as outer, Store(outer.folder / "backfill") as store, progress_bars() as progress:
        models = outer.models_location(models)
        display = Display(lineage, max_drawn_joins, label_columns)
        workspace = Workspace(
            store, access, retrained_models=models, progress=progress, crosswalks=crosswalks, dry_run=dry_run
        )
        publisher = Publisher(BACKFILL, workspace, min_confidence, display, sql_dialect)
        encoder = partial(connect, endpoints, models=models, backbone=backbone, access=access)
        run = Backfill(
            catalog,
            publisher,
            sealer,
            keep,
            encoder if semantic else None,
            measure,
            allow_mass_retraction,
            usage,
        )
        plan = run.plan()
    for warning in run.warnings:
        warn(warning)
    print_changes(run.changes, every=True)
    weakened = {change.id for change in run.changes if change.change == "weakened"}
    for join in (join for join in plan.updated if join.id not in weakened):
        click.echo(f"~ {printable(describe(join))}. [updated {join.id}]")
    for urn in (hidden := sorted(plan.hidden())):
        click.echo(f"- {printable(urn)}: this page is taken down. [hidden]")
    if dry_run:
        for urn, aspects in plan.repairs().items():
            click.echo(f"! {printable(urn)}: {', '.join(aspects)} [repaired]")
    elif output:
        from datahub.ingestion.sink.file import write_metadata_file

        write_metadata_file(output, (Proposal(write, COMMAND_RUN) for write in plan.writes))
    else:
        catalog.apply(plan.writes)
    pages = f"Other pages hidden: {len(hidden):,}. " if hidden else ""
    where = " not sent" if dry_run else f" in {output}" if output else ""
    click.echo(
        f"Tables: {run.table_count:,}. Joins: {len(plan.added):,} added, {len(plan.updated):,} updated, "
        f"{len(plan.retracted):,} retracted. {pages}Writes{where}: {len(plan.writes):,}."
    )
