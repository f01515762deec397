"""Who publishes joins, with which settings, and how many of them one run may retract."""

from collections.abc import Collection, Container
from dataclasses import dataclass

from datahub_joins.catalog.state.catalog_records import Display, JoinRecord
from datahub_joins.errors import JoinsError
from datahub_joins.workspace import Workspace

BACKFILL = "backfill"
_MASS_RETRACTION_JOINS = 5
_MASS_RETRACTION_SHARE = 0.5


@dataclass(frozen=True)
class Publisher:
    """A recipe, or `backfill`."""

    name: str
    workspace: Workspace
    min_confidence: float
    display: Display
    dialect: str


def check_retractions(before: Collection[JoinRecord], after: Container[str], flag: str) -> None:
    """Stop a run that would retract most of the joins in `before`. `after` holds the ids that stay."""
    retracted = sum(join.id not in after for join in before)
    if retracted >= _MASS_RETRACTION_JOINS and retracted > _MASS_RETRACTION_SHARE * len(before):
        raise JoinsError(
            f"This run would retract {retracted:,} of {len(before):,} published joins, so it wrote nothing. "
            f"If that is intended, run it once with {flag}."
        )
