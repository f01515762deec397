"""Delta and Iceberg tables for tests."""

import pytest
from deltalake import DeltaTable
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record

new_deltalake = pytest.mark.skipif(not hasattr(DeltaTable, "scan"), reason="needs deltalake 1.x")


def iceberg_catalog(folder, **properties):
    """A catalog with the namespace `shop`, whose tables are under `folder/lake`."""
    defaults = {"uri": f"sqlite:///{folder}/catalog.db", "warehouse": f"file://{folder}/lake"}
    catalog = SqlCatalog("test", **defaults | properties)
    catalog.create_namespace("shop")
    return catalog


def add_equality_deletes(table, path):
    deletes = DataFile.from_args(
        content=DataFileContent.EQUALITY_DELETES,
        file_path=path.as_uri(),
        file_format=FileFormat.PARQUET,
        partition=Record(),
        record_count=1,
        file_size_in_bytes=path.stat().st_size,
        equality_ids=[1],
    )
    with table.transaction() as transaction, transaction.update_snapshot().fast_append() as snapshot:
        snapshot.append_data_file(deletes)
