"""Joins on standard output, for people or for scripts."""

import re
import shutil
import sys
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click
from rich.cells import cell_len

from datahub_joins.wording import confidence_in_words, in_words, title_of

if TYPE_CHECKING:
    from datahub_joins.records.joins import Join


def printable(text: object) -> str:
    """Names come from files, so their control characters must not reach the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def print_json(value: object) -> None:
    import msgspec

    click.echo(msgspec.json.encode(value))


def print_sql(sql: str) -> None:
    click.echo("\n".join(f"    {printable(line)}" for line in sql.splitlines()))


def print_wrapped(text: str, indent: str = "", *, bold: bool = False) -> None:
    """Wrapped only on a terminal. Later lines start under the first one's text."""
    lines = [indent + printable(text)]
    if width := _width():
        hanging = " " * len(indent)
        lines = textwrap.wrap(
            lines[0], width, subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False
        )
    click.secho("\n".join(lines), bold=bold or None, reset=bold)


def print_summary(join: "Join", label: str = "") -> None:
    """A heading, then the facts, which a line's end never splits."""
    heading = re.split(r"(?<=\)) (?=[→≈] )", printable(label + title_of(join.spec)), maxsplit=1)
    confidence = f"confidence {confidence_in_words(join.confidence)}"
    click.secho(_packed(heading, " ", "", "  "), bold=True)
    click.echo(_packed([*in_words(join).facts, *_kind(join), confidence, join.id], " · ", "    ", "    "))


def print_joins(joins: Sequence["Join"], output: str, *, with_sql: bool = False) -> None:
    """One line for each join, or a few where the terminal is too narrow."""
    if output == "json":
        print_json(joins)
        return
    if not joins:
        return
    header, *lines = table = _table(joins)
    if (width := _width()) and max(map(cell_len, table)) > width:
        for join in joins:
            print_summary(join)
    else:
        click.echo("\n".join([click.style(header, bold=True), *lines]))
        if any(not j.measured or (j.evidence.sampled and j.evidence.left_keyless) for j in joins):
            click.echo("~ marks figures that are estimated, not measured on all of the data.", err=True)
    for join in joins if with_sql else ():
        click.echo(f"\n{printable(title_of(join.spec))}")
        print_sql(join.sql)


def _width() -> int | None:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def _packed(phrases: Sequence[str], separator: str, first_indent: str, indent: str) -> str:
    lines, width = [first_indent + phrases[0]], _width()
    for phrase in phrases[1:]:
        if width and cell_len(lines[-1] + separator + phrase) > width:
            lines.append(indent + phrase)
        else:
            lines[-1] += separator + phrase
    return "\n".join(lines)


def _kind(join: "Join") -> list[str]:
    matching = "derived" if join.derivation else join.matching
    return [join.relation] if matching == "exact" else [join.relation, matching]


def _table(joins: Sequence["Join"]) -> list[str]:
    derivation = "Derivation" if any(join.derivation for join in joins) else ""
    rows: list[tuple[str, ...]] = [
        ("Table", "Joins with", "Match", "Cardinality", "Kind", "Confidence", "Id", derivation)
    ]
    rows += map(_cells, joins)
    widths = [min(max(map(cell_len, column)), 60) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in rows
    ]


def _cells(join: "Join") -> tuple[str, ...]:
    said = in_words(join)
    return (
        printable(join.left),
        printable(join.right),
        said.brief.removesuffix(" match"),
        ", ".join(filter(None, [said.cardinality, said.growth])),
        ", ".join(filter(None, [*_kind(join), said.standing, said.usage])),
        confidence_in_words(join.confidence),
        join.id,
        printable(join.derivation),
    )
