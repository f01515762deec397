"""A finder's settings, and what its methods open with them."""

from __future__ import annotations

import logging
import os
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from datahub_joins.api.arguments import Location, Names, as_names, known_dialect
from datahub_joins.budget import TABLE_BYTES, Budget
from datahub_joins.errors import NOT_SCANNED, MissingExtra
from datahub_joins.progress import Progress, silent
from datahub_joins.records.joins import Join
from datahub_joins.storage.access import STATEMENT_SECONDS, Access, Login
from datahub_joins.store import Store

if TYPE_CHECKING:
    from datahub_joins.encoder.protocol import Encoder
    from datahub_joins.graph.join_graph import Findings
    from datahub_joins.lake.file_source import FileSource
    from datahub_joins.lake.formats.encodings import Encodings
    from datahub_joins.records.profiles import TableProfile
    from datahub_joins.workspace import Workspace


@dataclass(frozen=True)
class FinderBase:
    store: Location = ".datahub-joins"
    _: KW_ONLY
    semantic: bool = True
    """False leaves the encoder out, so that a scan finds no fuzzy joins."""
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
    """A Dask scheduler's address, to profile, rank and measure on its cluster."""
    databases: Names = field(default=(), repr=False)
    """URLs with their passwords, to reach the databases of a store that this finder has not scanned."""
    views: bool = False
    """Whether the views of databases are read too."""
    statement_timeout: float = STATEMENT_SECONDS
    """The seconds that one query may run in a database."""
    progress: Progress = silent
    warn: Callable[[str], None] = logging.getLogger("datahub_joins").warning
    _scanned_urls: dict[str, str] = field(default_factory=dict, init=False, repr=False, compare=False)

    @contextmanager
    def workspace(self, *, create: bool = False) -> Iterator[Workspace]:
        """The open store with these settings, as the stages of the pipeline take it."""
        from datahub_joins.workspace import Workspace

        with self._open(create=create) as store:
            workspace = Workspace(
                store,
                self._access(),
                self.encoding,
                self.models,
                self._budget(),
                self.scheduler,
                self.progress,
            )
            with closing(workspace.databases):
                yield workspace

    def _open(self, *, create: bool = False) -> Store:
        return Store(os.fspath(self.store), create=create)

    def _scanned(self) -> Store:
        store = self._open()
        if not store.is_scanned():
            self.warn(NOT_SCANNED)
        return store

    def _source(self) -> FileSource:
        from datahub_joins.lake.file_source import FileSource

        return FileSource(self._access(), encoding=self.encoding)

    def _warn_of_faults(self, workspace: Workspace) -> None:
        while workspace.databases.faults:
            table, cause = workspace.databases.faults.popitem()
            self.warn(f"some joins of {table} are estimates: {cause}")

    def _budget(self) -> Budget:
        return Budget(self.max_table_bytes, self.max_run_bytes)

    def _access(self) -> Access:
        usual = Login(views=self.views, timeout=self.statement_timeout)
        urls = *as_names(self.databases), *self._scanned_urls.values()
        return Access(self.storage_options, [replace(usual, url=url) for url in urls], usual)

    @contextmanager
    def _findings(
        self, dialect: str | None, tables: Sequence[str] = (), min_confidence: float = 0
    ) -> Iterator[Findings]:
        from datahub_joins.graph.join_graph import Findings

        with self._scanned() as store:
            yield Findings.of(store, tables, min_confidence, dialect and known_dialect(dialect))

    @contextmanager
    def _encoder(self, models: str | None, wanted: bool = True) -> Iterator[Encoder | None]:
        """The base package has no encoder, and works without one."""
        with ExitStack() as stack:
            encoder = None
            if wanted and self.semantic:
                from datahub_joins.encoder.sidecar.client import connect

                endpoints, access = as_names(self.endpoints), self._access()
                try:
                    encoder = stack.enter_context(
                        connect(endpoints, models=models, backbone=self.backbone, access=access)
                    )
                except MissingExtra as missing:
                    self.warn(f"{missing}. Going on without it.")
            yield encoder


def in_dialect(
    store: Store, joins: list[Join], dialect: str | None, query: TableProfile | None = None
) -> list[Join]:
    """Joins come with the SQL of DuckDB or of their database. A search's `query` may be a file that the store lacks."""
    if not dialect:
        return joins
    from datahub_joins.graph.join_graph import Findings
    from datahub_joins.store.stored_profiles import StoredProfiles

    tables = ChainMap({query.name: query} if query else {}, StoredProfiles(store))  # type: ignore[arg-type]
    return Findings(tables, joins, known_dialect(dialect)).translated()
