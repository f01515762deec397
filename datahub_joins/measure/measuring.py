"""Measure joins on the data, within the budget, and keep the results in the cache."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from datahub_joins.measure.counting import Counting
from datahub_joins.measure.measurement import KeyPair, Measurement
from datahub_joins.measure.readings import Reading, Readings
from datahub_joins.measure.step_choice import choose_steps, possible_steps, removable
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import JoinSpec, spec_of
from datahub_joins.scratch import scratch_folder
from datahub_joins.store.cache import Stage
from datahub_joins.workspace import Workspace

Item = TypeVar("Item")

MEASUREMENTS: Stage[Measurement] = Stage("measurements", 2, Measurement, shareable=True)


class CachedMeasurer:
    """A `Measurer` of these tables. It leaves out the joins of tables that are `unread`."""

    def __init__(self, workspace: Workspace, profiles: Iterable[TableProfile]) -> None:
        self._workspace = workspace
        self._profiles = {profile.name: profile for profile in profiles}
        self._readings = Readings(workspace, self._profiles)
        self.unread: set[str] = set()
        """The tables that were wanted, but are out of reach, unreadable or past the budget."""

    def __call__(self, pairs: Sequence[KeyPair]) -> dict[KeyPair, Measurement]:
        """Chooses each pair's steps."""
        keys = {(a, b): self._cache_key(a.table, b.table, a.columns, b.columns) for a, b in pairs}
        return self._workspace.cache.fetch(MEASUREMENTS, keys, self._choose)

    def specified(self, specs: Sequence[JoinSpec]) -> dict[JoinSpec, Measurement]:
        """Takes the steps and conditions as they are. A join through a crosswalk is for `measure_matches`."""
        keys = {s: self._cache_key(s.left.table, s.right.table, s) for s in specs if not s.via}
        return self._workspace.cache.fetch(MEASUREMENTS, keys, self._count)

    def _cache_key(self, left: str, right: str, *settings: object) -> str:
        return MEASUREMENTS.key([self._profiles[name].fingerprint for name in (left, right)], *settings)

    def _count(self, specs: Sequence[JoinSpec]) -> dict[JoinSpec, Measurement]:
        with scratch_folder() as folder:
            counting = Counting(self._workspace, self._profiles, folder)
            found = counting(self._affordable({spec: spec for spec in specs}))
        self.unread |= counting.unreadable
        return found

    def _choose(self, pairs: Sequence[KeyPair]) -> dict[KeyPair, Measurement]:
        readings = self._affordable({pair: spec_of(pair) for pair in pairs})
        possible = {
            pair: possible_steps(
                *([self._profiles[k.table].column(name) for name in k.columns] for k in pair)
            )
            for pair in readings
        }
        undecided = {
            key.table for pair, steps in possible.items() if len(removable(steps)) > 1 for key in pair
        }
        choices = {pair: choose_steps(steps) for pair, steps in possible.items()}
        asked = {pair: next(choice) for pair, choice in choices.items()}
        chosen = {}
        with scratch_folder() as folder:
            counting = Counting(self._workspace, self._profiles, folder, undecided)
            while asked:
                specs = {pair: [spec_of(pair, steps) for steps in each] for pair, each in asked.items()}
                found, asked = counting({s: readings[pair] for pair in specs for s in specs[pair]}), {}
                for pair, each in specs.items():
                    try:
                        if each[0] in found:
                            asked[pair] = choices[pair].send([found[spec] for spec in each])
                    except StopIteration as choice:
                        chosen[pair] = choice.value
        self.unread |= counting.unreadable
        return chosen

    def _affordable(self, specs: Mapping[Item, JoinSpec]) -> dict[Item, tuple[Reading, Reading]]:
        """Each table is paid for once, by the first join that needs it."""
        planned = {item: both for item, spec in specs.items() if (both := self._readings.of(spec))}
        columns: dict[Reading, set[str]] = defaultdict(set)
        for item, (first, second) in planned.items():
            columns[first].update(specs[item].left.columns)
            columns[second].update(specs[item].right.columns)
        paid: set[Reading] = set()
        for both in planned.values():
            due = set(both) - paid
            if self._workspace.budget.take(sum(self._readings.cost(each, columns[each]) for each in due)):
                paid |= due
        afforded = {item: both for item, both in planned.items() if paid.issuperset(both)}
        wanted = {side.table for spec in specs.values() for side in (spec.left, spec.right)}
        self.unread |= wanted - {reading.table for reading in paid}
        self.unread |= {reading.table for reading in columns.keys() - paid}
        return afforded
