"""Fuzzy joins as contenders for selection, and the crosswalks of those that are selected."""

from collections.abc import Callable, Sequence

from datahub_joins.discover.fuzzy_matching import FuzzyMatcher, Matched
from datahub_joins.discover.index.key_vectors import embed_tables
from datahub_joins.discover.index.lake_index import LakeIndex
from datahub_joins.discover.propose.respellings import Proposal, propose_respellings
from datahub_joins.discover.select.selection import Contender
from datahub_joins.discover.table_values import TableValues
from datahub_joins.encoder.protocol import Encoder
from datahub_joins.matching.crosswalks import Crosswalks, mark_of, marks_in
from datahub_joins.matching.name_lists import LEAST_GAIN
from datahub_joins.records.joins import Decision
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import JoinSpec, join_id
from datahub_joins.workspace import Workspace

_PLACES = "crosswalk-tables"
"""The shelf that holds the URI of each table that has a crosswalk, by its mark."""


class FuzzyJoins:
    """Among the tables that were read whole, and for the pairs of them that are `wanted`."""

    def __init__(
        self,
        workspace: Workspace,
        profiles: Sequence[TableProfile],
        encoder: Encoder,
        folder: Crosswalks,
        wanted: Callable[[str, str], bool],
    ) -> None:
        self._workspace, self._encoder, self._folder, self._wanted = workspace, encoder, folder, wanted
        self._values = TableValues(workspace, (profile for profile in profiles if profile.share_read == 1))
        self._matcher = FuzzyMatcher(workspace, self._values, encoder)
        self._found: dict[str, tuple[Proposal, Matched]] = {}
        """By the URI of its crosswalk."""
        self.unread = self._values.unread

    def contenders(
        self,
        lake: LakeIndex,
        exact: Sequence[Contender],
        decisions: Sequence[Decision],
        accepted: Sequence[JoinSpec],
    ) -> list[Contender]:
        vectors = embed_tables(self._workspace, self._values, self._encoder)
        incomplete = [
            (lake.key(join.left), lake.key(join.right))
            for join in sorted(exact, key=lambda join: -join.confidence)
            if join.measurement.left.match_rate * (1 + LEAST_GAIN) < 1
        ]
        rejected = {decision.id for decision in decisions if decision.verdict == "rejected"}
        kept = {spec.id: (spec.left.key, spec.right.key) for spec in accepted}
        proposals = [
            proposal._replace(accepted=id_ in kept)
            for proposal in propose_respellings(
                lake, self._workspace.cache, self._values, vectors, [*kept.values(), *incomplete]
            )
            if (id_ := join_id(proposal.left, proposal.right)) not in rejected
            and self._wanted(proposal.left.table, proposal.right.table)
        ]
        contenders = []
        for proposal, matched in self._matcher.match(proposals).items():
            keys = proposal.left, proposal.right
            tables = self._values.profiles[keys[0].table], self._values.profiles[keys[1].table]
            via = self._folder.uri(self._folder.name(*tables, join_id(*keys)))
            self._found[via] = proposal, matched
            left, right = (tuple(lake.numbers(key) or ()) for key in keys)
            contenders.append(
                Contender(
                    left,
                    right,
                    "shared",
                    matched.confidence,
                    matched.measurement,
                    {},
                    via=via,
                    reasons=matched.reasons,
                )
            )
        return contenders

    def write_crosswalks(self, contenders: Sequence[Contender]) -> dict[str, str]:
        """Leave the folder with the crosswalks of the chosen contenders, and give each file's cache key."""
        written = {}
        for contender in contenders:
            if contender.via and contender.via in self._found and not contender.objection:
                name, (proposal, cached) = contender.via.rpartition("/")[2], self._found[contender.via]
                if matched := self._matcher.write_crosswalk(proposal, cached, self._folder, name):
                    contender.measurement, contender.reasons = matched.measurement, matched.reasons
                    written[name] = self._matcher.cache_key(proposal)
                else:
                    contender.objection = "Its crosswalk is missing, and its tables cannot be read."
        self._remove_others(
            {each.via.rpartition("/")[2] for each in contenders if each.via and not each.objection}
        )
        return written

    def _remove_others(self, kept: set[str]) -> None:
        """A published join may outlive a table that is filtered out or unreadable, so that one's crosswalks stay."""
        store, files = self._workspace.store, self._folder.names()
        tables = {mark_of(profile): profile for profile in self._values.profiles.values()}
        places = {mark: uri.decode() for mark, uri in store.get(_PLACES).items()}
        gone = {
            mark for mark in places.keys() - tables.keys() if self._workspace.source.is_gone(places[mark])
        }
        read = {mark for mark, profile in tables.items() if profile.name not in self.unread}
        stale = {f for f in files - kept if read.issuperset(marks_in(f)) or gone.intersection(marks_in(f))}
        self._folder.remove(stale)
        places |= {mark: profile.table.uri for mark, profile in tables.items()}
        marks = places.keys() & {mark for file in (files - stale) | kept for mark in marks_in(file)}
        store.put(_PLACES, {mark: places[mark].encode() for mark in marks}, replace_all=True)
