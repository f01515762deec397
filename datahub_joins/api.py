"""The Python API. Each method imports what it needs, so that reading a store stays quick."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datahub_joins.budget import TABLE_BYTES, Resources
from datahub_joins.errors import NOT_SCANNED, JoinsError, MissingExtra
from datahub_joins.progress import Progress, silent
from datahub_joins.records.joins import MIN_CONFIDENCE, Join, Key
from datahub_joins.store import Store
from datahub_joins.store.lookup import table_name

if TYPE_CHECKING:
    from datahub_joins.catalog.admin.review import Verdict
    from datahub_joins.encoder.protocol import Encoder
    from datahub_joins.graph.join_graph import Findings
    from datahub_joins.graph.paths import Chain
    from datahub_joins.lake import Access
    from datahub_joins.lake.formats.encodings import Encodings
    from datahub_joins.matching.file_pairs import Matches
    from datahub_joins.pipeline.explaining import Explanation
    from datahub_joins.pipeline.planning import Step
    from datahub_joins.pipeline.profiling import ProfileRun
    from datahub_joins.records.tables import Listing
    from datahub_joins.report.exports import Format
    from datahub_joins.search.searcher import Method

__all__ = ["Join", "JoinFinder", "JoinsError", "Key"]

Location = str | os.PathLike[str]
Names = str | Sequence[str]


@dataclass(frozen=True)
class JoinFinder:
    """Finds joins and keeps them in `store`, a folder that the commands can use too.

    It holds nothing open between calls, and never writes to a catalog.
    """

    store: Location = ".datahub-joins"
    _: KW_ONLY
    semantic: bool = True
    """False leaves the encoder out, and with it keys that are spelled quite differently."""
    endpoints: Names = ()
    """Running sidecars. With none, the encoder runs on this machine."""
    backbone: str | None = None
    models: str | None = None
    """The folder or URI of retrained models; the store's own by default."""
    storage_options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)
    """By protocol, such as `s3`. Without them, credentials come from the environment."""
    encoding: Encodings = None
    """That of text which is not UTF-8, such as `"cp1250"` or `{"pl/*": "cp1250"}`. By default it is guessed."""
    max_table_bytes: int = TABLE_BYTES
    """A larger table is sampled, and its joins get estimates."""
    max_run_bytes: int | None = None
    """The most that one `profile` or `scan` reads. What does not fit waits for the next."""
    scheduler: str | None = None
    """A Dask scheduler's address, to profile and measure on its cluster."""
    progress: Progress = silent
    warn: Callable[[str], None] = logging.getLogger("datahub_joins").warning

    def profile(self, lake: Location) -> ProfileRun:
        """Profile new and changed tables, and forget removed ones. An unreadable table is a warning."""
        from datahub_joins.pipeline.profiling import profile_lake

        listing = self._listing(lake)
        if not listing.tables and not listing.skipped:
            raise JoinsError(f"There is no data file in {lake}, so the store is left as it was.")
        with self._open(create=True) as store:
            run = profile_lake(
                store, listing, access=self._access(), resources=self._resources(), progress=self.progress
            )
        for skipped in run.skipped:
            self.warn(f"skipped {skipped.table}: {skipped.cause}")
        return run

    def plan(self, lake: Location) -> list[Step]:
        """What `profile` would read of each table. It only lists the lake, and writes nothing."""
        from datahub_joins.pipeline.planning import plan_reading

        stored = {}
        if Store.exists(self.store):
            with self._open() as store:
                stored = {profile.name: profile for profile in store.profiles()}
        return plan_reading(self._listing(lake), stored, self._resources())

    def scan(
        self,
        lake: Location | ProfileRun,
        *,
        min_confidence: float = MIN_CONFIDENCE,
        crosswalks: str | None = None,
    ) -> list[Join]:
        """Find and measure the joins of a lake, or of what `profile` has just returned. Best first."""
        run = self.profile(lake) if isinstance(lake, str | os.PathLike) else lake

        from datahub_joins.pipeline.finding import find_joins

        with self._open() as store, self._encoder(store.models_location(self.models)) as encoder:
            return find_joins(
                store,
                run.profiles(),
                access=self._access(),
                models=self.models,
                min_confidence=min_confidence,
                encoder=encoder,
                crosswalks=crosswalks,
                resources=run.resources,
                progress=self.progress,
            )

    def joins(self, table: str | None = None) -> list[Join]:
        """The last scan's joins, or one table's, as reviews have left them."""
        with self._scanned() as store:
            return store.joins(table and table_name(table, store.fingerprints()))

    def search(
        self, table: Location, on: Names, k: int = 10, *, method: Method = "best", measure: bool = False
    ) -> list[Join]:
        """Rank other tables' keys for this key of a lake table or of any file, however unlikely they are."""
        (found,) = self.search_many([(table, on)], k, method=method, measure=measure)
        return found

    def search_many(
        self,
        queries: Sequence[tuple[Location, Names]],
        k: int = 10,
        *,
        method: Method = "best",
        measure: bool = False,
        failures: dict[int, JoinsError] | None = None,
    ) -> Iterator[list[Join]]:
        """`search` for each table and key in turn, loading the indexes and the encoder once.

        With `failures`, a query that fails gets no joins, and its error goes there by its position.
        """
        from datahub_joins.search.searcher import StoreSearch

        with (
            self._open() as store,
            self._encoder(store.models_location(self.models), method == "best") as encoder,
        ):
            searcher = StoreSearch(
                store, models=self.models, encoder=encoder, access=self._access(), encoding=self.encoding
            )
            for position, (table, on) in enumerate(queries):
                try:
                    found = searcher.search(os.fspath(table), _names(on), k, method=method, measure=measure)
                except JoinsError as error:
                    if failures is None:
                        raise
                    found, failures[position] = [], error
                if measure and not all(join.measured for join in found):
                    self.warn(
                        "Some figures are estimates: a table has changed, moved or cannot be read whole."
                    )
                yield found

    def explain(self, left: str, right: str) -> Explanation:
        """Why two tables were, or were not, suggested to each other."""
        from datahub_joins.pipeline.explaining import explain_tables

        with self._open() as store:
            return explain_tables(store, left, right)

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

        keys = _names(left_on), _names(right_on)
        check_keys(*keys)
        sides = []
        for file, key in zip((left, right), keys, strict=True):
            sides.append(read_rows(os.fspath(file), key, self._access(), self.encoding))
            for note in sides[-1].notes:
                self.warn(f"{file}: {note}")
        with self._encoder(self.models) as encoder:
            matcher = RowMatcher(encoder, self.models, min_score or MIN_SCORE)
            return match_rows(sides[0], sides[1], matcher)

    def path(self, start: str, end: str) -> Chain:
        """The best chain of joins between two tables, with its query and its warnings."""
        from datahub_joins.graph.paths import best_chain

        with self._findings() as findings:
            return best_chain(findings, start, end)

    def report(self, output: Location = "joins.html") -> Path:
        """Write the HTML report, and return its absolute path."""
        from datahub_joins.report.page import report_page

        with self._findings() as findings:
            if not findings.joins:
                self.warn("The store holds no join to report.")
            page = report_page(findings)
        path = Path(output).expanduser().absolute()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
        return path

    def export(self, format: Format, tables: Names = (), *, min_confidence: float = 0) -> str:
        """All joins, or those that touch `tables`, as dbt tests, DBML, Mermaid or SQL."""
        from datahub_joins.report.exports import WRITERS

        if format not in WRITERS:
            raise JoinsError(f"There is no format {format}. Choose from {', '.join(WRITERS)}.")
        with self._findings(_names(tables), min_confidence) as findings:
            if not findings.joins:
                self.warn("There is no join to export.")
            return WRITERS[format](findings)

    def accept(self, join: Join | str) -> None:
        """Rank a join first, and keep it. It may come from `search`, or be given by its id."""
        self._decide(join, "accepted")

    def reject(self, join: Join | str) -> None:
        """Never suggest a join again. `accept` undoes it."""
        self._decide(join, "rejected")

    def add(self, left: str, right: str, left_on: Names, right_on: Names) -> Join:
        """Measure and accept a join that was not suggested. `left` is the child."""
        from datahub_joins.pipeline.given_joins import measure_join

        with self._open() as store:
            join = measure_join(
                store, Key(left, _names(left_on)), Key(right, _names(right_on)), self._access()
            )
            self.accept(join)
            return next(listed for listed in store.joins(join.left.table) if listed.id == join.id)

    def _decide(self, join: Join | str, verdict: Verdict) -> None:
        from datahub_joins.catalog.admin.review import Review
        from datahub_joins.catalog.server.graph_client import Catalog

        with self._open() as store:
            review = Review(store, Catalog(None), self._access())
            subject = review.by_id(join) if isinstance(join, str) else review.by_keys(join.left, join.right)
            review.decide([subject], verdict)

    def _open(self, *, create: bool = False) -> Store:
        return Store(os.fspath(self.store), create=create)

    def _scanned(self) -> Store:
        store = self._open()
        if not store.is_scanned():
            self.warn(NOT_SCANNED)
        return store

    def _listing(self, lake: Location) -> Listing:
        from datahub_joins.lake import find_tables
        from datahub_joins.lake.formats.encodings import with_encodings

        return with_encodings(find_tables(os.fspath(lake), self._access()), self.encoding)

    def _resources(self) -> Resources:
        return Resources(self.max_table_bytes, self.max_run_bytes, self.scheduler)

    def _access(self) -> Access:
        from datahub_joins.lake import Access

        return Access(self.storage_options)

    @contextmanager
    def _findings(self, tables: Sequence[str] = (), min_confidence: float = 0) -> Iterator[Findings]:
        from datahub_joins.graph.join_graph import Findings

        with self._scanned() as store:
            yield Findings.of(store, tables, min_confidence)

    @contextmanager
    def _encoder(self, models: str | None, wanted: bool = True) -> Iterator[Encoder | None]:
        """The base package has no encoder, and works without one."""
        with ExitStack() as stack:
            encoder = None
            if wanted and self.semantic:
                from datahub_joins.encoder.sidecar.client import connect

                endpoints, access = _names(self.endpoints), self._access()
                try:
                    encoder = stack.enter_context(
                        connect(endpoints, models=models, backbone=self.backbone, access=access)
                    )
                except MissingExtra as missing:
                    self.warn(f"{missing}. Going on without it.")
            yield encoder


def _names(given: Names) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)
