"""Progress bars and warnings, on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from datahub_joins.cli.output import printable
from datahub_joins.progress import Progress


def warn(*lines: str) -> None:
    click.echo("Warning: " + "\n  ".join(map(printable, lines)), err=True)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar for each step, drawn only on a terminal."""
    import rich.console
    import rich.progress

    console = rich.console.Console(stderr=True)
    columns = (*rich.progress.Progress.get_default_columns(), rich.progress.MofNCompleteColumn())
    steps: dict[str, rich.progress.TaskID] = {}
    with rich.progress.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bars:

        def advance(step: str, done: int, total: int) -> None:
            if step not in steps:
                steps[step] = bars.add_task(step)
            bars.update(steps[step], completed=done, total=total)

        yield advance
