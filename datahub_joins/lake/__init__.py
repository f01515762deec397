"""Find tables and read them as Arrow batches, whatever the format or store."""

from datahub_joins.lake.listing import find_tables, table_at
from datahub_joins.lake.reader import TableReader, is_splittable, open_table
from datahub_joins.storage.access import Access
from datahub_joins.storage.files import filesystem, list_files

__all__ = [
    "Access",
    "TableReader",
    "filesystem",
    "find_tables",
    "is_splittable",
    "list_files",
    "open_table",
    "table_at",
]
