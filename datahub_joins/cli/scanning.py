"""Profiling, as the commands that do it tell of it."""

from typing import TYPE_CHECKING

import click

from datahub_joins.cli.output import printable

if TYPE_CHECKING:
    from datahub_joins.api import JoinFinder
    from datahub_joins.pipeline.profiling import ProfileRun

_NOTES_SHOWN = 20


def profile_and_tell(finder: "JoinFinder", lake: str) -> "ProfileRun":
    run = finder.profile(lake)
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
