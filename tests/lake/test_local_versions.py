"""A local file that keeps its size and its modification time can still have changed."""

import os
import shutil
import time

import pytest

from datahub_joins.errors import UnreadableTable
from datahub_joins.lake import Access, table_at
from datahub_joins.storage.access import open_file
from tests.lake.reading import read

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows reports no change time")


def unpack(path, text, seconds):
    time.sleep(0.02)  # A file system's clock moves in steps.
    path.write_text(text)
    os.utime(path, (seconds, seconds))
    return path


@pytest.mark.parametrize("seconds", [315_532_800, 4_102_444_800])
@pytest.mark.parametrize("put", [shutil.copy2, os.replace])
def test_a_replaced_file_has_a_new_version_and_a_read_one_has_not(tmp_path, put, seconds):
    path = unpack(tmp_path / "t.csv", "id,n\n1,2\n", seconds)
    before = table_at(str(path))
    assert read(before).rows == [("1", "2")]
    assert table_at(str(path)) == before
    put(unpack(tmp_path / "new", "id,n\n3,4\n", seconds), path)
    assert table_at(str(path)).fingerprint != before.fingerprint


def test_an_edit_during_a_read_is_reported(tmp_path):
    path = unpack(tmp_path / "t.csv", "id,n\n1,2\n", 1)
    (file,) = table_at(str(path)).files
    with pytest.raises(UnreadableTable, match="changed while"), open_file(file, Access()):
        unpack(path, "id,n\n3,4\n", 1)
