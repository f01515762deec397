"""Find tables and read them as Arrow batches, whatever the format or store."""

from datahub_joins.lake.copies import drop_copies
from datahub_joins.lake.listing import find_tables, table_at
from datahub_joins.lake.partial import assumed_relation, grown_relation
from datahub_joins.lake.reader import TableReader, is_splittable, open_table
from datahub_joins.storage.access import Access, filesystem, list_files

__all__ = [
    "Access",
    "TableReader",
    "assumed_relation",
    "drop_copies",
    "filesystem",
    "find_tables",
    "grown_relation",
    "is_splittable",
    "list_files",
    "open_table",
    "table_at",
]
