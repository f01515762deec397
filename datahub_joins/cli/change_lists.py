"""The joins that a run has lost, weakened and added, as every command lists them."""

import shlex
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from datahub_joins.cli.output import printable

if TYPE_CHECKING:
    from datahub_joins.records.levels import Change

_SHOWN = 10
_MARKS = {"lost": ("-", "red"), "weakened": ("~", "yellow"), "added": ("+", "green")}

all_changes_option = click.option(
    "--all-changes", is_flag=True, help=f"List every lost, weakened and added join, not {_SHOWN} of each."
)


def print_changes(changes: Sequence["Change"], *, every: bool, store: object = None) -> None:
    """`store` is the one in which the `changes` command will find them."""
    from datahub_joins.wording.level_words import change_in_words

    for kind, (sign, colour) in _MARKS.items():
        own = [each for each in changes if each.change == kind]
        for change in own if every else own[:_SHOWN]:
            mark = click.style(f"[{kind} {change.id}]", fg=colour)
            click.echo(f"{click.style(sign, fg=colour)} {printable(change_in_words(change))} {mark}")
        if not every and len(own) > _SHOWN:
            way = f"`datahub-joins changes --store {shlex.quote(str(store))}`" if store else "--all-changes"
            click.echo(f"  and {len(own) - _SHOWN:,} more {kind}, which {way} lists")


def changes_in_words(changes: Sequence["Change"]) -> str:
    counts = Counter(change.change for change in changes)
    return ", ".join(f"{counts[kind]:,} {kind}" for kind in ("added", "weakened", "lost"))
