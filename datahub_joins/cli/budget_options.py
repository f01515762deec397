"""The options that bound what a run reads and say where it runs, and the list of what it would read."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from datahub_joins.budget import TABLE_BYTES
from datahub_joins.cli.output import print_json, printable
from datahub_joins.storage.access import STATEMENT_SECONDS

if TYPE_CHECKING:
    from datahub_joins.pipeline.planning import PlannedRead

Command = TypeVar("Command", bound=Callable[..., Any])


class _Size(click.ParamType):
    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        if isinstance(value, int):
            return value
        import pydantic

        try:
            size = pydantic.TypeAdapter(pydantic.ByteSize).validate_python(value)
        except pydantic.ValidationError:
            size = pydantic.ByteSize(0)
        return (
            int(size) if size > 1 else self.fail(f"{value} is not a size such as 500MB or 20GB.", param, ctx)
        )


def budget_options(command: Command) -> Command:
    options = [
        click.option(
            "--max-table-bytes",
            type=_Size(),
            default=TABLE_BYTES,
            show_default=f"{TABLE_BYTES / 1e9:g}GB",
            help="A larger table is sampled, and its joins get estimates.",
        ),
        click.option(
            "--max-run-bytes",
            type=_Size(),
            help="Read no more than this. The stalest tables go first; the rest wait.",
        ),
        click.option(
            "--statement-timeout",
            type=click.FloatRange(0, min_open=True),
            default=STATEMENT_SECONDS,
            show_default=True,
            metavar="SECONDS",
            help="The longest that one query may run in a database.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def resource_options(command: Command) -> Command:
    views = click.option("--views", is_flag=True, help="Read the views of databases too.")
    scheduler = click.option(
        "--scheduler", metavar="ADDRESS", help="Profile, rank and measure on this Dask cluster."
    )
    return budget_options(views(scheduler(command)))


def print_plan(steps: "list[PlannedRead]", output: str) -> None:
    from rich.filesize import decimal

    if output == "json":
        print_json([{"table": s.table.name, "action": s.action, "bytes": s.bytes} for s in steps])
        return
    for step in steps:
        if step.action != "unchanged":
            size = "?" if step.table.database and not step.table.size else decimal(step.bytes)
            click.echo(f"{step.action:<15} {size:>10}  {printable(step.table.name)}")
    click.echo(
        f"Profiling would read {decimal(sum(step.bytes for step in steps))} "
        f"of {sum(step.action in ('read', 'sample') for step in steps):,} "
        f"tables; {sum(step.action == 'unchanged' for step in steps):,} are unchanged. "
        "Measuring then reads the key columns of the tables whose joins changed."
    )
