"""The lake's columns as arrays, with the overlap of any two estimated from their sketches."""

import functools
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import numpy as np

from datahub_joins.discover.index.postings import Postings
from datahub_joins.groupwise import pack_pairs, ranges, unpack_pairs
from datahub_joins.profile.roles import could_be_key
from datahub_joins.profile.statistics import STATISTICS
from datahub_joins.records.profiles import ColumnProfile, DerivedKind, Kind, TableProfile
from datahub_joins.records.specs import Key, KeyExpression, Operand

KINDS: tuple[Kind, ...] = ("empty", "integer", "decimal", "date", "text")
INTEGER, DATE, TEXT = map(KINDS.index, ("integer", "date", "text"))

_PAIRS_AT_ONCE = 50_000
_FEWEST_TESTS = 4


class ColumnIndex:
    """Each array has an item for each column. They are numbered by table, each table's derived ones after its own."""

    def __init__(self, profiles: Sequence[TableProfile], only: np.ndarray | None = None) -> None:
        """A search gives in `only` the few columns that it compares. The names of the others are not analysed."""
        self.profiles = profiles
        self.headers = [tuple([column.column.name for column in profile.columns]) for profile in profiles]
        self.columns = [column for profile in profiles for column in profile.columns + profile.derived]
        self.asked = np.arange(len(self.columns)) if only is None else only
        self.widths = np.array([len(profile.columns) for profile in profiles], np.int64)
        """How many columns of its own each table has."""
        counts = self.widths + np.array([len(profile.derived) for profile in profiles], np.int64)
        self.first_column = np.cumsum(counts) - counts
        self.table = np.repeat(np.arange(len(profiles)), counts)
        self.rows = np.array([profile.rows for profile in profiles], np.float64)[self.table]
        self.share_read = np.array([profile.share_read for profile in profiles], np.float64)[self.table]
        self.source = np.arange(len(self.columns))
        """For a derived column, the first of the table's own that it reads."""
        self.derived = self.source - self.first_column[self.table] >= self.widths[self.table]
        self.derivations = {at: each for at, c in enumerate(self.columns) if (each := c.derivation)}
        for at, derivation in self.derivations.items():
            self.source[at] = self.number(self.table[at], derivation.expression.operands[0].column)
            self.rows[at], self.share_read[at] = derivation.rows, derivation.share_read
        self.position = self.source - self.first_column[self.table]
        self.kind = np.array([KINDS.index(column.kind) for column in self.columns], np.int8)
        self.distinct = np.array([column.distinct for column in self.columns], np.float64)
        self.filled = np.array([column.filled for column in self.columns], np.float64)
        self.uniqueness = self.distinct / np.maximum(self.filled, 1)
        stats = b"".join(column.stats for column in self.columns)
        self.stats = np.frombuffer(stats, np.float32).reshape(-1, len(STATISTICS))
        self.sketch_size = np.array([len(column.sketch) // 4 for column in self.columns], np.int64)
        # Two values can share a 32-bit hash, so a complete sketch may be a little short.
        self.complete = self.sketch_size >= 0.999 * self.distinct
        self.table_number = {profile.name: i for i, profile in enumerate(profiles)}
        self._derived_as: dict[tuple[DerivedKind, ...], np.ndarray] = {}

    def stat(self, name: str) -> np.ndarray:
        return self.stats[:, STATISTICS.index(name)]

    @functools.cached_property
    def key_like(self) -> np.ndarray:
        """Of the tables' own columns."""
        return self.marked(could_be_key) & ~self.derived

    def is_derived(self, *kinds: DerivedKind) -> np.ndarray:
        if kinds not in self._derived_as:
            marks = np.zeros(len(self.columns), bool)
            marks[[at for at, derivation in self.derivations.items() if derivation.kind in kinds]] = True
            marks.flags.writeable = False
            self._derived_as[kinds] = marks
        return self._derived_as[kinds]

    @functools.cached_property
    def stands_for(self) -> np.ndarray:
        """One number for all the spellings of a key: that of the table's own column, if it is among them."""
        numbers, first = np.arange(len(self.columns)), dict[tuple, int]()
        for at, derivation in self.derivations.items():
            meaning = derivation.meaning
            numbers[at] = first.setdefault((self.table[at], meaning), at) if meaning[1:] else self.source[at]
        return numbers

    def marked(self, test: Callable[[ColumnProfile], bool]) -> np.ndarray:
        marks = np.zeros(len(self.columns), bool)
        marks[self.asked] = [test(self.columns[column]) for column in self.asked.tolist()]
        return marks

    @functools.cached_property
    def span(self) -> np.ndarray:
        """Rows of low, high and mean; NaN but for integer columns that could be keys."""
        facts = (column.range for column in self.columns)
        spans = [(fact.low, fact.high, fact.mean) if fact else (None, None, None) for fact in facts]
        # Hundreds of digits make a code, and overflow a float.
        return np.nan_to_num(
            np.array(spans, np.float64).reshape(-1, 3).T, nan=np.nan, posinf=np.nan, neginf=np.nan
        )

    def number(self, table: int, column: str) -> int:
        return int(self.first_column[table]) + self.headers[table].index(column)

    def numbers(self, key: Key) -> list[int] | None:
        """The key's columns, or None if the lake lacks one of them."""
        try:
            return [self.number(self.table_number[key.table], column) for column in key.columns]
        except (KeyError, ValueError):
            return None

    def ids(self, columns: Iterable[int]) -> Key:
        """The key as the measurer takes it, in which a derived column has its id."""
        members = [column for column in columns if column >= 0]
        return Key(self.profiles[self.table[members[0]]].name, tuple(self.columns[i].id for i in members))

    def key(self, columns: Iterable[int]) -> Key:
        """The table's own columns that these are, or are derived from."""
        key = self.ids(columns)
        return self.profiles[self.table_number[key.table]].expression(key.columns).compared

    def forms(self, columns: Sequence[int]) -> list[int]:
        """The single columns, own or derived, that hold a key of just these columns in some form."""
        table, names = self.table[columns[0]], {self.columns[column].name for column in columns}
        return list(columns[: len(columns) == 1]) + [
            at for at in self._derived_of(table) if set(self.key([at]).columns) == names
        ]

    def _derived_of(self, table: int) -> range:
        first = self.first_column[table] + self.widths[table]
        return range(first, first + len(self.profiles[table].derived))

    def nearest_columns(self, side: KeyExpression) -> list[int] | None:
        """For each text that the side compares, the derived column that holds it, or else the column that it reads."""
        if self.numbers(side.key) is None:
            return None
        table = self.table_number[side.table]
        parts = [(each,) for each in side.operands] if side.glue is None else [side.operands]
        known = {
            (each.expression.operands, each.expression.condition if each.kind == "typed" else None): at
            for at in self._derived_of(table)
            if not (each := self.derivations[at]).kind.startswith("versioned")
        }
        bare = [tuple(Operand(each.column, (), each.transforms) for each in part) for part in parts]
        return [known.get((part, side.condition), self.number(table, part[0].column)) for part in bare]

    def probes(self, columns: np.ndarray, most: int | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lowest hashes of these columns, each with its column's place in `columns`."""
        hashes, lengths = self._lowest(columns, most)
        return hashes, np.repeat(np.arange(len(columns)), lengths)

    def postings(self, columns: np.ndarray, most: int = 1 << 30) -> Postings:
        hashes, lengths = self._lowest(columns, most)
        return Postings.of(hashes, np.repeat(columns.astype(np.uint32), lengths))

    def _lowest(self, columns: np.ndarray, most: int | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With how many each column gave. Sketches are most of a lake's memory, so the index keeps no copy."""
        lengths = np.minimum(self.sketch_size[columns], most)
        ends = zip(columns.tolist(), (4 * lengths).tolist(), strict=True)
        return np.frombuffer(
            b"".join([self.columns[at].sketch[:end] for at, end in ends]), np.uint32
        ), lengths

    def common_values(self, a: np.ndarray, b: np.ndarray, probes: int = 64) -> np.ndarray:
        """How many distinct values each pair shares; NaN where a short sketch of a large column cannot tell."""
        swap = self.distinct[a] > self.distinct[b]
        small, large = np.where(swap, b, a), np.where(swap, a, b)
        pairs, again = np.unique(
            pack_pairs(self._first_alike[large], self._first_alike[small]), return_inverse=True
        )
        parts = np.array_split(pairs, len(pairs) // _PAIRS_AT_ONCE + 1)
        shares = np.concatenate([self._contained_share(*unpack_pairs(part), probes) for part in parts])
        return shares[again] * self.distinct[small]

    @functools.cached_property
    def _first_alike(self) -> np.ndarray:
        """The first column with the same sketch. Counters, years and flags recur, and are compared once."""
        first: dict[tuple[bytes, bool], int] = {}
        sketches = zip((column.sketch for column in self.columns), self.complete.tolist(), strict=True)
        return np.array([first.setdefault(sketch, at) for at, sketch in enumerate(sketches)], np.int64)

    def _contained_share(self, large: np.ndarray, small: np.ndarray, probes: int) -> np.ndarray:
        """`large` is sorted, so that each of its sketches is searched once."""
        askers, again = np.unique(small, return_inverse=True)
        lowest, lengths = self._lowest(askers, probes)
        positions, run = ranges((np.cumsum(lengths) - lengths)[again], lengths[again])
        hashes = lowest[positions]
        holders, first_pairs, holder = np.unique(large, return_index=True, return_inverse=True)
        bounds = pairwise([*run.searchsorted(first_pairs).tolist(), len(run)])
        nearest, last = ~hashes, np.zeros(len(holders), np.uint32)
        for place, (at, (start, end)) in enumerate(zip(holders.tolist(), bounds, strict=True)):
            if len(sketch := np.frombuffer(self.columns[at].sketch, np.uint32)):
                nearest[start:end] = sketch.take(sketch.searchsorted(hashes[start:end]), mode="clip")
                last[place] = sketch[-1]
        testable = hashes <= np.where(self.complete[large], np.uint32(2**32 - 1), last[holder])[run]
        tests, hits = np.bincount(run, testable, len(small)), np.bincount(run, nearest == hashes, len(small))
        blind = (tests < _FEWEST_TESTS) & ~self.complete[large] & (hits == tests)
        return np.where(blind, np.nan, hits / np.maximum(tests, 1))
