"""Lakes in which the same table stands several times: in layers, snapshots and environments."""

import pytest
from msgspec.structs import replace

from datahub_joins.lake import find_tables
from datahub_joins.pipeline.finding import find_joins
from datahub_joins.pipeline.profiling import profile_lake
from datahub_joins.records.tables import Listing
from datahub_joins.store import Store
from datahub_joins.workspace import Workspace
from tests.lakes import named, run, run_json, scan, write

PARENTS = {"patient": 80, "clinic": 30}


@pytest.fixture
def lake(tmp_path):
    return tmp_path / "lake"


def words(draw, count):
    return ["".join(draw.choices("bdfgklmnprst", k=4)) + draw.choice(["ton", "ville"]) for _ in range(count)]


def records(draw, visits=400):
    """A source system's tables. All their keys are counters from 1."""
    towns = words(draw, 12)
    tables = {
        name: {"Id": range(1, size + 1), "Name": words(draw, size), "City": draw.choices(towns, k=size)}
        for name, size in PARENTS.items()
    }
    tables["visit"] = {
        "Id": range(1, visits + 1),
        **{f"{name.title()}Id": draw.choices(range(1, size + 1), k=visits) for name, size in PARENTS.items()},
        "Fee": [round(draw.uniform(10, 900), 2) for _ in range(visits)],
    }
    return tables


def cleaned(tables):
    def renamed(table, name):
        return f"{table}_{name.lower()}" if name in ("Id", "Name") else name.replace("Id", "_id").lower()

    return {table: {renamed(table, n): cells for n, cells in own.items()} for table, own in tables.items()}


def sampled(tables):
    return tables | {"visit": {name: cells[:150] for name, cells in tables["visit"].items()}}


def write_all(lake, layout, tables, without=()):
    for name in tables.keys() - set(without):
        write(lake, layout.format(name), tables[name])


def pairs(joins):
    return {(join.left.table, join.right.table) for join in joins}


def within(*layouts):
    return {(layout.format("visit"), layout.format(parent)) for layout in layouts for parent in PARENTS}


def explained(lake, left, right):
    return " ".join(run_json(lake.parent / "store", "explain", left, right)["remarks"])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("eingang/{}", "kern/{}"),
        ("{}/l0", "{}/l1"),
        ("care/in/{}", "tidy/care/{}s"),
        ("lnd_{}", "int_{}"),
        ("{}", "{}_checked"),
        ("{}", "store/2024-05-01/{}"),
    ],
)
def test_a_child_refers_to_its_own_layer(lake, draw, first, second):
    source = records(draw)
    write_all(lake, first, source)
    write_all(lake, second, cleaned(source))
    joins = scan(lake)
    assert (pairs(joins), len(joins)) == (within(first, second), 4)
    assert "copies of one table" in explained(lake, first.format("patient"), second.format("patient"))
    assert "joins the nearer one" in explained(lake, second.format("visit"), first.format("patient"))


@pytest.mark.parametrize("layout", ["{}/{{}}", "{}_{{}}"])
def test_a_child_refers_to_another_layer_where_its_own_has_no_parent(lake, draw, layout):
    source, first, second = records(draw), layout.format("inbox"), layout.format("core")
    write_all(lake, first, source)
    write_all(lake, second, cleaned(source), without=["clinic"])
    assert pairs(scan(lake)) == within(first) | {
        (second.format("visit"), second.format("patient")),
        (second.format("visit"), first.format("clinic")),
    }


def test_layers_that_rename_their_tables(lake, draw):
    source = records(draw)
    for code, name in (("npat", "patient"), ("norg", "clinic"), ("nfal", "visit")):
        write(lake, f"sap/{code}", source[name])
    write_all(lake, "model/{}", cleaned(source))
    joins = scan(lake)
    assert within("model/{}") <= pairs(joins)
    assert all(left[:3] == right[:3] for left, right in pairs(joins))


def test_a_mart_with_surrogate_keys_in_a_flat_folder(lake, draw):
    tables = cleaned(records(draw))
    write_all(lake, "stg_{}", tables)
    for name, size in PARENTS.items():
        write(lake, f"dim_{name}", {f"{name}_key": range(size + 1000, 1000, -1)} | tables[name])
    visits = dict(tables["visit"])
    visits["patient_key"] = [1081 - number for number in visits.pop("patient_id")]
    write(lake, "fct_visit", visits)
    assert {name for name in named(scan(lake)) if not name.startswith("stg_visit")} == {
        "fct_visit.patient_key > dim_patient.patient_key",
        "fct_visit.clinic_id > dim_clinic.clinic_id",
    }


def test_a_link_table_of_counters_under_a_prefix_of_two_words(lake, draw):
    tables = cleaned(records(draw))
    links = {(draw.randint(1, 80), draw.randint(1, 30)) for _ in range(300)}
    tables["patient_clinic"] = dict(zip(("patient_id", "clinic_id"), zip(*links, strict=True), strict=True))
    write_all(lake, "core_{}", tables)
    write_all(
        lake, "raw_{}", {name: {c.upper(): cells for c, cells in own.items()} for name, own in tables.items()}
    )
    write(lake, "mart_bridge_patient_clinic", tables["patient_clinic"])
    joined = {pair for pair in pairs(scan(lake)) if "mart_bridge_patient_clinic" in pair}
    assert {right for _, right in joined} == {"core_patient", "core_clinic"}


def test_many_snapshots_do_not_crowd_out_a_parent(lake, draw):
    tables = cleaned(records(draw))
    write_all(lake, "{}", tables)
    for day in range(1, 29):
        write(lake, f"patient_202402{day:02}", tables["patient"])
    assert pairs(scan(lake)) == within("{}")


def test_extensions_and_lookups_are_not_copies(lake, draw):
    source = records(draw)
    tables = cleaned(source)
    patients = tables["patient"]
    tables["patient_consent"] = {name: patients[name] for name in ("patient_id", "patient_name")}
    tables["patient_consent"]["signed_by"] = words(draw, 80)
    for name in ("visit_reason", "payment_method"):
        tables[name] = {"id": range(1, 9), "name": words(draw, 8)}
        tables["visit"][f"{name}_id"] = draw.choices(range(1, 9), k=400)
    write_all(lake, "in/{}", source)
    write_all(lake, "out/{}", tables)
    assert pairs(scan(lake)) == within("in/{}", "out/{}") | {
        ("out/patient_consent", "out/patient"),
        ("out/visit", "out/visit_reason"),
        ("out/visit", "out/payment_method"),
    }


@pytest.mark.parametrize("data", ["clone", "sample", "other"])
@pytest.mark.parametrize(
    ("main", "twin"),
    [("live/{}", "play/{}"), ("{}", "anna/{}"), ("p_{}", "t_{}"), ("dwh_a/core/{}", "dwh_b/core/{}")],
)
def test_twins_never_join_even_where_one_lacks_a_table(lake, draw, main, twin, data):
    tables = cleaned(records(draw))
    others = {"clone": tables, "sample": sampled(tables), "other": cleaned(records(draw))}[data]
    write_all(lake, main, tables)
    write_all(lake, twin, others, without=["clinic"])
    assert pairs(scan(lake)) == within(main) | {(twin.format("visit"), twin.format("patient"))}
    assert "two environments" in explained(lake, twin.format("visit"), main.format("clinic"))


def test_a_third_environment_does_not_turn_two_clones_into_layers(lake, draw):
    tables = cleaned(records(draw))
    write_all(lake, "live/{}", tables)
    write_all(lake, "play/{}", tables, without=["clinic"])
    write_all(lake, "check/{}", tables)
    assert pairs(scan(lake)) == within("live/{}", "check/{}") | {("play/visit", "play/patient")}


def test_a_snapshot_belongs_to_the_clone_with_more_tables(lake, draw):
    tables = cleaned(records(draw))
    write_all(lake, "live/{}", tables)
    write_all(lake, "demo/{}", tables, without=["clinic"])
    write(lake, "kept/visit_20240101", tables["visit"])
    assert pairs(scan(lake)) == within("live/{}") | {
        ("demo/visit", "demo/patient"),
        ("kept/visit_20240101", "live/patient"),
        ("kept/visit_20240101", "live/clinic"),
    }


def test_a_twin_of_one_layer_in_a_flat_folder(lake, draw):
    source = records(draw)
    write_all(lake, "{}_in", source)
    write_all(lake, "{}_out", cleaned(source))
    write_all(lake, "{}_out_play", sampled(cleaned(source)), without=["clinic"])
    assert pairs(scan(lake)) == within("{}_in", "{}_out") | {("visit_out_play", "patient_out_play")}


def test_numbered_folders_are_twins(lake, draw):
    write_all(lake, "site_1/{}", cleaned(records(draw)))
    write_all(lake, "site_2/{}", cleaned(records(draw)), without=["clinic"])
    assert pairs(scan(lake)) == within("site_1/{}") | {("site_2/visit", "site_2/patient")}


def test_numbered_levels_of_a_hierarchy_are_not_copies(lake, draw):
    sizes = {1: 9, 2: 40, 3: 150}
    for level, size in sizes.items():
        table = {"id": range(1, size + 1), "name": words(draw, size)}
        if level > 1:
            table[f"area{level - 1}_id"] = draw.choices(range(1, sizes[level - 1] + 1), k=size)
        write(lake, f"area{level}", table)
    assert pairs(scan(lake)) == {("area2", "area1"), ("area3", "area2")}


def test_history_tables_are_no_environment(lake, draw):
    tables = cleaned(records(draw))
    for name, table in tables.items():
        size = len(table[f"{name}_id"])
        table["remark"] = words(draw, size)
        rows = draw.choices(range(size), k=3 * size)
        revisions = {column: [cells[row] for row in rows] for column, cells in table.items()}
        write(lake, f"{name}_log", revisions | {"action": draw.choices(["insert", "update"], k=3 * size)})
    write_all(lake, "{}", tables)
    assert within("{}") | {(f"{name}_log", name) for name in tables} <= pairs(scan(lake))


def test_an_archive_refers_to_the_parents_that_were_not_archived(lake, draw):
    write_all(lake, "now/{}", cleaned(records(draw)), without=["visit"])
    for folder, first in (("then", 1), ("now", 401)):
        visits = range(first, first + 400)
        write(lake, f"{folder}/visit", cleaned(records(draw))["visit"] | {"visit_id": visits})
        notes = {"note_id": visits, "visit_id": draw.choices(visits, k=400), "text": words(draw, 400)}
        write(lake, f"{folder}/note", notes)
    assert pairs(scan(lake)) == within("now/{}") | {
        ("now/note", "now/visit"),
        ("then/note", "then/visit"),
        ("then/visit", "now/patient"),
        ("then/visit", "now/clinic"),
    }


def test_a_table_that_only_development_has_stays_there(lake, draw):
    source = records(draw)
    write_all(lake, "in/{}", source)
    write_all(lake, "out/{}", cleaned(source))
    write_all(lake, "trial/{}", sampled(cleaned(source)), without=["clinic"])
    write(lake, "trial/rota", {"shift": words(draw, 200), "clinic_id": draw.choices(range(1, 31), k=200)})
    assert pairs(scan(lake)) == within("in/{}", "out/{}") | {("trial/visit", "trial/patient")}


def test_twins_with_their_own_rows_share_what_lies_outside_both(lake, draw):
    tables = cleaned(records(draw))
    write(lake, "common/clinic", tables["clinic"])
    write_all(lake, "east/{}", tables, without=["clinic"])
    write_all(lake, "west/{}", cleaned(records(draw)), without=["clinic"])
    assert {left for left, right in pairs(scan(lake)) if right == "common/clinic"} == {
        "east/visit",
        "west/visit",
    }
    store = lake.parent / "store"
    assert "different environments" in run(store, "path", "east/patient", "west/visit", status=1).output
    assert "west" not in run(store, "path", "east/patient", "common/clinic").output


def test_no_path_leads_through_a_sample_of_production(lake, draw):
    tables = cleaned(records(draw))
    write(lake, "common/clinic", tables["clinic"])
    write_all(lake, "live/{}", tables, without=["clinic"])
    write_all(lake, "play/{}", sampled(tables), without=["clinic"])
    assert {left for left, right in pairs(scan(lake)) if right == "common/clinic"} == {"live/visit"}
    assert (
        "different environments"
        in run(lake.parent / "store", "path", "live/patient", "play/patient", status=1).output
    )


def test_a_parent_with_duplicates_is_still_the_one_in_its_layer(lake, draw):
    source = records(draw)
    write_all(lake, "out/{}", cleaned(source))
    source["clinic"] = {name: [*cells, *cells[:5]] for name, cells in reversed(source["clinic"].items())}
    write_all(lake, "in/{}", source)
    assert pairs(scan(lake)) == within("in/{}", "out/{}")


def test_a_composite_key_with_a_few_duplicates_is_known_from_its_cleaned_copy(lake, draw):
    beds = [(ward, bed) for ward in range(1, 13) for bed in range(1, 16) if draw.random() < 0.9]
    stays = draw.choices(beds, k=600)
    tables = {
        "beds": dict(zip(("ward_no", "bed_no"), zip(*beds, strict=True), strict=True)),
        "stays": dict(zip(("ward_no", "bed_no"), zip(*stays, strict=True), strict=True)),
    }
    tables["beds"]["maker"] = [f"{word} {n % 70}" for n, word in enumerate(words(draw, 70) * 3)][: len(beds)]
    tables["stays"]["nurse"] = words(draw, 600)
    write_all(lake, "out/{}", tables)
    for name, table in tables.items():
        write(lake, f"in/{name}", {column.upper(): [*cells, cells[0]] for column, cells in table.items()})
    assert pairs(scan(lake)) == {("in/stays", "in/beds"), ("out/stays", "out/beds")}


def test_no_reference_to_a_city_that_happens_to_be_unique(lake, draw):
    tables, towns = cleaned(records(draw)), words(draw, 30)
    tables["clinic"]["city"], tables["patient"]["city"] = towns, draw.choices(towns, k=80)
    write_all(lake, "{}", tables)
    assert pairs(scan(lake)) == within("{}")


def test_a_join_that_a_person_added_may_cross_environments(lake, draw):
    tables = cleaned(records(draw))
    write_all(lake, "live/{}", tables)
    write_all(lake, "play/{}", sampled(tables), without=["clinic"])
    scan(lake)
    run(
        lake.parent / "store",
        "review",
        "add",
        "play/visit",
        "live/clinic",
        "--left-on",
        "clinic_id",
        "--right-on",
        "clinic_id",
    )
    assert ("play/visit", "live/clinic") in pairs(scan(lake))


def test_the_catalogs_environments_never_join(lake, draw):
    write_all(lake, "{}", cleaned(records(draw)))
    tables = [
        replace(table, environment="QA" if table.name == "clinic" else "PROD")
        for table in find_tables(str(lake)).tables
    ]
    with Store(lake.parent / "store") as store:
        workspace = Workspace(store)
        joins = find_joins(workspace, profile_lake(workspace, Listing(tuple(tables))).profiles()).joins
    assert pairs(joins) == {("visit", "patient")}
    assert "PROD and QA" in explained(lake, "visit", "clinic")


def test_no_join_on_city_between_connected_tables_of_two_folders(lake, draw):
    tables = cleaned(records(draw))
    for folder, name in (("people", "patient"), ("sites", "clinic"), ("events", "visit")):
        write(lake, f"{folder}/{name}", tables[name])
    assert pairs(scan(lake)) == {("events/visit", "people/patient"), ("events/visit", "sites/clinic")}


def test_the_time_of_loading_is_no_part_of_a_key(lake, draw):
    source = records(draw)
    write_all(lake, "out/{}", cleaned(source))
    for name, table in source.items():
        twice = {column: [*cells, cells[0]] for column, cells in table.items()}
        loads = [f"2024-06-0{1 + row % 3} 01:00:00" for row in range(len(twice["Id"]))]
        write(lake, f"in/{name}", twice | {"loaded": loads})
    joins = scan(lake)
    assert (pairs(joins), {len(join.left.columns) for join in joins}) == (within("in/{}", "out/{}"), {1})


def test_other_layers_do_not_make_a_reference_less_sure(tmp_path, draw):
    def fill(folder, name=str, rows=400):
        for table, columns in tables.items():
            write(folder, table, {name(column): values[:rows] for column, values in columns.items()})

    tables = {"depots": {"d_depot_sk": range(1, 9), "d_town": [f"town {n * 7919}" for n in range(8)]}}
    for table in ("stock", "moves", "counts"):
        figures = {f"{table}_{at}": [round(draw.random(), 4) for _ in range(400)] for at in "ab"}
        tables[table] = {"held_at": draw.choices(range(1, 9), k=400)} | figures
    fill(tmp_path / "alone/lake/prod/clean")
    for environment, rows in (("prod", 400), ("dev", 200)):
        fill(tmp_path / f"all/lake/{environment}/clean", rows=rows)
        fill(tmp_path / f"all/lake/{environment}/landed", str.upper, rows)
    alone, among_others = (
        {
            j.id: j.confidence
            for j in scan(tmp_path / name / "lake", min_confidence=0.01)
            if j.right.columns[0] == "d_depot_sk"
        }
        for name in ("alone", "all")
    )
    assert len(alone) == 3
    assert {id_: among_others.get(id_, 0) for id_ in alone} == pytest.approx(alone, abs=0.1)
