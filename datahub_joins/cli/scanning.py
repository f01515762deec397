"""Profiling, as the commands that do it tell of it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from datahub_joins.cli.output import printable

if TYPE_CHECKING:
    from datahub_joins.api import JoinFinder
    from datahub_joins.api.arguments import Roots
    from datahub_joins.pipeline.profiling import ProfileRun

_NOTES_SHOWN = 20

lake_argument = click.argument("lake", nargs=-1, required=True)
include_option = click.option(
    "--include",
    multiple=True,
    metavar="PATTERN",
    help="Take only the tables whose name or folder matches this glob, such as 'sales/*'. Repeatable.",
)
exclude_option = click.option(
    "--exclude",
    multiple=True,
    metavar="PATTERN",
    help="Leave out, and forget, the tables whose name or folder matches this glob. Repeatable.",
)


def profile_and_tell(
    finder: "JoinFinder", lake: "Roots", include: Sequence[str] = (), exclude: Sequence[str] = ()
) -> "ProfileRun":
    run = finder.profile(lake, include=include, exclude=exclude)
    fresh = set(run.profiled)
    notes = [f"{p.name}: {note}" for p in run.profiles() if p.name in fresh for note in p.notes]
    for note in notes[:_NOTES_SHOWN]:
        click.echo(f"Note: {printable(note)}", err=True)
    if len(notes) > _NOTES_SHOWN:
        click.echo(
            f"Note: {len(notes) - _NOTES_SHOWN:,} more; `profile --format json` lists them all.", err=True
        )
    return run


def summary_of(run: "ProfileRun") -> str:
    counts = zip(
        (run.profiled, run.unchanged, run.removed, run.skipped),
        ("profiled", "unchanged", "removed", "skipped"),
        strict=True,
    )
    waiting = f", {len(run.waiting):,} left for a later run" if run.waiting else ""
    return "Tables: " + ", ".join(f"{len(tables):,} {word}" for tables, word in counts) + waiting + "."
