"""Rank keys for one key, and match the rows of two files."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from datahub_joins.api.arguments import Location, Names, as_names
from datahub_joins.api.finder_base import FinderBase, in_dialect
from datahub_joins.errors import JoinsError
from datahub_joins.records.joins import Join

if TYPE_CHECKING:
    from datahub_joins.matching.file_pairs import Matches
    from datahub_joins.search.searcher import Method


class Searches(FinderBase):
    def search(
        self,
        table: Location,
        on: Names,
        k: int = 10,
        *,
        method: Method = "best",
        measure: bool = False,
        dialect: str | None = None,
    ) -> list[Join]:
        """Rank other tables' keys for this key of a lake table or of any file, however unlikely they are."""
        (found,) = self.search_many([(table, on)], k, method=method, measure=measure, dialect=dialect)
        return found

    def search_many(
        self,
        queries: Sequence[tuple[Location, Names]],
        k: int = 10,
        *,
        method: Method = "best",
        measure: bool = False,
        dialect: str | None = None,
        failures: dict[int, JoinsError] | None = None,
    ) -> Iterator[list[Join]]:
        """`search` for each table and key in turn, loading the indexes and the encoder once.

        With `failures`, a query that fails gets no joins, and its error goes there by its position.
        """
        from datahub_joins.search.searcher import StoreSearch

        with (
            self.workspace() as workspace,
            self._encoder(workspace.model_shelf.location, method == "best") as encoder,
        ):
            searcher = StoreSearch(workspace, encoder)
            for position, (table, on) in enumerate(queries):
                try:
                    found = searcher.search(os.fspath(table), as_names(on), k, method=method, measure=measure)
                except JoinsError as error:
                    if failures is None:
                        raise
                    found, failures[position] = [], error
                self._warn_of_faults(workspace)
                if measure and not all(join.measured for join in found):
                    self.warn(
                        "Some figures are estimates: a table has changed, moved or cannot be read whole."
                    )
                yield in_dialect(workspace.store, found, dialect, searcher.last_query)

    def match(
        self,
        left: Location,
        right: Location,
        left_on: Names,
        right_on: Names,
        *,
        min_score: float | None = None,
    ) -> Matches:
        """For each row of the left file, its match in the right one, if it has a sure one. Needs no store."""
        from datahub_joins.matching.file_pairs import check_keys, match_rows, read_rows
        from datahub_joins.matching.row_matcher import MIN_SCORE, RowMatcher
        from datahub_joins.models.loading import Models
        from datahub_joins.store.model_shelf import ModelShelf

        keys = as_names(left_on), as_names(right_on)
        check_keys(*keys)
        sides = []
        for file, key in zip((left, right), keys, strict=True):
            sides.append(read_rows(self._source(), os.fspath(file), key))
            for note in sides[-1].notes:
                self.warn(f"{file}: {note}")
        own = os.path.join(self.store, "models")
        location = self.models or (own if os.path.isdir(own) else None)
        shelf = ModelShelf(location, self._access()) if location else None
        with self._encoder(location) as encoder:
            models = Models.load(shelf).for_encoder(encoder.version if encoder else None, shelf)
            matcher = RowMatcher(models, encoder, min_score or MIN_SCORE)
            return match_rows(sides[0], sides[1], matcher)
