import sqlite3

import pytest

from datahub_joins.errors import JoinsError
from datahub_joins.models.loading import Models
from datahub_joins.store import Store
from datahub_joins.store.model_shelf import ModelShelf


def test_only_its_owner_can_read_the_store(tmp_path):
    Store(tmp_path / "store").close()
    assert [
        path.stat().st_mode & 0o077 for path in (tmp_path / "store", tmp_path / "store/store.sqlite")
    ] == [0, 0]


def test_a_newer_or_a_damaged_store_is_refused_and_left_alone(tmp_path):
    with Store(tmp_path) as store:
        secret = store.secret()
    with sqlite3.connect(tmp_path / "store.sqlite") as db:
        db.execute("PRAGMA user_version = 99")
        with pytest.raises(JoinsError, match="has format 99"):
            Store(tmp_path)
        db.execute("PRAGMA user_version = 1")
    assert Store(tmp_path).secret() == secret
    (tmp_path / "store.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(JoinsError, match="is damaged"):
        Store(tmp_path)


def test_models_roll_back_one_step_at_a_time(tmp_path):
    shelf = ModelShelf(str(tmp_path / "models"))
    shelf.install("m", b"first")
    shelf.install("m", b"second")
    assert (shelf.roll_back("m"), shelf.current("m")) == (True, b"first")
    assert (shelf.roll_back("m"), shelf.current("m")) == (False, None)
    with pytest.raises(JoinsError, match="the shipped model is in use"):
        shelf.roll_back("m")


def test_a_model_survives_windows_line_ends_and_a_cut_one_is_refused(tmp_path):
    shelf, shipped = ModelShelf(str(tmp_path)), Models.load()
    shelf.install("ranker.txt", shipped.ranker.content().replace(b"\n", b"\r\n"))
    assert Models.load(shelf).version == shipped.version
    shelf.install("ranker.txt", shipped.ranker.content()[:5000])
    with pytest.raises(JoinsError, match=r"ranker\.txt is damaged"):
        Models.load(shelf)


def test_a_models_folder_that_is_a_file_is_named(tmp_path):
    (tmp_path / "models").touch()
    shelf = ModelShelf(str(tmp_path / "models"))
    with pytest.raises(JoinsError, match=r"Models cannot be read from .*models"):
        shelf.current("ranker.txt")
    with pytest.raises(JoinsError, match=r"Models cannot be written to .*models"):
        shelf.install("ranker.txt", b"trees")
