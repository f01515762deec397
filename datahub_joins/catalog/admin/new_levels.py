"""`check --accept`: a join's new level, put in the store, in the catalog, or in both."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext

from msgspec.structs import replace

from datahub_joins.catalog.publish.decisions import overrule
from datahub_joins.catalog.publish.reconcile import Wanted, reconcile
from datahub_joins.catalog.publish.stored_records import StoredRecords, urns_by_name
from datahub_joins.catalog.publish.watching import with_level
from datahub_joins.catalog.server.graph_client import Catalog, NoServer, find_server
from datahub_joins.catalog.state.catalog_records import DecisionRecord
from datahub_joins.errors import JoinsError
from datahub_joins.pipeline.fresh_checks import NoLevel, NotWatched, accepted_now
from datahub_joins.records.levels import Baseline, Check
from datahub_joins.records.renaming import renamed
from datahub_joins.records.specs import JoinSpec
from datahub_joins.store import Store
from datahub_joins.store.baselines import current_baselines, remembered_tables


def accept_levels(
    ids: Sequence[str],
    folder: str | os.PathLike[str],
    accept_in_store: Callable[[Sequence[str]], list[Check]],
) -> list[Check]:
    """A join that the store checks is measured now. Any other gets the figures that were last published."""
    try:
        catalog = Catalog(find_server())
    except NoServer:
        return accept_in_store(ids)
    except JoinsError as error:
        raise JoinsError(f"{error}\nWith --local, the level goes to the store alone.") from None
    stored = StoredRecords(catalog)
    watched = {id_: join.baseline for id_, join in stored.joins.items() if join.origin != "inferred"}
    specs = {id_: each.spec for id_, each in watched.items()}
    specs |= {id_: record.baseline.spec for id_, record in stored.checks.items()}
    with Store(os.fspath(folder)) if Store.exists(folder) else nullcontext() as store:
        local = current_baselines(store) if store else {}
        ids = [id_ if id_ in local else stored.page_id(id_) for id_ in ids]
        twins = _twins(store, local, stored, specs) if store else {}
        own = list(dict.fromkeys(twins.get(id_, (id_, {}))[0] for id_ in ids if id_ in twins or id_ in local))
        accepted = {}
        for id_ in (id_ for id_ in ids if id_ not in twins and id_ not in local):
            if id_ not in specs:
                raise NotWatched(id_)
            if id_ not in watched:
                raise NoLevel(id_, "It is no longer published.")
            accepted[id_] = with_level(stored, accepted_now(watched[id_]), is_todays=True)
        checks = [*accept_in_store(own), *(record.check for record in accepted.values())]
        local = store.baselines() if store else {}
    for id_, (twin, urns) in twins.items():
        if twin in own:
            baseline = replace(local[twin], spec=renamed(local[twin].spec, urns))
            accepted[id_] = with_level(stored, baseline, is_todays=True)
    if accepted:
        tables = {table for record in accepted.values() for table in record.tables}
        new_forms = (
            DecisionRecord.on(record.baseline.spec, "accepted", record.baseline.accepted_at)
            for id_, record in accepted.items()
            if id_ in stored.decisions and not record.baseline.is_about(stored.decisions[id_].subject)
        )
        decisions = overrule(stored.decisions, new_forms)
        wanted = Wanted(tables, stored.joins, decisions, checks=stored.checks | accepted)
        catalog.apply(reconcile(catalog, stored, wanted).writes)
    return checks


def _twins(
    store: Store, local: Mapping[str, Baseline], stored: StoredRecords, specs: Mapping[str, JoinSpec]
) -> dict[str, tuple[str, dict[str, str]]]:
    """By its id in the catalog, each join that the store checks too: its id there, and its tables' URNs by name."""
    tables = remembered_tables(
        store, {s.table for each in local.values() for s in (each.spec.left, each.spec.right)}
    )
    names = {
        record.table: name for record in stored.tables() for name in urns_by_name(tables.values(), [record])
    }
    twins = {}
    for id_, spec in specs.items():
        urns = spec.left.table, spec.right.table
        if all(urn in names for urn in urns) and (twin := renamed(spec, names).id) in local:
            twins[id_] = twin, {names[urn]: urn for urn in urns}
    return twins
