"""SQL_ENGINES names the engines to run beside DuckDB. One that is named and missing fails, and is never skipped."""

import os

import pytest

from tests.sql.lake import write_lake
from tests.sql.servers import SERVERS


@pytest.fixture(scope="session", params=["duckdb", *os.environ.get("SQL_ENGINES", "").split()])
def server(request, tmp_path_factory):
    with SERVERS[request.param]().running(tmp_path_factory.mktemp(request.param)) as running:
        yield running


@pytest.fixture(scope="session")
def lake(tmp_path_factory):
    return write_lake(tmp_path_factory.mktemp("kinds"))


@pytest.fixture(scope="session")
def loaded(server, lake):
    """The server, with the lake's tables under their own names."""
    for name, table in lake.tables.items():
        server.load(name, table)
    return server
