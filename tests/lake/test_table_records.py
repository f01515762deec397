import msgspec
from msgspec.structs import replace

from datahub_joins.records.tables import DataFile, Table

TABLE = Table("a", "/lake/a.csv", "csv", (DataFile("/lake/a.csv", 9, "1"),))


def test_the_encoding_and_the_public_names_change_the_fingerprint():
    tables = [TABLE, replace(TABLE, encoding="cp1250"), replace(TABLE, public_names=("cp1250",))]
    assert len({table.fingerprint for table in tables}) == 3


def test_a_table_stored_by_the_first_release_decodes():
    stored = b'{"name":"a","uri":"/lake/a.csv","format":"csv","options":[],'
    stored += b'"files":[{"uri":"/lake/a.csv","size":9,"version":"1"}]}'
    assert msgspec.json.decode(stored, type=Table) == TABLE
