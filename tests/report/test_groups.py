import random

from hypothesis import given, settings
from hypothesis import strategies as st

from datahub_joins.report.groups import groups_of
from tests.report.made_up import joins_between

NAMES = st.sampled_from([f"{folder}/t{n}" for folder in "ab" for n in range(5)])


def star(folder, size):
    return [(f"{folder}/t{n}", f"{folder}/hub") for n in range(size)]


def test_shared_keys_neither_merge_databases_nor_make_a_hub(shop):
    shared = [("crm/t0", f"erp/t{n}") for n in range(4)] + [("loose", "erp/t1"), ("x", "y")]
    joins = joins_between(shop, star("crm", 2) + star("erp", 4) + [("staff", "staff")])
    groups = groups_of(joins + joins_between(shop, shared, relation="shared"))
    assert [(group.name, group.hub, len(group.tables)) for group in groups] == [
        ("erp", "erp/hub", 6),
        ("crm", "crm/hub", 3),
        ("x", "x", 2),
        ("staff", "staff", 1),
    ]


def test_a_large_web_is_split_in_the_same_way_whatever_the_order(shop):
    pairs = [pair for n in range(5) for pair in [*star(f"db{n}", 30), (f"db{n}/t0", "db0/t1")]]
    joins = joins_between(shop, pairs)
    groups = groups_of(joins)
    assert {group.hub for group in groups} >= {f"db{n}/hub" for n in range(5)}
    assert groups_of(random.Random(0).sample(joins, len(joins))) == groups


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(references=st.lists(st.tuples(NAMES, NAMES)), shared=st.lists(st.tuples(NAMES, NAMES)))
def test_each_joined_table_is_in_one_group(shop, references, shared):
    groups = groups_of(joins_between(shop, references) + joins_between(shop, shared, relation="shared"))
    grouped = sorted(table for group in groups for table in group.tables)
    assert grouped == sorted({table for pair in references + shared for table in pair})
    assert len({group.name for group in groups}) == len(groups)
