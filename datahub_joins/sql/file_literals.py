"""A file's path or URI, as DuckDB's table functions take it."""

import glob

from datahub_joins.sql.quoting import quote_text
from datahub_joins.storage.access import is_remote


def file_literal(uri: str) -> str:
    """DuckDB takes every path for a glob."""
    return quote_text(glob.escape(duckdb_path(uri)))


def duckdb_path(uri: str) -> str:
    if not is_remote(uri):
        return uri
    from datahub_joins.storage.buckets import duckdb_uri

    return duckdb_uri(uri)
