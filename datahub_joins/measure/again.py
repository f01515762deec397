"""Measure joins that were found earlier on the tables as they are now. Nothing goes into the cache."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from datahub_joins.measure.alternatives import with_canonical_times
from datahub_joins.measure.counting import Counting
from datahub_joins.measure.figures import build_join
from datahub_joins.measure.measurement import Measurement
from datahub_joins.measure.measuring import CachedMeasurer
from datahub_joins.records.levels import Baseline
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.renaming import renamed
from datahub_joins.records.specs import JoinSpec
from datahub_joins.scratch import scratch_folder
from datahub_joins.workspace import Workspace


class Obstacle(NamedTuple):
    """Why a join has no figures."""

    cause: str
    is_gone: bool = False
    """Whether the join cannot be made any more, and not just cannot be measured now."""


class Remeasurer(CachedMeasurer):
    """Its joins name a table by its key in `tables`, which in a catalog is a URN."""

    def __init__(self, workspace: Workspace, tables: Mapping[str, TableProfile | Obstacle]) -> None:
        """A table that has no profile has the reason for that."""
        self._given = tables
        self.profiles = {key: each for key, each in tables.items() if isinstance(each, TableProfile)}
        self._names = {key: profile.name for key, profile in self.profiles.items()}
        self._keys = {name: key for key, name in self._names.items()}
        super().__init__(workspace, self.profiles.values())

    def obstacle(self, spec: JoinSpec) -> Obstacle | None:
        """What shows without reading the tables. One that is gone comes first."""
        found = []
        for side in (spec.left, spec.right):
            table = self._given.get(side.table) or Obstacle(
                f"The last scan found no table {side.table}.", True
            )
            if isinstance(table, Obstacle):
                found.append(table)
            elif lost := [name for name in side.columns if all(c.name != name for c in table.columns)]:
                found.append(Obstacle(f"{table.name} has no column {lost[0]} any more.", True))
        return max(found, key=lambda each: each.is_gone, default=None)

    def as_written(self, specs: Collection[JoinSpec]) -> dict[JoinSpec, Baseline | Obstacle]:
        """With the steps that they have, so the figures are those of the SQL that people took from them."""
        local = self._local(specs)
        readings = self._affordable([spec for spec in local.values() if not spec.via])
        found: dict[JoinSpec, Measurement] = {}
        if readings:
            with scratch_folder() as folder:
                found = Counting(self._workspace, self._profiles, folder)(readings)
        found |= {
            spec: each for spec in local.values() if spec.via and (each := self.through_crosswalk(spec))
        }
        return self._results(specs, local, found)

    def at_best(self, specs: Collection[JoinSpec]) -> dict[JoinSpec, Baseline | Obstacle]:
        """With the steps that a scan would choose now, and without a crosswalk."""
        local = {
            spec: with_canonical_times(self._tables(own.left, own.right), replace(own, via=None))
            for spec, own in self._local(specs).items()
        }
        return self._results(specs, local, self._choose(list(local.values())) if local else {})

    def _local(self, specs: Collection[JoinSpec]) -> dict[JoinSpec, JoinSpec]:
        return {spec: renamed(spec, self._names) for spec in specs if not self.obstacle(spec)}

    def _results(
        self,
        specs: Collection[JoinSpec],
        local: Mapping[JoinSpec, JoinSpec],
        found: Mapping[JoinSpec, Measurement],
    ) -> dict[JoinSpec, Baseline | Obstacle]:
        def result(spec: JoinSpec) -> Baseline | Obstacle:
            if obstacle := self.obstacle(spec):
                return obstacle
            own, faults = local[spec], self._workspace.databases.faults
            if own not in found:
                cause = faults.get(own.left.table) or faults.get(own.right.table)
                unread = "A table or the crosswalk" if own.via else "A table"
                return Obstacle(
                    f"{unread} could not be read: {cause or 'it is missing, changing or past the budget'}."
                )
            tables, keys = self._tables(own.left, own.right), (own.left.key, own.right.key)
            now = Baseline.of(build_join(tables, keys, "shared", 1, found[own].of(own), (), own.via))
            return replace(now, spec=renamed(now.spec, self._keys))

        return {spec: result(spec) for spec in specs}
