"""Read a share of a table, from all over it: some of its files, and some pieces of each."""

import math
import random
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from datahub_joins.lake.parts import Part, Rows, spread
from datahub_joins.lake.reader import TableReader, is_splittable
from datahub_joins.lake.relation import NeedsCopy
from datahub_joins.records.tables import DataFile, Table
from datahub_joins.storage.access import Access

_FAIR_PIECES = 512
"""Even if each piece matches wholly or not at all, this many give a match rate to within 5 points."""
_PIECES = 4096
"""Each may cost a request to a cloud store."""


def least_fair_share(table: Table, access: Access) -> float:
    return min(_FAIR_PIECES / (_pieces_a_file(table, access) * len(table.files)), 1)


def _pieces_a_file(table: Table, access: Access) -> int:
    if not is_splittable(table):
        return 1
    return TableReader(replace(table, files=(max(table.files, key=lambda f: f.size),)), access, None).pieces


class SampledReader(TableReader):
    """The same table and share always give the same rows. `share` is known once they have been read."""

    def __init__(self, table: Table, access: Access, share: float) -> None:
        self._whole, files = table, table.files
        if is_splittable(table) and len(files) > 1:
            least = min(_FAIR_PIECES, share * len(files) * _pieces_a_file(table, access))
            wanted = math.ceil(max(share * len(files), least))
            # DuckDB takes a table's columns from its first file, so the SQL depends on that one.
            _, *others = spread(len(files), wanted, random.Random(table.name))
            files = tuple(files[at] for at in (0, *others))
        super().__init__(replace(table, files=files), access, None)
        self._share_of_each = min(share * table.size / self._size, 1)
        self._shares: dict[DataFile, float] = {}

    @property
    def share(self) -> float:
        sizes = [(file.size or self._size) * share for file, share in self._shares.items()]
        return min(sum(sizes) / self._whole.size, 1)

    def _read(self, file: DataFile, part: Part, positions: Sequence[int]) -> Iterator[Rows]:
        size = file.size or self._size  # A Delta or Iceberg table may be one part.
        draw = random.Random(f"{self._whole.name} {len(self._shares)}")
        pieces = math.ceil(_PIECES * size / self._size)
        self._shares[file] = yield from part.sample(positions, self._share_of_each, size, pieces, draw)

    def _direct_relation(self) -> str | NeedsCopy:
        """Assumes that the rest of the table is like what was read."""
        try:
            call, table = self.call_for(self._whole)
            return call.over(table, self._access)
        except NeedsCopy as reason:
            return reason

    @property
    def notes(self) -> tuple[str, ...]:
        if not (repair := self.repair) or repair.relation:
            return ()
        return (
            f"it has no SQL: it needs a clean copy because {repair.cause}, and a sampled table gets none",
        )
