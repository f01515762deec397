"""A shared, damaged or half-deleted store ends in the same joins, or in one clear message."""

import os
import random
import shutil
import sqlite3
import subprocess
import sys
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from datahub_joins import JoinFinder, JoinsError
from datahub_joins.scratch import remove_abandoned, scratch_folder
from datahub_joins.store import Store
from tests.lakes import confirm, named, write

JOINS = {"visits.patient_id > patients.patient_id", "invoices.visit_id > visits.visit_id"}


def write_invoices(lake, count):
    visits = [f"V{n * 7 % 400:04}" for n in range(count)]
    write(lake, "invoices", {"invoice_id": [f"I{n:04}" for n in range(count)], "visit_id": visits})


@pytest.fixture
def finder(tmp_path):
    """Of a lake with a table that needs a clean copy, and one of several files whose key counts are kept."""
    lake = tmp_path / "lake"
    write_invoices(lake, 500)
    patients = "".join(f"P{n * 13:04},Renée {n}\n" for n in range(80))
    (lake / "patients.csv").write_text(f"patient_id,full_name\n{patients}", encoding="utf-16")
    for day in range(2):
        numbers = range(day * 200, day * 200 + 200)
        visits = {
            "visit_id": [f"V{n:04}" for n in numbers],
            "patient_id": [f"P{n % 80 * 13:04}" for n in numbers],
        }
        (lake / "visits" / f"day={day}").mkdir(parents=True)
        pq.write_table(pa.table(visits), lake / "visits" / f"day={day}" / "part-0.parquet")
    return JoinFinder(tmp_path / "store", semantic=False)


def check(joins, invoices):
    assert named(joins) == JOINS
    assert sorted(map(confirm, joins)) == [400, invoices]


def flip_bytes(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3 :: 97] = bytes(byte ^ 0xFF for byte in content[len(content) // 3 :: 97])
    path.write_bytes(content)


@pytest.mark.parametrize(
    "harm",
    [os.remove, lambda path: os.truncate(path, 0), lambda path: os.truncate(path, 200), flip_bytes],
    ids=["deleted", "emptied", "cut short", "overwritten in part"],
)
def test_a_damaged_count_or_copy_is_made_again(tmp_path, finder, harm):
    finder.scan(tmp_path / "lake")
    files = list(finder.store.rglob("*.parquet"))
    assert {path.relative_to(finder.store).parts[0] for path in files} == {"copies", "counts"}
    for path in files:
        harm(path)
    write_invoices(tmp_path / "lake", 600)
    check(finder.scan(tmp_path / "lake"), 600)


def test_a_damaged_search_index_is_built_again(tmp_path, finder):
    finder.scan(tmp_path / "lake")
    before = finder.search("visits", ["visit_id", "patient_id"]) + finder.search("visits", "patient_id")
    indexes = list(finder.store.glob("*.arrow"))
    assert len(indexes) == 2
    for path in indexes:
        path.unlink()  # The first search may still map it.
        path.write_bytes(random.Random(0).randbytes(500))
    after = finder.search("visits", ["visit_id", "patient_id"]) + finder.search("visits", "patient_id")
    assert named(after) == named(before) != set()


def test_the_sql_follows_a_store_that_was_moved(tmp_path, finder):
    finder.scan(tmp_path / "lake")
    shutil.move(finder.store, tmp_path / "moved")
    check(JoinFinder(tmp_path / "moved", semantic=False).scan(tmp_path / "lake"), 500)


@pytest.mark.parametrize("inside", [False, True], ids=["the file", "a record"])
def test_a_damaged_database_gives_one_message_whose_advice_works(tmp_path, finder, inside):
    finder.scan(tmp_path / "lake")
    database = finder.store / "store.sqlite"
    if inside:
        with sqlite3.connect(database) as db:
            db.execute("UPDATE profiles SET profile = substr(profile, 1, 40)")
        db.close()
    else:
        database.write_bytes(random.Random(0).randbytes(9000))
    with pytest.raises(JoinsError, match=r"is damaged\. Delete its file store\.sqlite"):
        finder.scan(tmp_path / "lake")
    database.unlink()
    check(finder.scan(tmp_path / "lake"), 500)


def test_a_scan_waits_for_the_run_that_has_the_store(tmp_path, finder, caplog):
    found = []
    scan = threading.Thread(target=lambda: found.extend(finder.scan(tmp_path / "lake")))
    with Store(finder.store) as store, store.locked():
        scan.start()
        while "in use by another run" not in caplog.text and scan.is_alive():
            scan.join(0.05)
        assert not store.fingerprints()
    scan.join()
    check(found, 500)


def test_joins_of_profiles_that_another_run_has_replaced_are_not_stored(tmp_path, finder):
    run = finder.profile(tmp_path / "lake")
    write_invoices(tmp_path / "lake", 600)
    finder.scan(tmp_path / "lake")
    with pytest.raises(JoinsError, match="another run has just profiled a different version of invoices"):
        finder.scan(run)
    check(finder.joins(), 600)


def test_a_scan_removes_the_scratch_folders_of_a_killed_run(tmp_path, finder, monkeypatch):
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    code = """
import os, pathlib, sys
from datahub_joins.scratch import replacing, scratch_folder
with scratch_folder() as folder, replacing(pathlib.Path(sys.argv[1])):
    (folder / "spill").write_text("cell values")
    os._exit(9)
"""
    copy = finder.store / "copies" / "half.parquet"
    subprocess.run([sys.executable, "-c", code, copy], env=os.environ | {"TMPDIR": str(temporary)})
    assert list(temporary.glob("*/spill")) and list(copy.parent.glob("*/half.parquet"))
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    finder.scan(tmp_path / "lake")
    assert not list(temporary.iterdir()) and not list(finder.store.rglob(".*"))


def test_a_scratch_folder_that_is_in_use_stays(tmp_path):
    with scratch_folder(tmp_path) as folder:
        remove_abandoned(tmp_path)
        assert folder.is_dir()
    assert not list(tmp_path.iterdir())
