"""Who publishes joins, with which settings, and how many of them one run may retract."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

from datahub_joins.budget import Resources
from datahub_joins.catalog.state.catalog_records import Display, JoinRecord, digest
from datahub_joins.errors import JoinsError
from datahub_joins.lake import Access
from datahub_joins.pipeline.finding import model_version
from datahub_joins.profile.engine import hashing
from datahub_joins.progress import Progress
from datahub_joins.store import Store

BACKFILL = "backfill"
_MASS_RETRACTION_JOINS = 5
_MASS_RETRACTION_SHARE = 0.5


@dataclass(frozen=True)
class Publisher:
    """A recipe, or `backfill`."""

    name: str
    store: Store
    access: Access
    models: str | None
    crosswalks: str | None
    min_confidence: float
    display: Display
    dialect: str
    progress: Progress
    measure: bool = True
    resources: Resources = field(default_factory=Resources)
    dry_run: bool = False

    @property
    def crosswalks_written(self) -> str | None:
        """A dry run leaves alone the crosswalks that published SQL reads."""
        return str(self.store.folder / "dry-run-crosswalks") if self.dry_run else self.crosswalks

    @cached_property
    def basis(self) -> str:
        """Joins between unchanged tables stay as published for as long as this does."""
        models = model_version(self.store, self.models, self.access)
        return digest(hashing(), models, self.min_confidence, self.dialect)


def check_retractions(before: Collection[JoinRecord], after: Collection[str], flag: str) -> None:
    """`before` holds the joins that this run could retract, less the rejected; `after` the ids that stay."""
    retracted = sum(join.id not in after for join in before)
    if retracted >= _MASS_RETRACTION_JOINS and retracted > _MASS_RETRACTION_SHARE * len(before):
        raise JoinsError(
            f"This run would retract {retracted:,} of {len(before):,} published joins, so it wrote nothing. "
            f"If that is intended, run it once with {flag}."
        )
