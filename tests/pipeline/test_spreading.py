"""A local pool and a Dask cluster give what one process gives."""

import os
import signal

import pytest

from datahub_joins import JoinFinder, workers
from tests.lakes import write_shop


@pytest.fixture
def expected(tmp_path, draw, monkeypatch):
    for firm in "abcdef":
        write_shop(tmp_path / "lake" / firm, draw)
    alone = figures(tmp_path, "alone")
    assert len(alone) == 12
    monkeypatch.setattr(workers, "_GROUP_BYTES", 1)
    return alone


def figures(tmp_path, store, **options):
    joins = JoinFinder(tmp_path / store, semantic=False, **options).scan(tmp_path / "lake")
    return [(join.id, join.confidence, join.match_rate, join.measured, join.sql) for join in joins]


def test_a_pool_of_processes(tmp_path, expected, monkeypatch):
    monkeypatch.setattr(workers, "_POOL_BYTES", 1)
    assert figures(tmp_path, "pool") == expected


def test_a_dask_cluster_that_loses_a_worker(tmp_path, expected):
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path / "dask")}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        victims = list(client.run(os.getpid).values())[:1]

        def kill_one(step, done, total):
            if victims and done < total:
                os.kill(victims.pop(), signal.SIGKILL)

        assert (
            figures(tmp_path, "cluster", scheduler=cluster.scheduler_address, progress=kill_one) == expected
        )
        assert not victims
