import pytest

from tests.catalog.gms import TOKEN, Gms
from tests.catalog.shop import SECRET, Site, write_shop


@pytest.fixture
def gms(monkeypatch):
    server = Gms()
    monkeypatch.setenv("DATAHUB_GMS_URL", server.url)
    monkeypatch.setenv("DATAHUB_GMS_TOKEN", TOKEN)
    monkeypatch.setenv("DATAHUB_JOINS_SECRET", SECRET)
    yield server
    server.close()
    assert server.refused == []


@pytest.fixture
def site(tmp_path, gms, monkeypatch):
    """The shop's lake, in the catalog as DataHub's own source puts it there."""
    monkeypatch.chdir(tmp_path)
    site = Site(tmp_path, gms)
    write_shop(site.lake)
    site.catalog_tables()
    return site


@pytest.fixture
def published(site):
    site.ingest()
    return site
