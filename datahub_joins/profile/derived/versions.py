"""Find the key of a table that keeps several versions of each row, and how it says which one is valid."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from datahub_joins.profile.cell_hashes import evaluated, mix
from datahub_joins.profile.derived.evaluation import meets
from datahub_joins.profile.derived.forms import KeyForm
from datahub_joins.profile.derived.shapes import DAY
from datahub_joins.profile.name_words import names_identifier, words_of
from datahub_joins.profile.roles import could_be_key
from datahub_joins.records.profiles import ColumnProfile, TableProfile
from datahub_joins.records.specs import Condition, KeyExpression, Operand, Period, Transform
from datahub_joins.sources.arrow_text import as_text
from datahub_joins.sql.transforms import ZERO_TIME, value_sql

Seconds = dict[Operand, np.ndarray]
"""Each time in each row, or NaN."""

_MOST_TIMES = 5
_MOST_KEYS = 3
_DAY_SECONDS = 86_400
_STRAY_SHARE = 0.02
"""How many versions may overlap the next, and how many keys may have two current ones."""
_CURRENT_WORDS = frozenset({"current", "curr", "latest"})
_AFFIRMS = re.compile(r"(?i)[ytjsoc1]").match
"""How `Y`, `true`, `ja`, `si`, `oui` and `Current` start. It decides where both values of a flag would do."""


def times_of(profile: TableProfile, derived: Iterable[KeyExpression]) -> list[Operand]:
    """Each column of days or times as canonical text, in the table's order."""
    numbered = {each.column for side in derived for each in side.operands if each.transforms == (DAY,)}
    return [
        Operand(column.name, column.spelling.steps, () if column.kind == "date" else (DAY,))
        for column in profile.columns
        if column.kind == "date" or column.name in numbered
    ]


def versioned_keys(
    profile: TableProfile, forms: Sequence[KeyForm], rows: pa.RecordBatch
) -> Iterator[KeyForm]:
    """Each has the `period` of a version, the `condition` that picks the current one, or both.

    `forms` are those of the table's single columns. A versioned key comes in each of its spellings.
    """
    times = times_of(profile, (form.expression for form in forms))[:_MOST_TIMES]
    flags = [
        c for c in profile.columns if c.distinct == 2 and not _CURRENT_WORDS.isdisjoint(words_of(c.name))
    ]
    if (len(times) < 2 and not flags) or not (names := _possible_keys(profile.columns, times)):
        return
    texts = evaluated(
        [(rows[t.column], f"epoch(TRY_CAST(upper({value_sql('raw', t)}) AS TIMESTAMP))") for t in times]
    )
    seconds = {time: each.to_numpy(zero_copy_only=False) for time, each in zip(times, texts, strict=True)}
    codes = {n: pc.dictionary_encode(rows[n], "encode").indices.to_numpy().astype(np.uint64) for n in names}
    singles = {name: side for name in names if (side := _versions(codes[name], seconds, flags, rows))}
    for name, side in singles.items():
        own = [
            f.expression.operands for f in forms if f.kind == "respelled" and f.expression.columns == (name,)
        ]
        for operands in [(Operand(name),), *own]:
            yield KeyForm(name, "versioned", replace(side, operands=operands))
    for pair in () if singles else itertools.combinations(names, 2):
        if side := _versions(mix([codes[name] for name in pair]), seconds, flags, rows):
            yield from (KeyForm(n, "versioned-part", replace(side, operands=(Operand(n),))) for n in pair)
            return


def _possible_keys(columns: Sequence[ColumnProfile], times: Sequence[Operand]) -> list[str]:
    timed = {time.column for time in times}
    names = [c.name for c in columns if 2 < c.distinct < c.filled and c.name not in timed and could_be_key(c)]
    return list(filter(names_identifier, names))[:_MOST_KEYS] or names[:2]


def _versions(
    keys: np.ndarray, seconds: Seconds, flags: Sequence[ColumnProfile], rows: pa.RecordBatch
) -> KeyExpression | None:
    """An expression without operands, if the rows are versions of these keys."""
    neighbours = (both for pair in itertools.pairwise(seconds) for both in (pair, pair[::-1]))
    period = next(filter(None, (_period(keys, start, end, seconds) for start, end in neighbours)), None)
    marks = [Condition(flag.name, text) for flag in flags for text in _texts(rows[flag.name])]
    marks.sort(key=lambda mark: not _AFFIRMS(mark.equals or ""))
    latest = np.ones(len(keys), bool)
    if period:
        column, ends = period.end.column, np.nan_to_num(seconds[period.end], nan=np.inf)
        marks += [
            Condition(column, None),
            Condition(column, _texts(rows[column].take([ends.argmax()]), None)[0]),
        ]
        order = np.lexsort((ends, keys))
        latest[order[:-1]] = keys[order[:-1]] != keys[order[1:]]
        if any(re.fullmatch(ZERO_TIME, text or "") for text in _texts(rows[column].filter(np.isinf(ends)))):
            end = replace(period.end, transforms=(*period.end.transforms, Transform("open-end")))
            period = replace(period, end=end)
    covered = {mark: _keys_with_one_row(keys, meets(rows, mark), latest) for mark in marks}
    current = max((mark for mark in marks if covered[mark] >= 0.5), key=covered.__getitem__, default=None)
    return KeyExpression("", (), current, period=period) if period or current else None


def _texts(cells: pa.Array, *otherwise: None) -> list[str | None]:
    return [*as_text(cells.unique()).drop_null().to_pylist(), *otherwise]


def _period(keys: np.ndarray, start: Operand, end: Operand, seconds: Seconds) -> Period | None:
    """Versions follow each other without overlap, and mostly without a gap. Rentals have gaps, events no length."""
    starts, ends = np.nan_to_num(seconds[start], nan=-1e15), np.nan_to_num(seconds[end], nan=1e15)
    if np.mean(ends < starts) > _STRAY_SHARE:
        return None
    order = np.lexsort((ends, starts, keys))
    followed = keys[order[1:]] == keys[order[:-1]]
    gaps = starts[order[1:]][followed] - ends[order[:-1]][followed]
    if len(gaps) < 2 or np.mean(gaps < 0) > _STRAY_SHARE:
        return None
    abutting = np.median(gaps) <= _DAY_SECONDS and np.median(ends - starts) > 0
    return Period(start, end, end_included=bool(np.mean(gaps == 0) <= _STRAY_SHARE)) if abutting else None


def _keys_with_one_row(keys: np.ndarray, picked: np.ndarray, latest: np.ndarray) -> float:
    """The share of the keys whose latest version is picked, or 0 if keys keep several rows."""
    found = len(np.unique(keys[picked & latest]))
    return found / len(np.unique(keys)) if found > 2 and found >= (1 - _STRAY_SHARE) * picked.sum() else 0
