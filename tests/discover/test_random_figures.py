"""On random typed tables, every figure equals a count in plain Python, and the rows of the SQL."""

import datetime
import random
from collections import Counter
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from msgspec.structs import replace

from datahub_joins.lake import find_tables
from datahub_joins.matching.row_matcher import KeySet, Match
from datahub_joins.measure.counting import Counting
from datahub_joins.measure.figures import build_join
from datahub_joins.measure.matched_keys import measure_matches
from datahub_joins.measure.measurement import Side
from datahub_joins.measure.measuring import CachedMeasurer
from datahub_joins.measure.readings import Reading
from datahub_joins.pipeline.profiling import profile_lake
from datahub_joins.records.specs import Condition, Key
from datahub_joins.sql.statements import join_sql
from datahub_joins.store import Store
from datahub_joins.workspace import Workspace

START = datetime.datetime(2024, 3, 14)
DIRT = [str, str.upper, str.lower, " {} ".format, "{}\u200b".format, "{}\r".format, '="{}"'.format]


def day(n):
    return START + datetime.timedelta(n)


def moment(n):
    return START + datetime.timedelta(hours=12 * n)


# Each family lists ways to write the key number n, as a type and a function. The last ones are sloppy.
FAMILIES = [
    [
        *((kind, int) for kind in (pa.int16(), pa.int64(), pa.uint32(), pa.float32(), pa.float64())),
        (pa.decimal128(12, 2), Decimal),
        (pa.string(), str),
        (pa.string(), lambda n: f"{n:.3e}"),
    ],
    [
        (pa.float64(), lambda n: (n + 1) / 100_000),
        (pa.decimal128(12, 7), lambda n: Decimal(n + 1) / 100_000),
        (pa.string(), lambda n: f"{(n + 1) / 100_000:.6f}"),
    ],
    [
        (pa.date32(), lambda n: day(n).date()),
        *((pa.timestamp(unit), day) for unit in ("s", "ns")),
        *(
            (pa.string(), lambda n, f=f: format(day(n), f))
            for f in ("%F", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y")
        ),
    ],
    [
        *((pa.timestamp(u, z), moment) for u in ("s", "ms", "us", "ns") for z in (None, "UTC", "Asia/Tokyo")),
        (pa.string(), lambda n: f"{moment(n):%FT%TZ}"),
    ],
    [
        (pa.timestamp("ns", zone), lambda n: 1_700_000_000 * 10**9 + n + 1)
        for zone in (None, "UTC", "Asia/Tokyo")
    ],
    [(pa.binary(), lambda n: bytes([255, n])), (pa.binary(2), lambda n: bytes([255, n]))],
    [(pa.string(), "Town {}".format), (pa.binary(), lambda n: f"Town {n}".encode())],
]


def written(draw, family, keys, dirty):
    kind, spell = draw.choice(family)
    if kind != pa.string():
        return pa.array([None if n is None else spell(n) for n in keys], kind)
    dirt = (
        draw.sample(DIRT, 2 if dirty and family is FAMILIES[-1] else 1)
        if family is not FAMILIES[2]
        else [str]
    )
    nulls = [None, "", "NULL", "n/a"]
    return pa.array([draw.choice(nulls) if n is None else draw.choice(dirt)(spell(n)) for n in keys], kind)


def counted(left, right):
    ours, theirs = (Counter(key for key in side if None not in key) for side in (left, right))
    shared = ours.keys() & theirs.keys()
    sides = [
        (c.total(), sum(c[key] for key in shared), max((c[key] for key in shared), default=0))
        for c in (ours, theirs)
    ]
    return *sides, sum(ours[key] * theirs[key] for key in shared), len(shared)


def figures(found):
    sides = [(side.rows, side.matched, side.most) for side in (found.left, found.right)]
    return *sides, found.joined_rows, found.shared_keys


def sql_rows(sql):
    with duckdb.connect() as db:
        db.execute("SET TimeZone = 'America/Lima'")
        return len(db.sql(sql))


@pytest.mark.parametrize("seed", range(4))
def test_figures_agree_with_python_and_with_the_sql(tmp_path, seed):
    draw, truth = random.Random(seed), {}
    (tmp_path / "lake").mkdir()
    for at in range(10):
        families = [FAMILIES[(seed + at) % len(FAMILIES)], *draw.choices(FAMILIES, k=draw.randrange(2))]
        names = tuple(f"k{i}" for i in range(len(families)))
        keys = Key(f"child_{'abcdefghij'[at]}", names), Key(f"parent_{'abcdefghij'[at]}", names)
        truth[keys] = []
        for key, low in zip(keys, (0, 2), strict=True):
            rows = [tuple(draw.choice([*range(low, low + 6), None]) for _ in names) for _ in range(60)]
            kinds = draw.choices(["x", "y", None], k=len(rows))
            columns = [
                written(draw, f, cells, not low)
                for f, cells in zip(families, zip(*rows, strict=True), strict=True)
            ]
            pq.write_table(
                pa.table([*columns, kinds], [*names, "kind"]), tmp_path / f"lake/{key.table}.parquet"
            )
            truth[keys].append((rows, kinds))
    with Store(tmp_path / "store") as store:
        workspace = Workspace(store)
        profiles = {
            p.name: p for p in profile_lake(workspace, find_tables(str(tmp_path / "lake"))).profiles()
        }
        measurer = CachedMeasurer(workspace, profiles.values())
        found, filtered = measurer(list(truth)), {}
        for keys, ((left, kinds), (right, _)) in truth.items():
            tables = profiles[keys[0].table], profiles[keys[1].table]
            join = build_join(tables, keys, "shared", 1, found[keys], ())
            assert figures(found[keys]) == counted(left, right), join.sql
            assert sql_rows(join.sql) == found[keys].joined_rows, join.sql
            kind = draw.choice(["x", None])
            spec = replace(join.spec, left=replace(join.spec.left, condition=Condition("kind", kind)))
            kept = [key for key, own in zip(left, kinds, strict=True) if own == kind]
            filtered[spec] = counted(kept, right), tables
        readings = {spec: (Reading(spec.left.table), Reading(spec.right.table)) for spec in filtered}
        specified = Counting(workspace, profiles, tmp_path)(readings)
        for spec, (expected, tables) in filtered.items():
            assert figures(specified[spec]) == expected
            assert sql_rows(join_sql(spec, tables)) == specified[spec].joined_rows


def test_a_crosswalk_adds_up_the_keys_that_it_sends_to_one_partner():
    left, right = KeySet([("a",), ("aa",), ("aa",), ("z",)]), KeySet([("a",), ("a",), ("b",)])
    found = measure_matches(left, right, {("a",): Match(("a",), 1), ("aa",): Match(("a",), 0.8)})
    assert (found.left, found.right, found.joined_rows) == (Side(4, 3, 3, 3, 2), Side(3, 2, 2, 2), 6)
    assert measure_matches(left, right, {}).joined_rows == 0
