"""Fuzzy joins across a lake: propose, match the rows, select, and write the crosswalks."""

import hashlib
from collections.abc import Sequence
from importlib.metadata import version

import msgspec
from msgspec import Struct
from threadpoolctl import threadpool_limits

from datahub_joins.budget import Resources
from datahub_joins.discover.index.key_vectors import embed_tables
from datahub_joins.discover.propose.spellings import PairTest, Proposer
from datahub_joins.discover.trials import Trials, file_of
from datahub_joins.encoder.protocol import Encoder
from datahub_joins.matching.crosswalks import Crosswalks, mark_of, marks_in
from datahub_joins.progress import Progress, silent
from datahub_joins.records.joins import Join, join_id
from datahub_joins.records.profiles import TableProfile
from datahub_joins.storage.access import Access, is_gone
from datahub_joins.store import Store

_LAST_RUN = "run-1"


class _Run(Struct, frozen=True):
    """What the last run found, so that the next repeats none of its work."""

    inputs: str = ""
    outcomes: dict[str, Join | None] = {}
    joins: list[Join] = []
    places: dict[str, str] = {}
    """The URI of each table that has a crosswalk, by its mark."""


def _digest(*parts: object) -> str:
    return hashlib.blake2b(msgspec.msgpack.encode(parts), digest_size=12).hexdigest()


def fuzzy_joins(
    store: Store,
    profiles: Sequence[TableProfile],
    exact: Sequence[Join],
    encoder: Encoder,
    *,
    access: Access = Access(),
    crosswalks: str,
    only_pairs: PairTest | None = None,
    resources: Resources | None = None,
    progress: Progress = silent,
) -> list[Join]:
    """The measured fuzzy joins. One that has the id of an exact join is meant to replace it.

    Pairs of tables for which `only_pairs` is false are not read, and their crosswalks stay as they are.
    So do those of tables that were only sampled, or that the run's budget has no room for.
    """
    tables = {
        profile.name: profile for profile in profiles if profile.table.files and profile.share_read == 1
    }
    resources = resources or Resources()
    asked = only_pairs or (lambda left, right: True)
    folder = Crosswalks(crosswalks, access)
    stored = store.get("fuzzy", [_LAST_RUN])
    last = store.decode(stored[_LAST_RUN], _Run) if stored else _Run()
    rejected = {decision.id for decision in store.decisions() if decision.verdict == "rejected"}
    setting = _digest(version("datahub-joins"), encoder.version, folder.uri(""))
    state = {
        name: (profile.fingerprint, profile.hashing, profile.relation) for name, profile in tables.items()
    }
    inputs = _digest(setting, state, sorted(rejected), [(j.id, j.relation, j.confidence) for j in exact])
    written = folder.names()
    current = written.intersection(map(file_of, last.joins))
    if inputs == last.inputs and len(current) == len(last.joins):
        return last.joins

    marks = {mark_of(profile): name for name, profile in tables.items()}
    ends = {file: [marks.get(mark, "") for mark in marks_in(file)] for file in written}
    before = {frozenset(names) for names in ends.values()}
    proposer = Proposer(store, tables, access, resources)
    trials = Trials(store, tables, encoder, access, folder, resources)
    vectors = embed_tables(store, list(tables.values()), encoder, progress)
    proposals = {
        proposal: _digest(setting, proposal, state[proposal.left.table], state[proposal.right.table])
        for proposal in proposer.propose(vectors, exact, asked, lambda *pair: frozenset(pair) in before)
        if join_id(proposal.left, proposal.right) not in rejected
    }
    trials.outcomes = {p: last.outcomes[name] for p, name in proposals.items() if name in last.outcomes}
    # Between small products, the threads of BLAS would spin on the workers' cores.
    with threadpool_limits(1, "blas"):
        trials.run([proposal for proposal in proposals if proposal not in trials.outcomes], progress)
    joins = trials.selected(exact, current)
    for join in joins:
        if join.id in trials.matches:
            folder.write(file_of(join), trials.matches[join.id])

    # A published join may outlive a table that is filtered out or unreadable, and it needs its crosswalk.
    unreadable = proposer.unreadable | trials.unreadable
    resources.unread |= unreadable
    read = vectors.keys() - unreadable
    gone = {mark for mark, uri in last.places.items() if mark not in marks and is_gone(uri, access)}
    wanted = set(map(file_of, joins))
    stale = {
        file
        for file, names in ends.items()
        if file not in wanted
        and ((read.issuperset(names) and asked(*names)) or gone.intersection(marks_in(file)))
    }
    folder.remove(stale)
    places = last.places | {mark: tables[name].table.uri for mark, name in marks.items()}
    run = _Run(
        "" if unreadable or only_pairs else inputs,
        {proposals[p]: join for p, join in trials.outcomes.items() if {p.left.table, p.right.table} <= read},
        joins,
        {
            mark: places[mark]
            for file in (written - stale) | wanted
            for mark in marks_in(file)
            if mark in places
        },
    )
    store.put("fuzzy", {_LAST_RUN: msgspec.msgpack.encode(run)})
    return joins
