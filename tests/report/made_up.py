"""Findings of any size and shape, made of copies of the shop's customers and of their join to countries."""

from functools import cache

from msgspec.structs import replace

from datahub_joins import JoinFinder, Key
from datahub_joins.graph.join_graph import Findings
from datahub_joins.records.specs import spec_of
from datahub_joins.store import Store


def findings_of(finder):
    with Store(finder.store) as store:
        found = Findings.of(store)
        return Findings(dict(found.tables), found.joins)


@cache
def _originals(store):
    found = findings_of(JoinFinder(store))
    return found.tables["customers"], next(join for join in found.joins if join.right.table == "countries")


def joins_between(shop, pairs, **fields):
    _, join = _originals(shop.store)
    specs = [spec_of((Key(a, ("country",)), Key(b, ("customer",)))) for a, b in pairs]
    return [replace(join, id=s.id, spec=s, left=s.left.key, right=s.right.key, **fields) for s in specs]


def lake_of(shop, joins):
    table, _ = _originals(shop.store)
    names = sorted({key.table for join in joins for key in (join.left, join.right)})
    return Findings({name: replace(table, table=replace(table.table, name=name)) for name in names}, joins)
