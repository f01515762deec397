"""Find the table or the column that a user means, or say what is there instead."""

import contextlib
import difflib
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from datahub_joins.errors import JoinsError, UnreadableTable
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.renaming import renamed_side
from datahub_joins.records.specs import KeyExpression
from datahub_joins.store import Store

if TYPE_CHECKING:
    from datahub_joins.sources.interface import Source


def table_name(given: str, names: Collection[str]) -> str:
    """A table's name, which may come in another case, with its file's extension or without its folders."""
    if given in names:
        return given
    spellings = {
        given.lower(),
        str(PurePosixPath(given.lower()).with_suffix("")) if given.strip("./") else "",
    }
    fitting = [name for name in names if name.lower() in spellings]
    fitting = fitting or [name for name in names if name.lower().rpartition("/")[2] in spellings]
    if len(fitting) == 1:
        return fitting[0]
    close = sorted(fitting)[:5] or difflib.get_close_matches(given, names, cutoff=0.5)
    hint = (
        f"Did you mean {' or '.join(close)}?"
        if close
        else "A table is named by its path from the lake's root."
    )
    raise JoinsError(f"The store has no table {given}. {hint}")


def stored_profile(store: Store, given: str) -> TableProfile:
    profile = store.profile(given) or store.profile(table_name(given, store.fingerprints()))
    if profile is None:
        raise JoinsError(f"Another run has just removed {given} from the store.")
    return profile


def column_names(source: "Source", profile: TableProfile, given: Sequence[str]) -> tuple[str, ...]:
    """As the store spells them. The user may type a header that was withheld, which it names by its position."""
    names = {column.name.lower(): column.name for column in profile.columns}
    if not names.keys() >= set(map(str.lower, given)):
        with contextlib.suppress(UnreadableTable):
            typed, stored = (source.open(t).columns for t in (profile.table.asked_for(given), profile.table))
            places = {a.name.lower(): b.name for a, b in zip(typed, stored, strict=False)}
            given = [places.get(name.lower(), name) for name in given]
    for name in given:
        if name.lower() not in names:
            close = difflib.get_close_matches(name.lower(), names, n=20, cutoff=0)
            raise JoinsError(
                f"{profile.name} has no column {name}. It has {', '.join(map(names.__getitem__, close))}."
            )
    if len({name.lower() for name in given}) < len(given):
        raise JoinsError(f"A key names each column once, but got {', '.join(given)}.")
    return tuple(names[name.lower()] for name in given)


def checked_side(store: Store, source: "Source", side: KeyExpression) -> tuple[TableProfile, KeyExpression]:
    profile = stored_profile(store, side.table)
    names = column_names(source, profile, side.columns)
    return profile, renamed_side(side, profile.name, dict(zip(side.columns, names, strict=True)))
