"""What one table may hold. Past a limit the table is refused, before it can exhaust the machine."""

from datahub_joins.errors import UnreadableTable

MB = 1 << 20
COLUMNS = 20_000
NESTING = 32
RECORD_BYTES = 64 * MB
"""One row of a text file, and so one cell; also a JSON document that wraps its rows in an object."""
EXPANSION = 500
FREE_EXPANSION_BYTES = 256 * MB
"""Up to this size a file may expand by any factor."""
WORKBOOK_BYTES = 1024 * MB
"""Unzipped. A sheet is held in memory whole."""
SHEET_CELLS = 50_000_000


def check_columns(count: int) -> None:
    if count > COLUMNS:
        raise UnreadableTable(f"it has more than the limit of {COLUMNS:,} columns")


def check_nesting(depth: int) -> None:
    if depth > NESTING:
        raise UnreadableTable(f"its fields are nested deeper than the limit of {NESTING} levels")


def check_record(size: int, hint: str) -> None:
    if size > RECORD_BYTES:
        raise UnreadableTable(f"a row is longer than the limit of {RECORD_BYTES // MB} MB; {hint}")


def check_expansion(stored: int, expanded: int) -> None:
    if expanded > max(FREE_EXPANSION_BYTES, EXPANSION * stored):
        raise UnreadableTable(f"it decompresses to more than the limit of {EXPANSION} times its size")
