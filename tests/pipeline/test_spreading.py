"""A local pool and a Dask cluster give what one process gives."""

import os
import signal

import pytest

from datahub_joins import JoinFinder, workers
from datahub_joins.discover import discovery
from datahub_joins.discover.propose import composites, overlaps
from datahub_joins.discover.rank import references
from datahub_joins.pipeline import kept_discovery
from datahub_joins.store import Store
from datahub_joins.train.shipped.generated import write_generated_lake
from tests.lakes import write_shop


@pytest.fixture
def expected(tmp_path, draw, monkeypatch):
    for firm in "abcdef":
        write_shop(tmp_path / "lake" / firm, draw)
    alone = figures(tmp_path, "alone")
    assert len(alone) == 12
    monkeypatch.setattr(workers, "_GROUP_BYTES", 1)
    small_blocks(monkeypatch)
    return alone


def small_blocks(monkeypatch):
    monkeypatch.setattr(overlaps, "_CHILDREN_A_BLOCK", 20)
    monkeypatch.setattr(composites, "_PARTNERS_A_BLOCK", 2)
    monkeypatch.setattr(references, "_CANDIDATES_A_BLOCK", 30)
    monkeypatch.setattr(discovery, "_MEASURED_A_BLOCK", 10)


def figures(tmp_path, store, **options):
    joins = JoinFinder(tmp_path / store, semantic=False, **options).scan(tmp_path / "lake")
    return [(join.id, join.confidence, join.match_rate, join.measured, join.sql) for join in joins]


@pytest.mark.parametrize("seed", [1000, 1001])
def test_ranking_a_block_of_tables_at_a_time(tmp_path, monkeypatch, seed):
    write_generated_lake(tmp_path / "lake", seed)
    whole = figures(tmp_path, "whole")
    small_blocks(monkeypatch)
    assert figures(tmp_path, "blocks") == whole and whole


def test_a_discovery_is_cached_in_parts_and_only_serves_whole(tmp_path, expected, monkeypatch):
    monkeypatch.setattr(kept_discovery, "_JOINS_A_PART", 5)
    assert figures(tmp_path, "parts") == expected
    steps = set()
    assert figures(tmp_path, "parts", progress=lambda step, *_: steps.add(step)) == expected
    assert "Ranking" not in steps
    with Store(tmp_path / "parts") as store:
        parts = sorted(store.keys(kept_discovery.DISCOVERY.shelf))
        store.remove(kept_discovery.DISCOVERY.shelf, [parts[1]])
    assert figures(tmp_path, "parts", progress=lambda step, *_: steps.add(step)) == expected
    assert "Ranking" in steps


def test_a_pool_of_processes(tmp_path, expected, monkeypatch):
    monkeypatch.setattr(workers, "_POOL_BYTES", 1)
    assert figures(tmp_path, "pool") == expected


def test_a_dask_cluster_that_loses_a_worker(tmp_path, expected):
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path / "dask")}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        victims, ran = list(client.run(os.getpid).values())[:1], client.get_task_stream()

        def kill_one(step, done, total):
            if victims and done < total:
                os.kill(victims.pop(), signal.SIGKILL)

        assert (
            figures(tmp_path, "cluster", scheduler=cluster.scheduler_address, progress=kill_one) == expected
        )
        assert not victims and not ran
        assert any("apply" in task["key"] for task in client.get_task_stream())
