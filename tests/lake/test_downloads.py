"""A run fetches each object once, many at a time, and leaves no copy behind."""

import random
import tempfile
import threading
import time
from pathlib import Path

import pytest

from datahub_joins import JoinFinder, workers
from datahub_joins.errors import UnreadableTable
from datahub_joins.storage import downloads
from datahub_joins.storage.access import Access
from datahub_joins.storage.files import list_files, open_file
from tests.lakes import write_shop


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    return tmp_path / "tmp"


def figures(joins):
    return [(join.id, join.confidence, join.match_rate, join.measured) for join in joins]


@pytest.mark.parametrize("way", ["threads", "processes", "full disk"])
def test_a_scan_fetches_each_object_once_and_finds_the_disks_joins(s3, tmp_path, temporary, monkeypatch, way):
    write_shop(tmp_path / "lake", random.Random(1))
    objects = {path.name: path.read_bytes() for path in (tmp_path / "lake").iterdir()}
    name = f"once-{way[:4]}"
    lake = s3.bucket(name, objects)
    expected = JoinFinder(tmp_path / "disk", semantic=False).scan(tmp_path / "lake")
    if way == "processes":
        monkeypatch.setattr(workers, "_POOL_BYTES", 0)
    if way == "full disk":
        monkeypatch.setattr(downloads, "_KEPT_BYTES", -(1 << 40))
    found = JoinFinder(tmp_path / "store", semantic=False, storage_options=s3.access.options).scan(lake)
    assert figures(found) == figures(expected) and found
    if way != "full disk":
        assert {key: s3.sent[f"/{name}/{key}"] for key in objects} == {k: len(v) for k, v in objects.items()}
    assert not list(temporary.iterdir())


def test_objects_and_their_ranges_are_requested_together(s3, temporary, monkeypatch):
    objects = {f"{n}.bin": random.Random(n).randbytes(n * 700) for n in range(6)}
    files, waiting, most = list_files(s3.bucket("together", objects), s3.access), set(), []

    def slowly(_):
        waiting.add(threading.get_ident())
        time.sleep(0.3)
        most.append(len(waiting))
        waiting.remove(threading.get_ident())

    monkeypatch.setattr(downloads, "_RANGE_BYTES", 1000)
    monkeypatch.setattr(s3, "intercept", slowly)
    with downloads.reading_ahead([files], s3.access):
        for file in files:
            with open_file(file, s3.access) as stream:
                assert stream.read() == objects[Path(file.uri).name]
    assert max(most) > len(files)


def test_an_object_that_changed_or_is_denied_fails_alone(s3, temporary):
    files = list_files(s3.bucket("ahead", dict.fromkeys("abc", b"old")), s3.access)
    s3.bucket("ahead", {"a": b"new"})
    s3.denied.add("/ahead/b")
    with downloads.reading_ahead([files], s3.access):
        for file, cause in zip(files, ("changed", "denied"), strict=False):
            with pytest.raises(UnreadableTable, match=cause), open_file(file, s3.access):
                pass
        with open_file(files[2], s3.access) as stream:
            assert stream.read() == b"old"


def test_a_throttled_request_outlasts_its_retries_while_others_are_answered(s3, monkeypatch):
    crowded, other = list_files(s3.bucket("crowded", {"a": b"first", "b": b"second"}), s3.access)
    access, refusals = Access({"s3": s3.options | {"retries": 0}}), [1, 2, 3]

    def content(file):
        with open_file(file, access) as stream:
            return stream.read()

    def answer_another_instead(request):
        if request["PATH_INFO"] == "/crowded/a" and refusals and refusals.pop():
            assert content(other) == b"second"
            return "503 Slow Down", [], b"<Error><Code>SlowDown</Code></Error>"
        return None

    monkeypatch.setattr(s3, "intercept", answer_another_instead)
    assert content(crowded) == b"first" and not refusals
