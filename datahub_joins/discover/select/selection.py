"""The joins that have been chosen so far, which later ones must not contradict."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from datahub_joins.discover.index.lake_index import LakeIndex
from datahub_joins.measure.measurement import Measurement
from datahub_joins.models.loading import Features
from datahub_joins.records.joins import Relation
from datahub_joins.records.specs import join_id

SAME_DATA = "The tables hold much the same columns: stack or compare them, rather than join them."


class FeatureRow(Mapping[str, float]):
    """One candidate's features, which stay in the arrays that hold those of all."""

    __slots__ = ("_features", "_row")

    def __init__(self, features: Features, row: int) -> None:
        self._features, self._row = features, row

    def __getitem__(self, name: str) -> float:
        return float(self._features[name][self._row])

    def __iter__(self) -> Iterator[str]:
        return iter(self._features)

    def __len__(self) -> int:
        return len(self._features)


@dataclass(slots=True)
class Contender:
    """A measured candidate. Its keys are column numbers."""

    left: tuple[int, ...]
    right: tuple[int, ...]
    relation: Relation
    confidence: float
    measurement: Measurement
    features: Mapping[str, float]
    objection: str | None = None
    """Why it is not suggested."""
    via: str | None = None
    """A fuzzy join's crosswalk."""
    reasons: tuple[str, ...] = ()
    """For a join whose reasons do not follow from its features."""

    def join_id(self, lake: LakeIndex) -> str:
        spec = self.measurement.spec
        return spec.id if spec else join_id(lake.key(self.left), lake.key(self.right))


class Selection:
    def __init__(self, lake: LakeIndex, min_confidence: float) -> None:
        self.lake = lake
        self.min_confidence = min_confidence
        self.parent_of: dict[frozenset[int], tuple[int, ...]] = {}
        self.children_of: dict[frozenset[int], list[tuple[int, ...]]] = defaultdict(list)
        self.joined_tables: set[frozenset[int]] = set()

    def tables(self, contender: Contender) -> tuple[int, int]:
        return int(self.lake.table[contender.left[0]]), int(self.lake.table[contender.right[0]])

    def too_unsure(self, contender: Contender) -> str | None:
        if contender.confidence >= self.min_confidence:
            return None
        shown = math.floor(100 * contender.confidence) / 100
        return f"Its confidence, {shown:.2f}, is under the threshold of {self.min_confidence:g}."

    def take(self, contender: Contender) -> None:
        """Choose this join, so that its rivals give way."""
        tables = frozenset(self.tables(contender))
        self.joined_tables.add(tables)
        if contender.relation == "reference":
            self.parent_of[frozenset(contender.left)] = contender.right
            if len(tables) == 2:
                self.children_of[frozenset(contender.right)].append(contender.left)
