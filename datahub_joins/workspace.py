"""All that the stages of one run share. The commands, the API, the recipe and `backfill` each make one."""

from dataclasses import dataclass, field
from functools import cached_property

from datahub_joins.budget import Budget
from datahub_joins.databases.database_source import DatabaseSource
from datahub_joins.databases.mixed_source import MixedSource
from datahub_joins.encoder.protocol import Encoder
from datahub_joins.lake.file_source import FileSource
from datahub_joins.lake.formats.encodings import Encodings
from datahub_joins.models.loading import Models
from datahub_joins.progress import Progress, silent
from datahub_joins.sources.interface import Source
from datahub_joins.storage.access import Access
from datahub_joins.store import Store
from datahub_joins.store.cache import Cache
from datahub_joins.store.model_shelf import ModelShelf


@dataclass
class Workspace:
    store: Store
    access: Access = Access()
    encoding: Encodings = None
    retrained_models: str | None = None
    """A folder or URI; by default in the store."""
    budget: Budget = field(default_factory=Budget)
    scheduler: str | None = None
    """A Dask scheduler's address. Without one, the work runs on this machine."""
    progress: Progress = silent
    crosswalks: str | None = None
    """The folder or URI for fuzzy joins' crosswalks; by default in the store."""
    dry_run: bool = False
    """Leaves alone the crosswalks, which published SQL reads."""

    @cached_property
    def source(self) -> Source:
        return MixedSource(
            FileSource(self.access, self.store.folder / "copies", self.encoding), self.databases
        )

    @cached_property
    def databases(self) -> DatabaseSource:
        return DatabaseSource(self.access)

    @cached_property
    def cache(self) -> Cache:
        return Cache(self.store)

    @cached_property
    def model_shelf(self) -> ModelShelf:
        return ModelShelf(self.store.models_location(self.retrained_models), self.access)

    @cached_property
    def models(self) -> Models:
        return Models.load(self.model_shelf)

    def models_for(self, encoder: Encoder | None) -> Models:
        """The models to match values with. It reads the shelf, so keep the result."""
        return self.models.for_encoder(encoder.version if encoder else None, self.model_shelf)
