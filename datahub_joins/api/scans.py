"""Read a lake and find its joins."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from datahub_joins.api.arguments import Names, Roots, as_names
from datahub_joins.api.finder_base import FinderBase
from datahub_joins.errors import JoinsError
from datahub_joins.records.joins import MIN_CONFIDENCE, Join
from datahub_joins.storage.downloads import keeping_downloads
from datahub_joins.store import Store

if TYPE_CHECKING:
    from datahub_joins.pipeline.planning import PlannedRead
    from datahub_joins.pipeline.profiling import ProfileRun
    from datahub_joins.records.levels import Change
    from datahub_joins.records.tables import Listing, Table
    from datahub_joins.sources.interface import Source


class Scans(FinderBase):
    @keeping_downloads()
    def profile(self, lake: Roots, *, include: Names = (), exclude: Names = ()) -> ProfileRun:
        """Profile new and changed tables, and forget removed ones. An unreadable table is a warning.

        `include` and `exclude` are globs on the tables' names. The tables that they leave out are forgotten too.
        """
        from datahub_joins.pipeline.profiling import profile_lake

        listing = self._listing(lake, include, exclude)
        with self.workspace(create=True) as workspace:
            run = profile_lake(workspace, listing)
        for skipped in run.skipped:
            self.warn(f"skipped {skipped.table}: {skipped.cause}")
        return run

    def plan(self, lake: Roots, *, include: Names = (), exclude: Names = ()) -> list[PlannedRead]:
        """What `profile` would read of each table. It only lists the lake, and writes nothing."""
        from datahub_joins.pipeline.planning import plan_reading

        listing = self._listing(lake, include, exclude, dry_run=True)
        source: Source = self._source()
        stored = {}
        if Store.exists(self.store):
            with self.workspace() as workspace:
                source, stored = (
                    workspace.source,
                    {profile.name: profile for profile in workspace.store.profiles()},
                )
        return plan_reading(source, listing, stored, self._budget())

    def scan(
        self,
        lake: Roots | ProfileRun,
        *,
        include: Names = (),
        exclude: Names = (),
        min_confidence: float = MIN_CONFIDENCE,
        crosswalks: str | None = None,
        queries: Roots = (),
    ) -> list[Join]:
        """Find and measure the joins of a lake, or of what `profile` has just returned. Best first.

        `queries` are dbt manifests, SQL files or folders of them. Their joins are measured too, and rank higher.
        """
        return self._scan(lake, include, exclude, min_confidence, crosswalks, queries)

    def preview(
        self,
        lake: Roots,
        *,
        include: Names = (),
        exclude: Names = (),
        min_confidence: float = MIN_CONFIDENCE,
        crosswalks: str | None = None,
        queries: Roots = (),
    ) -> list[Change]:
        """The joins that `scan` would lose, weaken and add. It reads as much, but works on a copy of the store."""
        from datahub_joins.scratch import scratch_folder

        with self._open() as store, scratch_folder() as folder:
            store.copy_to(folder)
            copy = replace(self, store=folder, models=store.models_location(self.models))
            crosswalks = crosswalks or str(store.folder / "crosswalks")
            copy._scan(lake, include, exclude, min_confidence, crosswalks, queries, dry_run=True)
            with copy._open() as scanned:
                return scanned.changes()

    @keeping_downloads()
    def _scan(
        self,
        lake: Roots | ProfileRun,
        include: Names,
        exclude: Names,
        min_confidence: float,
        crosswalks: str | None,
        queries: Roots,
        *,
        dry_run: bool = False,
    ) -> list[Join]:
        from datahub_joins.usage.query_files import among_tables, read_query_files

        known = read_query_files(map(Path, [queries] if isinstance(queries, str | os.PathLike) else queries))
        if isinstance(lake, str | os.PathLike | Iterable):
            run = self.profile(lake, include=include, exclude=exclude)
        elif include or exclude:
            raise JoinsError("These tables are profiled already. Give `include` and `exclude` to `profile`.")
        else:
            run = lake

        from datahub_joins.pipeline.changes import finish_scan
        from datahub_joins.pipeline.finding import find_joins
        from datahub_joins.wording.level_words import broken_in_words

        with self.workspace() as workspace, self._encoder(workspace.model_shelf.location) as encoder:
            workspace.budget, workspace.crosswalks, workspace.dry_run = run.budget, crosswalks, dry_run
            profiles = run.profiles()
            known = among_tables(known, (profile.name for profile in profiles))
            found = find_joins(
                workspace, profiles, min_confidence=min_confidence, encoder=encoder, knowledge=known
            )
            broken = finish_scan(workspace, profiles, run.skipped, found)
            self._warn_of_faults(workspace)
        if broken:
            self.warn(f"{broken_in_words(broken)} `datahub-joins check` tells more.")
        if shortfall := found.query_counts.shortfall():
            self.warn(shortfall)
        return found.joins

    def _listing(self, lake: Roots, include: Names, exclude: Names, *, dry_run: bool = False) -> Listing:
        from datahub_joins.databases.database_source import DatabaseSource
        from datahub_joins.databases.mixed_source import MixedSource
        from datahub_joins.databases.urls import address_of, is_database_url
        from datahub_joins.lake.formats.encodings import with_encodings
        from datahub_joins.sources.name_filter import NameFilter
        from datahub_joins.sources.roots import list_roots

        roots = [os.fspath(root) for root in ([lake] if isinstance(lake, str | os.PathLike) else lake)]
        addresses = {address_of(root): root for root in roots}
        self._scanned_urls.update(
            {address: url for address, url in addresses.items() if is_database_url(address)}
        )
        names = NameFilter(as_names(include), as_names(exclude))
        with closing(DatabaseSource(self._access(), dry_run=dry_run)) as databases:
            source = MixedSource(self._source(), databases)
            listing = list_roots(source, list(addresses), names, self._tables_on_servers())
        return with_encodings(listing, self.encoding)

    def _tables_on_servers(self) -> list[Table]:
        """Those of the last run. Loading them is not worth its time where no server is read."""
        if not (self._scanned_urls and Store.exists(self.store)):
            return []
        with self._open() as store:
            return [profile.table for profile in store.each_profile()]
