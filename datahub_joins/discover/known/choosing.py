"""The part that written joins play in one discovery."""

from collections import defaultdict
from collections.abc import Container, Sequence

from msgspec.structs import replace

from datahub_joins.discover.given import given_contender
from datahub_joins.discover.index.lake_index import LakeIndex
from datahub_joins.discover.known.verifying import KnownJoin, known_joins
from datahub_joins.discover.known.weighing import choose_known, support
from datahub_joins.discover.select.selection import Contender, Selection
from datahub_joins.measure.measuring import CachedMeasurer
from datahub_joins.records.joins import Discovery, Join, QueryCounts, usage_in_words
from datahub_joins.records.specs import Key
from datahub_joins.usage.knowledge import Knowledge

_LEAST_LABEL_SUPPORT = 0.8


class KnownJoins:
    def __init__(
        self, lake: LakeIndex, measurer: CachedMeasurer, knowledge: Knowledge, decided: Container[str]
    ) -> None:
        """A review has settled the joins whose ids are in `decided`."""
        self._lake, self._measurer, self._knowledge, self._decided = lake, measurer, knowledge, decided
        self._known: dict[str, KnownJoin] = {}
        self._labels: list[tuple[Key, Key]] = []
        self._counts = QueryCounts()

    def choose(
        self, selection: Selection, references: Sequence[Contender], sharing: Sequence[Contender]
    ) -> list[Contender]:
        """Call this once discovery has chosen. Gives the written joins, and the others but for their twins."""
        lake, found = self._lake, defaultdict(list)
        # A shared key that was turned down has no calibrated confidence for usage to add to.
        for contender in (*references, *(each for each in sharing if not each.objection)):
            found[contender.join_id(lake)].append(contender)
        discovered = {contender.join_id(lake) for contender in references if not contender.objection}
        known, self._counts = known_joins(lake, self._measurer, self._knowledge, discovered)
        self._known = {each.spec.id: each for each in known}
        written = [
            (each, own)
            for each in known
            if each.spec.id not in self._decided
            if (own := given_contender(lake, self._measurer, each.spec))
        ]
        self._labels = [
            (each.spec.left.key, each.spec.right.key)
            for each, given in written
            if given.relation == "reference" and given.measurement.measured_at and not each.spec.is_derived
            if support(given.measurement) >= _LEAST_LABEL_SUPPORT
        ]
        twins = {each.spec.id for each, _ in written}
        others = [each for each in (*references, *sharing) if each.join_id(lake) not in twins]
        return choose_known(selection, written, found, others) + others

    def noted(self, discovery: Discovery) -> Discovery:
        """With each join's usage, and the labels for retraining."""
        joins = list(map(self._noted, discovery.joins))
        return replace(discovery, joins=joins, labels=self._labels, query_counts=self._counts)

    def _noted(self, join: Join) -> Join:
        if not (known := self._known.get(join.id)):
            return join
        evidence = replace(join.evidence, queries=known.runs)
        reasons = [f"It is {usage_in_words(evidence)}."] * bool(known.runs)
        reasons += ["A dbt test or a semantic model declares it."] * known.declared
        evidence = replace(evidence, reasons=(*reasons, *evidence.reasons))
        return replace(join, evidence=evidence, origin="declared" if known.declared else join.origin)
