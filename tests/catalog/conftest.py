import functools
import hashlib
import shutil

import pytest
from datahub.ingestion.graph.client import get_default_graph

from datahub_joins.lake import Access
from datahub_joins.storage.files import files_if_any
from tests.catalog.gms import TOKEN, Gms
from tests.catalog.shop import SECRET, Site, write_shop


@pytest.fixture
def gms(monkeypatch):
    server = Gms()
    monkeypatch.setenv("DATAHUB_GMS_URL", server.url)
    monkeypatch.setenv("DATAHUB_GMS_TOKEN", TOKEN)
    monkeypatch.setenv("DATAHUB_JOINS_SECRET", SECRET)
    get_default_graph.cache_clear()  # It would keep an earlier test's server.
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
    # A new copy of a file is a new version of it, so the lake stays in place until a test changes it.
    if files_if_any(str(site.lake), Access()) == snapshots.get("files"):
        site.lake.rename(folder / "unchanged")
    else:
        shutil.copytree(folder / "original", folder / "unchanged")
        snapshots.pop("published", None)
    shutil.rmtree(site.folder, ignore_errors=True)
    site.folder.mkdir()
    (folder / "unchanged").rename(site.lake)
    snapshots["files"] = files_if_any(str(site.lake), Access())
    monkeypatch.chdir(site.folder)
    return _start_from(site, snapshots, "catalogued", site.catalog_tables)


@pytest.fixture
def published(site, prepared):
    return _start_from(site, prepared[1], "published", site.ingest)
