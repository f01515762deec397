from pathlib import Path
from typing import Any

import click

from datahub_joins.cli.budget_options import print_plan, resource_options
from datahub_joins.cli.console import progress_bars, warn
from datahub_joins.cli.options import encoding_option, format_option, store_option
from datahub_joins.cli.output import print_json
from datahub_joins.cli.scanning import (
    exclude_option,
    include_option,
    lake_argument,
    profile_and_tell,
    summary_of,
)


@click.command()
@lake_argument
@include_option
@exclude_option
@encoding_option
@resource_options
@click.option("--dry-run", is_flag=True, help="Say what profiling would read, and read nothing.")
@store_option
@format_option
def profile(
    lake: tuple[str, ...],
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    dry_run: bool,
    store_dir: Path,
    output: str,
    **settings: Any,
) -> None:
    """Profile new and changed tables, and forget removed ones.

    LAKE is a folder, a URI or a database's URL, or several. Each data file is a table, and so is a folder of part
    files or partitions. A table that cannot be read is a warning, and the run goes on. `scan` does this too, and
    finds the joins.

    \b
    Examples:
      datahub-joins profile ./lake
      datahub-joins profile ./lake --format json     each table's rows, columns, unique keys and notes
    """
    from datahub_joins.api import JoinFinder

    with progress_bars() as progress:
        finder = JoinFinder(store_dir, progress=progress, warn=warn, **settings)
        if dry_run:
            print_plan(finder.plan(lake, include=include, exclude=exclude), output)
            return
        run = profile_and_tell(finder, lake, include, exclude)
    if output == "table":
        click.echo(summary_of(run))
        return
    tables = [
        {
            "table": table.name,
            "rows": table.rows,
            "columns": [
                {"name": c.name, "kind": c.kind, "filled": c.filled, "distinct": c.distinct}
                for c in table.columns
            ],
            "keys": table.keys,
            "notes": table.notes,
        }
        for table in run.profiles()
    ]
    print_json({"tables": tables, "skipped": run.skipped, "removed": run.removed})
