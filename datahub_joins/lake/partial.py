"""SQL for a whole table of which only some files are read."""

from collections.abc import Sequence

from msgspec.structs import replace

from datahub_joins.errors import UnreadableTable
from datahub_joins.lake.reader import is_splittable, open_table
from datahub_joins.lake.relation import NeedsCopy, failing_relation
from datahub_joins.records.tables import DataFile, Table
from datahub_joins.storage.access import Access


def assumed_relation(table: Table, access: Access = Access(), *, like: Sequence[DataFile]) -> str:
    """SQL over all the table's files, assuming that they are like the start of each file in `like`.

    JSON has no head, so those files are read whole. No copy is written: where one is needed, the SQL fails
    and says why.
    """
    reader = open_table(replace(table, files=tuple(like)), access)
    try:
        call, filled = reader.call_for(table)
        return call.over(filled, access)
    except NeedsCopy as reason:
        return failing_relation(reason)


def grown_relation(
    table: Table, earlier: Table, earlier_relation: str, access: Access = Access()
) -> str | None:
    """SQL for a table that has only gained files, from the new files and the last old one.

    None unless they are read in just the way that `earlier_relation` read the old ones.
    """
    old = set(earlier.files)
    same = (table.uri, table.format) == (earlier.uri, earlier.format)
    if not (same and is_splittable(table) and is_splittable(earlier) and old <= set(table.files)):
        return None
    known = [file for file in earlier.files if file.size][-1:]
    try:
        reader = open_table(replace(table, files=(*known, *(f for f in table.files if f not in old))), access)
        reader.settle()
        # The old files may differ among themselves, which the one that was read cannot show.
        for uneven in (False, True):
            call, filled = reader.call_for(table, uneven=uneven)
            if call.gave(earlier_relation, table):
                return call.over(filled, access)
    except (NeedsCopy, UnreadableTable):
        pass
    return None
