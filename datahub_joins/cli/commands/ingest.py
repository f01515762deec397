from pathlib import Path

import click

from datahub_joins.cli.change_lists import all_changes_option, print_changes
from datahub_joins.cli.console import progress_bars, warn
from datahub_joins.errors import JoinsError


@click.command()
@click.argument("recipe", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--dry-run", is_flag=True, help="Profile and discover, but write nothing to the catalog.")
@all_changes_option
def ingest(recipe: Path, dry_run: bool, all_changes: bool) -> None:
    """Run a recipe through DataHub's pipeline.

    This is `datahub ingest -c RECIPE` with progress bars, and without telemetry or a version check. It names
    the joins that were lost, weakened and added, with their figures before and after.

    \b
    Example, with no server:
      LAKE=./lake RUN=./out datahub-joins ingest recipes/local.yml
    """
    import logging

    from datahub.ingestion.sink.datahub_rest import DatahubRestSink

    from datahub_joins.catalog.admin.recipe_files import open_pipeline
    from datahub_joins.catalog.source import LakeJoinsSource

    # The report holds the same messages, and is printed below.
    logging.getLogger("datahub.ingestion.api.source").addHandler(logging.NullHandler())
    pipeline = open_pipeline(recipe, dry_run=dry_run)
    source = pipeline.source
    if isinstance(source, LakeJoinsSource) and isinstance(pipeline.sink, DatahubRestSink):
        # The sink carries only DataHub's report of the run, which is not worth a long wait for a dead server.
        pipeline.sink.config.retry_max_times = 1
    with progress_bars() as progress:
        if isinstance(source, LakeJoinsSource):
            source.progress = progress
        pipeline.run()
    report = source.get_report()
    for entry in report.warnings:
        warn(f"{entry.title}. {entry.message}", *entry.context)
    if pipeline.has_failures():
        causes = [cause for entry in report.failures for cause in entry.context or [entry.message]]
        raise JoinsError("\n".join(causes or dict.fromkeys(map(str, pipeline.sink.get_report().failures))))
    if isinstance(source, LakeJoinsSource):
        counts = source.report
        print_changes(counts.changes(), every=all_changes, store=None if dry_run else source.config.store)
        weakened = f" ({counts.joins_weakened:,} weakened)" if counts.joins_weakened else ""
        unchecked = f", {counts.joins_unchecked:,} unchecked" if counts.joins_unchecked else ""
        broken = f"Accepted or declared: {counts.joins_checked:,} checked, {counts.joins_broken:,} broken{unchecked}. "
        click.echo(
            f"Tables: {counts.tables_profiled:,} profiled, {counts.tables_unchanged:,} unchanged, "
            f"{counts.tables_skipped:,} skipped, {counts.tables_waiting:,} waiting, "
            f"{counts.tables_gone:,} gone. "
            f"Joins: {counts.joins_added:,} added, {counts.joins_updated:,} updated{weakened}, "
            f"{counts.joins_retracted:,} retracted. "
            f"{broken if counts.joins_checked or unchecked else ''}"
            f"Writes{' not sent' if dry_run else ''}: {counts.writes:,}."
        )
