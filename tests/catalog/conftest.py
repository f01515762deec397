import functools
import hashlib
import shutil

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


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    """A folder for the lake's first files, and the catalogs made of them, which every test starts from."""
    folder = tmp_path_factory.mktemp("shop")
    write_shop(folder / "original")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hashlib, "scrypt", functools.cache(hashlib.scrypt))  # It is slow on purpose.
        yield folder, {}


def _start_from(site, snapshots, stage, prepare):
    if stage not in snapshots:
        prepare()
        snapshots[stage] = site.gms.snapshot()
    site.gms.restore(snapshots[stage])
    return site


@pytest.fixture
def site(prepared, gms, monkeypatch):
    """The shop's lake, in the catalog as DataHub's own source puts it there."""
    folder, snapshots = prepared
    site = Site(folder / "site", gms)  # Always the same path, since URNs hold it.
    shutil.rmtree(site.folder, ignore_errors=True)
    shutil.copytree(folder / "original", site.lake)
    monkeypatch.chdir(site.folder)
    return _start_from(site, snapshots, "catalogued", site.catalog_tables)


@pytest.fixture
def published(site, prepared):
    return _start_from(site, prepared[1], "published", site.ingest)
