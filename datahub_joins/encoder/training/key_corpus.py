"""The tables that the encoder learns from: a few rows of each, and what each column holds in words."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from datahub_joins.errors import JoinsError
from datahub_joins.records.profiles import TableProfile
from datahub_joins.store import Store

ColumnId = tuple[str, str]
"""A table's name and a column's."""

_MIN_TABLES = 5
_MAX_TABLES = 5000
_MAX_HELD_BACK = 400
_MAX_COLUMNS = 60
_MAX_ROWS = 200
_CELL_CHARACTERS = 80
_NAME_CHARACTERS = 50
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True)
class SampledColumn:
    name: str
    cells: tuple[str, ...]
    """One for each row, in lower case as matching embeds them; blank for null."""
    description: str | None = None

    @cached_property
    def names(self) -> list[str]:
        """The distinct cells that could be matched by vector: not numbers, dates, codes, links or prose."""
        return [cell for cell in dict.fromkeys(self.cells) if _is_name(cell)]

    @property
    def name_in_words(self) -> str:
        return _WORD_BREAK.sub(" ", self.name).strip().lower()


@dataclass(frozen=True)
class SampledTable:
    name: str
    columns: tuple[SampledColumn, ...]


def sampled_table(
    name: str, columns: Iterable[tuple[str, Sequence[str | None]]], descriptions: Mapping[ColumnId, str]
) -> SampledTable:
    """Empty columns are left out, and of a very wide table the columns without names go first."""
    sampled = [
        SampledColumn(
            column,
            tuple(" ".join((cell or "").lower().split())[:_CELL_CHARACTERS] for cell in cells),
            descriptions.get((name, column)),
        )
        for column, cells in columns
    ]
    filled = sorted((c for c in sampled if any(c.cells)), key=lambda column: not column.names)
    return SampledTable(name, tuple(filled[:_MAX_COLUMNS]))


def choose_tables(profiles: Sequence[TableProfile]) -> list[TableProfile]:
    return sorted(profiles, key=lambda profile: _shuffle_key(profile.name))[:_MAX_TABLES]


def read_samples(
    store: Store, profiles: Sequence[TableProfile], descriptions: Mapping[ColumnId, str]
) -> list[SampledTable]:
    """From the store's samples, so that the lake is not read and an excluded column is not seen."""
    tables = []
    for profile in profiles:
        if sample := store.sample(profile.name):
            rows = sample.take(list(range(0, len(sample), -(-len(sample) // _MAX_ROWS))))
            tables.append(sampled_table(profile.name, rows.to_pydict().items(), descriptions))
    return tables


def hold_back(tables: Sequence[SampledTable]) -> tuple[list[SampledTable], list[SampledTable]]:
    """The tables to train on and the fifth to score on, drawn by name so that each run agrees."""
    usable = sorted((table for table in tables if table.columns), key=lambda table: _shuffle_key(table.name))
    if len(usable) < _MIN_TABLES:
        raise JoinsError(
            f"Training needs at least {_MIN_TABLES} tables with rows, and there are {len(usable)}. "
            "Run `datahub-joins profile LAKE` on a larger lake."
        )
    held = min(max(2, len(usable) // 5), _MAX_HELD_BACK)
    return usable[held:], usable[:held]


def _is_name(cell: str) -> bool:
    letters, digits = sum(map(str.isalpha, cell)), sum(map(str.isdigit, cell))
    return letters >= 2 and letters > 1.5 * digits and len(cell) <= _NAME_CHARACTERS and "://" not in cell


def _shuffle_key(name: str) -> bytes:
    return hashlib.sha256(name.encode()).digest()
