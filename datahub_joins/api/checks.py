"""Hear when a join changes or breaks."""

from __future__ import annotations

from datahub_joins.api.arguments import Names, as_names, known_dialect
from datahub_joins.api.finder_base import FinderBase
from datahub_joins.errors import JoinsError
from datahub_joins.records.levels import Change, Check
from datahub_joins.storage.downloads import keeping_downloads


class Checks(FinderBase):
    def check(self, ids: Names = (), *, tolerance: float = 0, dialect: str | None = None) -> list[Check]:
        """Measure the accepted and declared joins, or these, on the data as it is now. Broken ones come first.

        Each is held to the level at which it was accepted. `tolerance` is a share of rows that may be worse.
        """
        if not 0 <= tolerance <= 1:
            raise JoinsError(f"A tolerance lies from 0 to 1, but got {tolerance}.")
        return self._check(ids, False, tolerance, dialect)

    def accept_level(self, ids: Names) -> list[Check]:
        """Measure these accepted or declared joins now, and hold them to the new figures from here on."""
        return self._check(ids, True, 0, None) if ids else []

    def changes(self) -> list[Change]:
        """The joins that the last scan or recipe run lost, weakened and added, in that order."""
        with self._open() as store:
            return store.changes()

    @keeping_downloads()
    def _check(self, ids: Names, accept: bool, tolerance: float, dialect: str | None) -> list[Check]:
        from datahub_joins.pipeline.fresh_checks import check_store

        dialect = dialect and known_dialect(dialect)
        with self.workspace() as workspace:
            return check_store(workspace, as_names(ids), accept=accept, tolerance=tolerance, dialect=dialect)
