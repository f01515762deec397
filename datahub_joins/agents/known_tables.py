"""A lake's tables, under every name that an agent may use for them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from rapidfuzz import fuzz, process

from datahub_joins.errors import JoinsError
from datahub_joins.pipeline.remarks import Places
from datahub_joins.records.profiles import TableProfile
from datahub_joins.sql.aliases import plain_names
from datahub_joins.usage.table_names import TableNames, parts_of, parts_of_path

_SUGGESTIONS = 5
_LEAST_LIKENESS = 65
_LONGEST_NAME = 1000
_DATASET_URN = "urn:li:dataset:("
_NO_QUOTES = str.maketrans("", "", '"`[]')


@dataclass(frozen=True, repr=False)
class KnownTables:
    profiles: Mapping[str, TableProfile]
    urns: Mapping[str, str] = field(default_factory=dict)
    sql_names: Mapping[str, str] = field(default_factory=dict)
    """The names in a query engine, for the tables that a recipe's `urn_mapping` puts there."""
    sealed: frozenset[str] = frozenset()
    """The tables whose records cannot be opened, and of which only the columns' names are known."""

    def warm(self) -> None:
        if self.profiles:
            _ = self.places, self._by_urn, self._names, self._last_parts

    @cached_property
    def places(self) -> Places:
        return Places(list(self.profiles.values()))

    def named(self, given: str) -> str:
        """The table with this name, URN, location, or name in SQL. The error says which ones come close."""
        given = given.strip()[:_LONGEST_NAME]
        if exact := given if given in self.profiles else self._by_urn.get(given):
            return exact
        is_urn = given.startswith(_DATASET_URN)
        parts = parts_of_path(
            (given.partition(",")[2].rpartition(",")[0] if is_urn else given).translate(_NO_QUOTES)
        )
        if is_urn and self.urns:  # A store knows no URNs, so there the name inside one has to serve.
            raise self._unknown(parts, given)
        return self.in_sql(parts, given)[0]

    def in_sql(self, parts: tuple[str, ...], label: str) -> tuple[str, bool]:
        """The table, and whether that is a guess, as `sales/orders` is for `finance.orders`."""
        fitting, shared = self._names.fitting(parts)
        if len(fitting) > 1:
            raise JoinsError(
                f"{len(fitting):,} tables fit {label}. Name one in full, such as {_listed(fitting)}."
            )
        if not fitting:
            raise self._unknown(parts, label)
        (name,) = fitting
        return name, shared < min(len(parts), len(parts_of(name)))

    def _unknown(self, parts: tuple[str, ...], label: str) -> JoinsError:
        last = parts[-1] if parts else ""
        close = process.extract(last, self._last_parts, scorer=fuzz.ratio, score_cutoff=_LEAST_LIKENESS)
        advice = f" Tables have names such as {_listed(self.profiles)}." if self.profiles else ""
        if close:
            advice = f" Did you mean {' or '.join(name for _, _, name in close)}?"
        return JoinsError(f"No scanned table is named {label}.{advice}")

    @cached_property
    def _by_urn(self) -> dict[str, str]:
        return {urn: name for name, urn in self.urns.items()}

    @cached_property
    def _last_parts(self) -> dict[str, str]:
        return {name: name.rpartition("/")[2].casefold() for name in self.profiles}

    @cached_property
    def _names(self) -> TableNames[str]:
        plain = plain_names(self.profiles)

        def spellings(name: str, profile: TableProfile) -> Iterable[str]:
            where = profile.table.database
            place = parts_of_path(where.server) + where.name if where else parts_of_path(profile.table.uri)
            yield from (name, "/".join(place), self.sql_names.get(name, name))
            # Our own SQL calls a table by its plain name, and may read a clean copy of it.
            yield from {plain[name]} - set(parts_of(name))
            yield from re.findall(r"([^/']+)\.parquet'", profile.relation) if profile.repair else ()

        return TableNames(
            (each, name) for name, table in self.profiles.items() for each in spellings(name, table)
        )


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names)[:_SUGGESTIONS])
