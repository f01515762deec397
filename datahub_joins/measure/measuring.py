"""Measure joins on the data, within the budget, and keep the results in the cache."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence

import pyarrow as pa
from msgspec.structs import replace

from datahub_joins.errors import JoinsError
from datahub_joins.measure.alternatives import alternatives, best_alternative
from datahub_joins.measure.counting import Counting
from datahub_joins.measure.measurement import KeyPair, Measurement
from datahub_joins.measure.readings import Reading, Readings
from datahub_joins.measure.step_choice import Steps, Tables, choose_steps, possible_steps, removable
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import JoinSpec, Key, KeyExpression
from datahub_joins.scratch import scratch_folder
from datahub_joins.store.cache import Stage
from datahub_joins.workspace import Workspace

MEASUREMENTS: Stage[Measurement] = Stage("measurements", 4, Measurement, shareable=True)


class CachedMeasurer:
    """A `Measurer` of these tables. It leaves out the joins of tables that are `unread`."""

    def __init__(
        self, workspace: Workspace, profiles: Iterable[TableProfile], rejected: Container[str] = ()
    ) -> None:
        """`rejected` holds the ids of joins that a pair of keys must not turn out to be."""
        self._workspace, self._rejected = workspace, rejected
        self._profiles = {profile.name: profile for profile in profiles}
        self._readings = Readings(workspace, self._profiles)
        self._steps: dict[Steps | None, Steps | None] = {}
        """Most joins take the same few steps, and so can share one tuple of them."""
        self.unread: set[str] = set()
        """The tables that were wanted, but are out of reach, unreadable or past the budget."""

    def __call__(self, pairs: Sequence[KeyPair]) -> dict[KeyPair, Measurement]:
        options = {pair: self._alternatives(pair) for pair in pairs}
        found = self.specified([spec for specs in options.values() for spec in specs])
        measured = {pair: {s: found[s] for s in specs if s in found} for pair, specs in options.items()}
        return {pair: best_alternative(each) for pair, each in measured.items() if each}

    def specified(self, specs: Sequence[JoinSpec]) -> dict[JoinSpec, Measurement]:
        """Chooses each one's steps. A join through a crosswalk is for `through_crosswalk`."""
        keys = {spec: self._cache_key(spec) for spec in specs}
        found = self._workspace.cache.fetch(MEASUREMENTS, keys, self._choose)
        return {
            spec: replace(each, steps=self._steps.setdefault(each.steps, each.steps)).of(spec)
            for spec, each in found.items()
        }

    def through_crosswalk(self, spec: JoinSpec) -> Measurement | None:
        """None if the crosswalk or a table cannot be read, or is past the budget."""
        from datahub_joins.matching.crosswalks import read_crosswalk
        from datahub_joins.matching.key_values import read_keys
        from datahub_joins.measure.matched_keys import measure_matches

        if not self._affordable([spec]):
            return None
        try:
            matches = read_crosswalk(str(spec.via), self._workspace.access)
            left, right = (
                read_keys(self._workspace.source, self._profiles[side.table], side.columns, {})
                for side in (spec.left, spec.right)
            )
        except (JoinsError, pa.ArrowException):
            return None
        if left is None or right is None:
            return None
        usable = {
            key: each for key, each in matches.items() if key in left.counts and each.right in right.counts
        }
        return measure_matches(left, right, usable)

    def _alternatives(self, pair: KeyPair) -> list[JoinSpec]:
        specs = alternatives(self._tables(*pair), pair)
        return [spec for spec in specs if len(specs) == 1 or spec.id not in self._rejected] or specs

    def _tables(self, left: Key | KeyExpression, right: Key | KeyExpression) -> Tables:
        return self._profiles[left.table], self._profiles[right.table]

    def _cache_key(self, spec: JoinSpec) -> str:
        """Without the tables' names, which differ between a recipe and `backfill`."""
        sides = [
            replace(side.without_steps(), table="") if spec.is_derived else side.columns
            for side in (spec.left, spec.right)
        ]
        return MEASUREMENTS.key([table.fingerprint for table in self._tables(spec.left, spec.right)], *sides)

    def _choose(self, specs: Sequence[JoinSpec]) -> dict[JoinSpec, Measurement]:
        readings = self._affordable(specs)
        possible = {spec: possible_steps(spec, self._tables(spec.left, spec.right)) for spec in readings}
        undecided = {
            side.table
            for spec, steps in possible.items()
            if len(removable(steps)) > 1
            for side in (spec.left, spec.right)
        }
        choices = {spec: choose_steps(steps) for spec, steps in possible.items()}
        asked = {spec: next(choice) for spec, choice in choices.items()}
        chosen = {}
        with scratch_folder() as folder:
            counting = Counting(self._workspace, self._profiles, folder, undecided)
            while asked:
                trials = {spec: list(map(spec.with_steps, each)) for spec, each in asked.items()}
                found, asked = counting({t: readings[spec] for spec in trials for t in trials[spec]}), {}
                for spec, each in trials.items():
                    try:
                        if all(trial in found for trial in each):
                            asked[spec] = choices[spec].send([found[trial] for trial in each])
                    except StopIteration as choice:
                        chosen[spec] = choice.value
        self.unread |= counting.unreadable
        return chosen

    def _affordable(self, specs: Sequence[JoinSpec]) -> dict[JoinSpec, tuple[Reading, Reading]]:
        """Each table is paid for once, by the first join that needs it."""
        planned = {spec: both for spec in specs if (both := self._readings.of(spec))}
        columns: dict[Reading, set[str]] = defaultdict(set)
        for spec, (first, second) in planned.items():
            columns[first].update(spec.left.columns)
            columns[second].update(spec.right.columns)
        paid: set[Reading] = set()
        for both in planned.values():
            due = set(both) - paid
            if self._workspace.budget.take(sum(self._readings.cost(each, columns[each]) for each in due)):
                paid |= due
        afforded = {spec: both for spec, both in planned.items() if paid.issuperset(both)}
        wanted = {side.table for spec in specs for side in (spec.left, spec.right)}
        self.unread |= wanted - {reading.table for reading in paid}
        self.unread |= {reading.table for reading in columns.keys() - paid}
        return afforded
