"""Find tables and read them as Arrow batches, whatever the format or store."""

from datahub_joins.lake.listing import find_tables, table_at
from datahub_joins.lake.reader import TableReader, open_table
from datahub_joins.lake.stores import Access, filesystem

__all__ = ["Access", "TableReader", "filesystem", "find_tables", "open_table", "table_at"]
