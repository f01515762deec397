"""Whatever stops a run, the store stays whole and the next run goes on from there."""

import os
import subprocess
import sys

import pytest

from datahub_joins import JoinFinder
from datahub_joins.store import Store
from tests.lakes import SHOP, confirm, named, write, write_shop

# Each table is its own group, so that a run can be stopped between two of them.
RUN = """
import os, resource, signal, sys
from datahub_joins.cli import main
from datahub_joins import workers
from datahub_joins.store import Store

workers._GROUP_BYTES = 1
put, calls = Store.put_profiles, []
def put_profiles(store, profiles):
    calls.append(1)
    if len(calls) == 2:
        {fault}
    put(store, profiles)
Store.put_profiles = put_profiles
main(sys.argv[1:])
"""


def start(tmp_path, fault="pass"):
    command = [sys.executable, "-c", RUN.format(fault=fault), "scan", tmp_path / "lake", "--no-semantic"]
    return subprocess.Popen(
        [*command, "--store", tmp_path / "store"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


@pytest.mark.skipif(os.name != "posix", reason="needs signals and file size limits")
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (
            "profiles = (p or os.kill(os.getpid(), signal.SIGKILL) for p in [*profiles, None])",
            "",
        ),
        ("os.kill(os.getpid(), signal.SIGINT)", "Aborted!"),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))", "cannot be used"),
    ],
    ids=["killed in a transaction", "ctrl-c", "full disk"],
)
def test_a_stopped_run_keeps_its_finished_tables(tmp_path, draw, fault, message):
    write_shop(tmp_path / "lake", draw)
    process = start(tmp_path, fault)
    _, errors = process.communicate()
    assert process.returncode != 0 and message in errors and "Traceback" not in errors
    finder = JoinFinder(tmp_path / "store", semantic=False)
    done = finder.profile(tmp_path / "lake")
    assert (len(done.unchanged), len(done.profiled)) == (1, 2)
    assert named(finder.scan(done)) == SHOP


def test_two_runs_at_once(tmp_path, draw):
    write_shop(tmp_path / "lake", draw)
    processes = [start(tmp_path), start(tmp_path)]
    assert [process.communicate()[1].endswith("Joins: 2.\n") for process in processes] == [True, True]
    with Store(tmp_path / "store") as store:
        assert named(store.joins()) == SHOP


def test_a_table_that_changes_after_profiling_gets_no_measured_figure(tmp_path, draw):
    orders = write_shop(tmp_path / "lake", draw)
    finder = JoinFinder(tmp_path / "store", semantic=False)
    done = finder.profile(tmp_path / "lake")
    write(tmp_path / "lake", "orders", orders | {"customer_id": [999] * 500})
    assert [join.measured for join in finder.scan(done)] == [False, False]
    (join,) = finder.scan(tmp_path / "lake")
    assert confirm(join) == 500
