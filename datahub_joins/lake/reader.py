"""One table from its parts: merged columns, batches of bounded size, and SQL that gives the same rows."""

import contextlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
from msgspec.structs import replace

from datahub_joins.errors import JoinsError, UnreadableTable
from datahub_joins.lake import limits
from datahub_joins.lake.clean_copies import write_copy
from datahub_joins.lake.formats.columnar import OrcPart, ParquetPart, sql_type
from datahub_joins.lake.formats.delimited import DelimitedPart
from datahub_joins.lake.formats.headers import KnownNames
from datahub_joins.lake.formats.json_records import JsonPart
from datahub_joins.lake.formats.streams import TextFile
from datahub_joins.lake.list_types import is_list
from datahub_joins.lake.merging import merged_fields, widened
from datahub_joins.lake.partitions import partition_values
from datahub_joins.lake.parts import TEXT, Field, Part, Rows, Scan
from datahub_joins.lake.read_errors import reading
from datahub_joins.lake.relation import Call, NeedsCopy, direct_call, failing_relation
from datahub_joins.lake.withholding import withheld_names
from datahub_joins.records.tables import Column, DataFile, Repair, Table
from datahub_joins.sources.arrow_text import as_text, decoded
from datahub_joins.sources.name_evidence import words_of
from datahub_joins.sql.file_literals import file_literal
from datahub_joins.storage.access import Access
from datahub_joins.storage.downloads import is_at_hand
from datahub_joins.storage.latency import overlapped

_BATCH_ROWS = 500_000
_LONG_PIECE = 60_000
_BATCH_BYTES = 48 * limits.MB


def open_table(table: Table, access: Access = Access(), *, copies: Path | None = None) -> "TableReader":
    """`copies` is the folder for a clean copy, should the table's SQL need one."""
    return TableReader(table, access, copies)


def is_splittable(table: Table) -> bool:
    """Whether each file stands alone, so that a Table with only some of the files can be opened."""
    return not table.options


class TableReader:
    """Raises UnreadableTable, when opened or while reading."""

    def __init__(self, table: Table, access: Access, copies: Path | None) -> None:
        if not table.in_reach:
            raise UnreadableTable("its files are not known")
        self._table, self._access, self._copies = table, access, copies
        self._size = table.size
        whole = table.format in ("delta", "iceberg") and table.options
        files = [DataFile(table.uri, 0, "")] if whole else table.files
        parts = overlapped(self._open, files, remote=not all(map(is_at_hand, files)))
        self._parts = [(file, part) for file, part in zip(files, parts, strict=True) if part and part.fields]
        self._empty_files = len(files) - len(self._parts)
        self._stored = merged_fields([part for _, part in self._parts], table.logged_columns)
        if not self._parts or not self._stored:
            nested = any(part and part.left_out for part in parts)
            raise UnreadableTable("it holds only maps, or lists without keys" if nested else "it is empty")
        self._partitions = [_partition(table, file) for file, _ in self._parts]
        keys = {key.lower() for values in self._partitions for key in values}
        self._keys = _folder_keys(self._partitions, self._stored)
        fields = [*self._stored, *(Field(key, (key,), TEXT) for key in self._keys)]
        limits.check_columns(len(fields))
        self._left_out = set().union(*(part.left_out for _, part in self._parts))
        self._withheld = withheld_names(fields, table.public_names, self._left_out)
        self._fields = {self._withheld.get(field.name, field.name): field for field in fields}
        """By the names that may be shown. The files' own names stay inside this class."""
        self._types = {name: field.type for name, field in self._fields.items()}
        if table.format == "parquet" and len(files) > 1 and "_hoodie_file_name" in self._types:
            raise UnreadableTable("it is a Hudi table, whose files also hold old versions of its rows")
        self.columns = tuple(
            Column(
                name,
                (name,) if field.name in self._withheld else field.path,
                "VARCHAR" if field.type is TEXT else sql_type(field.type),
                field.name.lower() in keys,
            )
            for name, field in self._fields.items()
        )
        self._names = list(self._types)
        self._kept: list[pa.RecordBatch] | None = None
        self._direct: str | NeedsCopy | None = None

    @property
    def share(self) -> float:
        return 1.0

    @property
    def pieces(self) -> int:
        return sum(part.pieces for _, part in self._parts)

    def column_bytes(self, names: Collection[str]) -> int:
        """The bytes that these columns take in Parquet files."""
        paths = {".".join(field.path) for name, field in self._fields.items() if name in names}
        return sum(part.column_bytes(paths) for _, part in self._parts if isinstance(part, ParquetPart))

    def _label(self, file: DataFile) -> str:
        """Names the file in an error. A partition's value is a cell, so its folders are left out, and so is
        a value that its name repeats.
        """
        name = "" if file.uri == self._table.uri else file.uri.rpartition("/")[2]
        for value in partition_values(self._table.uri, file).values():
            name = name.replace(value, "*") if value and len(value) > 2 else name
        return name

    def _open(self, file: DataFile) -> Part | None:
        table, access, options = self._table, self._access, dict(self._table.options)
        # The words of a file's name are public too, and a link table's header often repeats them.
        words = filter(str.isalpha, words_of(table.uri.rpartition("/")[2]))
        known = KnownNames((*table.public_names, *words), table.typed_names)
        with reading(table.format, self._label(file)):
            if table.format == "delta" and options:
                from datahub_joins.lake.formats.delta import DeltaPart

                return DeltaPart(table.uri, access, int(options["version"]))
            if table.format == "iceberg" and options:
                from datahub_joins.lake.formats.iceberg import IcebergPart

                return IcebergPart(table, access, options["metadata"])
            if not file.size:
                return None
            if table.format in ("csv", "tsv", "json", "jsonl"):
                text = TextFile(file, access, file.size / self._size, encoding=table.encoding)
                if table.format in ("csv", "tsv"):
                    return DelimitedPart(text, "\t" if table.format == "tsv" else ",", known)
                return JsonPart(text, lines=table.format == "jsonl" or len(table.files) > 1)
            if table.format == "avro":
                from datahub_joins.lake.formats.avro import AvroPart

                return AvroPart(file, access)
            if table.format == "excel":
                from datahub_joins.lake.formats.excel import SheetPart

                return SheetPart(file, access, options["sheet"], known)
            return OrcPart(file, access) if table.format == "orc" else ParquetPart(file, access)

    def batches(
        self, names: Sequence[str], *, encoded: bool = False, grouped: bool = False
    ) -> Iterator[pa.RecordBatch]:
        """These columns, in this order, with lists as JSON text. No batch is empty.

        `encoded` is for one who counts values: long pieces come as they are read, and their text may be dictionaries.
        """
        if unknown := [name for name in names if name not in self._types]:
            raise UnreadableTable(f"it has no column {unknown[0]}")
        if not names:
            raise JoinsError("At least one column must be read")
        self._names, self._kept = list(dict.fromkeys(names)), None
        kept: list[pa.RecordBatch] = []
        count = 0
        lists = [at for at, name in enumerate(self._names) if is_list(self._types[name])]
        for count, batch in enumerate(self._batches(self._names, encoded), 1):
            kept = [batch] if count == 1 else []
            for at in lists:
                batch = batch.set_column(at, self._names[at], as_text(batch.column(at)))
            yield batch if len(names) == len(self._names) else batch.select(names)
        # A small table need not be parsed again for its copy.
        self._kept = kept if count < 2 else None

    def _batches(self, names: Sequence[str], encoded: bool = False) -> Iterator[pa.RecordBatch]:
        waiting: list[pa.RecordBatch] = []
        rows = size = 0
        for length, arrays in self._rows(names):
            if waiting:  # Sizing is costly, and most tables are one piece.
                size += waiting[-1].get_total_buffer_size()
            alone = encoded and length >= _LONG_PIECE
            if waiting and (alone or rows + length > _BATCH_ROWS or size > _BATCH_BYTES):
                yield _joined(waiting)
                waiting, rows, size = [], 0, 0
            piece = pa.RecordBatch.from_arrays(arrays, names)
            if alone:
                yield piece
            elif length:
                waiting.append(decoded(piece))
                rows += length
        if waiting:
            yield _joined(waiting)

    def _rows(self, names: Sequence[str]) -> Iterator[Rows]:
        types = [self._types[name] for name in names]
        stored = [self._fields[name].name.lower() for name in names]
        for (file, part), partition in zip(self._parts, self._partitions, strict=True):
            positions = {field.name.lower(): position for position, field in enumerate(part.fields)}
            found = [positions.get(name) for name in stored]
            held = [at for at in found if at is not None]
            folders = {key.lower(): value for key, value in partition.items()}
            with reading(self._table.format, self._label(file)):
                for length, arrays in self._read_past_lists(file, part, held):
                    read = iter(arrays)
                    columns = [
                        _constant(folders.get(name), length) if at is None else next(read)
                        for name, at in zip(stored, found, strict=True)
                    ]
                    yield Rows(length, list(map(widened, columns, types, names)))

    def _read_past_lists(self, file: DataFile, part: Part, positions: Sequence[int]) -> Iterator[Rows]:
        """A list that cannot be read is null from there on, so that it does not cost the part its rows."""
        given = 0
        try:
            for rows in self._read(file, part, positions):
                given += rows.length
                yield rows
            return
        except Exception:
            broken = [at for at in positions if is_list(part.fields[at].type) and part.is_damaged(at)]
            if not broken:
                raise
        part.notes["lists that could not be read to their end"] = len(broken)
        for length, arrays in self._read(file, part, [at for at in positions if at not in broken]):
            read, start = iter(arrays), min(given, length)
            given -= start
            whole = [pa.nulls(length) if at in broken else next(read) for at in positions]
            yield Rows(length - start, [array[start:] for array in whole])

    def _read(self, file: DataFile, part: Part, positions: Sequence[int]) -> Iterator[Rows]:
        return part.read(positions)

    def check_rows(self) -> None:
        """Read whatever rows might still show that DuckDB would read them differently."""
        if not all(part.rows_checked for _, part in self._parts):
            for _ in self._rows(self._names[:1]):
                pass

    def call_for(self, table: Table, lenient: Scan | None = None) -> tuple[Call, Table]:
        """How DuckDB reads `table` if all its files are like this reader's, and the table less empty files.

        Raises NeedsCopy.
        """
        parts = [part for _, part in self._parts]
        empty = set(self._table.files) - {file for file, _ in self._parts}
        table = replace(table, files=tuple(file for file in table.files if file.size and file not in empty))
        partitions = [_partition(table, file) for file in table.files]
        keys = _folder_keys(partitions, self._stored)
        for part, values in zip(parts, self._partitions, strict=True):
            held = {field.name.lower() for field in part.fields} if values else set()
            if any(key not in keys and key.lower() not in held for key in values):
                raise NeedsCopy("a partition column is stored or spelled differently in some files")
        return direct_call(table, parts, partitions, self._stored, keys, self._withheld, lenient), table

    def _direct_relation(self) -> str | NeedsCopy:
        if self._direct is None:
            self.check_rows()
            try:
                call, table = self.call_for(self._table)
                self._direct = call.over(table, self._access)
            except NeedsCopy as reason:
                self._direct = reason
        return self._direct

    @property
    def relation(self) -> str:
        """What follows FROM in DuckDB. A copy, if one is needed, has the columns that were last read."""
        direct = self._direct_relation()
        if isinstance(direct, str):
            return direct
        if self._copies is None:
            return failing_relation(direct)
        schema = pa.schema([(name, self._types[name]) for name in self._names])
        batches = self._batches(self._names) if self._kept is None else map(decoded, self._kept)
        path = write_copy(self._copies, self._table, schema, batches).as_posix()
        return f"read_parquet({file_literal(path)}{', hive_partitioning=false' if '=' in path else ''})"

    @property
    def repair(self) -> Repair | None:
        """None where DuckDB reads the table's own files."""
        if not isinstance(direct := self._direct_relation(), NeedsCopy):
            return None
        scan, *others = (part.lenient_scan(alone=len(self._parts) == 1) for _, part in self._parts)
        # A lenient scan names every column, so it would show the names of those that are excluded.
        if scan and set(others) <= {scan} and len(self._names) == len(self.columns):
            with contextlib.suppress(NeedsCopy):
                call, table = self.call_for(self._table, scan)
                return Repair(
                    str(direct), call.over(table, self._access), scan.undecoded, scan.respells_numbers
                )
        return Repair(str(direct))

    @property
    def notes(self) -> tuple[str, ...]:
        """What was skipped or repaired, with counts."""
        direct = self._direct_relation()
        counts = Counter({"empty files skipped": self._empty_files})
        for _, part in self._parts:
            counts.update(part.notes)
        counts["list or map columns left out"] = len(self._left_out)
        counts["names that may be values withheld, and their columns named by position"] = len(self._withheld)
        notes = [f"{label}: {count:,}" for label, count in counts.items() if count]
        if isinstance(direct, NeedsCopy):
            notes.append(f"its SQL reads a clean copy, because {direct}")
        return tuple(notes)


def _partition(table: Table, file: DataFile) -> dict[str, str | None]:
    # Iceberg's folders hold transforms of columns that are in the files.
    return {} if table.format == "iceberg" else partition_values(table.uri, file)


def _folder_keys(partitions: Sequence[dict[str, str | None]], stored: Sequence[Field]) -> list[str]:
    """The partition columns that no file stores."""
    keys = {key.lower(): key for values in partitions for key in values}
    taken = {field.name.lower() for field in stored} if keys else set()
    return [key for lowered, key in keys.items() if lowered not in taken]


def _constant(value: str | None, length: int) -> pa.Array:
    return pa.repeat(pa.scalar(value, TEXT), length)


def _joined(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    return batches[0] if len(batches) == 1 else pa.concat_batches(batches)
