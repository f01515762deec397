"""CSV and TSV. Arrow parses the regular blocks of a file, and the csv module repairs the others."""

import codecs
import math
import re
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from functools import reduce
from itertools import chain, islice
from random import Random

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from datahub_joins.errors import UnreadableTable
from datahub_joins.lake import limits
from datahub_joins.lake.formats.headers import NO_NAMES, KnownNames
from datahub_joins.lake.formats.layout import FOOTER_SAMPLE_ROWS, footer_length
from datahub_joins.lake.formats.row_blocks import Block, closed, whole_rows
from datahub_joins.lake.formats.separators import find_dialect, parse
from datahub_joins.lake.formats.streams import TextFile
from datahub_joins.lake.parts import TEXT, Field, Part, Path, Rows, Scan, named_fields, spread
from datahub_joins.sql.line_breaks import listed
from datahub_joins.sql.quoting import quote_name, quote_text

EMPTY_ROWS = "empty rows skipped"
FOOTER_ROWS = "rows of totals or footnotes skipped below the data"
REPEATED_HEADERS = "repeats of the header skipped"
_SHORT_ROWS = "rows with too few cells, filled with nulls"
_LONG_ROWS = "rows with more cells than the header, whose last cells were dropped"
_STRAY_QUOTES = "rows with a stray quote, kept as text"
_DOUBTFUL_QUOTES = "quoted cells of several lines that look like rows, each kept as one cell"
_DUCKDB_LINE_BYTES = 2_000_000
_FOOTER_BYTES = 8192
_LEAST_PIECE = 32
_DUCKDB_ENCODINGS = {"cp1252": "latin-1", "iso8859-1": "latin-1", "utf-16-le": "utf-16"}
_REFUSED = {"latin-1": re.compile(rb"[\xc4-\xff]|\xc2[\x80-\x9f]"), "utf-16": re.compile(rb"[\xf0-\xff]")}
"""In UTF-8, the characters at which DuckDB's decoders fail. Release 1.5 takes no surrogate pair."""


class DelimitedPart(Part):
    rows_checked = False

    def __init__(self, text: TextFile, separator: str, known: KnownNames = NO_NAMES) -> None:
        super().__init__()
        self._text = text
        head = list(islice(text.blocks(), 2))
        self._header_line: bytes | None = None
        self.fields = []
        if (dialect := find_dialect(b"".join(head), separator, known)) is None:
            return
        self._dialect = dialect
        self.fields = named_fields([(cell,) for cell in dialect.layout.header])
        self.scan = self._scan()
        top = closed(dialect.top, dialect)
        lines = dialect.top.splitlines()
        self._defeats_duckdb = not (top and top.standard) or len(lines) != dialect.layout.start
        """Whether no option makes DuckDB split the file into the same rows and cells."""
        self._footer_rows, self._decoders = 0, _decoders_of(dialect.top)
        self._is_ascii: dict[str, bool] = {}
        """For each column that has been read."""
        if self._defeats_duckdb or not all(lines):
            self.copy_reason = "of the form of its first rows"
        if len(self.fields) > 1 and any(dialect.layout.header) and len(lines) == dialect.layout.start:
            self._header_line = lines[dialect.layout.titles]
        if dialect.spaced:
            self.copy_reason = "a space follows each separator"
        self.copy_reason = self._text.copy_reason or self.copy_reason
        self.expansion = text.expansion

    @property
    def pieces(self) -> int:  # type: ignore[override]
        """A row cannot be found from the middle of a file whose cells hold line ends."""
        head = b"".join(islice(self._text.blocks(), 1)).rpartition(b"\n")[0]
        return max(self._text.seekable_bytes // _LEAST_PIECE, 1) if head and _rows_are_lines(head) else 1

    def sample(
        self, positions: Sequence[int], share: float, size: int, pieces: int, draw: Random
    ) -> Generator[Rows, None, float]:
        if share == 1 or self.pieces == 1:
            return (yield from super().sample(positions, share, size, pieces, draw))
        top = len(self._dialect.top)
        width = max(int(share * size / pieces), _LEAST_PIECE)
        count = math.ceil((size - top) / width)
        chosen = spread(count, math.ceil(share * count), draw)
        pending, sound, seen = bytearray(), 0, 0
        for lines in self._text.lines_starting_in((top + at * width for at in chosen), width):
            seen += len(lines)
            if _rows_are_lines(lines):
                sound += len(lines)
                pending += lines
            if len(pending) > limits.MB:
                yield from self._sampled_rows(pending, positions)
        yield from self._sampled_rows(pending, positions)
        self.copy_reason = self._text.copy_reason or self.copy_reason
        return len(chosen) / count * sound / max(seen, 1)

    def _sampled_rows(self, lines: bytearray, positions: Sequence[int]) -> Iterator[Rows]:
        """Empties `lines`."""
        yield from (self._noted(block, positions) for block in whole_rows([bytes(lines)], self._dialect))
        lines.clear()

    def _scan(self, *, by_position: bool = False) -> Scan:
        layout = self._dialect.layout
        quoting = (f"delim={quote_text(self._dialect.separator)}", "quote='\"'", "escape='\"'")
        plain = all(field.path == (field.name,) and field.name.isprintable() for field in self.fields)
        if plain and not by_position and (layout.titles, layout.start) == (0, 1) and len(self.fields) > 1:
            return Scan("read_csv", ("header=true", "all_varchar=true", *quoting, "skip=0", "comment=''"))
        columns = ", ".join(f"{quote_text(field.name)}: 'VARCHAR'" for field in self.fields)
        position = ("auto_detect=false", "header=false", f"skip={layout.start}")
        return Scan("read_csv", (*position, *quoting, f"columns={{{columns}}}"))

    def lenient_scan(self, *, alone: bool) -> Scan | None:
        dialect, text, names = self._dialect, self._text, [field.name for field in self.fields]
        if self._defeats_duckdb or not text.duckdb_decompresses or (self._footer_rows and not alone):
            return None
        # DuckDB pads short rows only on one thread, if a cell has a line break.
        options = ["null_padding=true", "strict_mode=false", "parallel=false"]
        undecoded: list[str] = []
        encoding = codecs.lookup(text.encoding).name
        if (decoder := _DUCKDB_ENCODINGS.get(encoding)) in self._decoders:
            options.append(f"encoding='{decoder}'")
        elif text.copy_reason:  # DuckDB decodes only the columns that a query uses.
            undecoded = [name for name in names if not self._is_ascii.get(name)]
            if ",".encode(encoding) != b"," or dialect.separator not in ",;\t" or undecoded == names:
                return None
        cells = f"* EXCLUDE ({listed(map(quote_name, undecoded))})" if undecoded else "*"
        cells = f"nullif(ltrim(COLUMNS({cells}), ' '), '')" if dialect.spaced else cells
        clauses = ""
        if self.notes[REPEATED_HEADERS]:
            if undecoded or dialect.spaced or names != dialect.layout.header:
                return None
            row, header = listed(map(quote_name, names)), listed(map(quote_text, names))
            clauses += f"\n    WHERE ({row})\n    IS DISTINCT FROM ({header})"
        if self._footer_rows:
            clauses += f"\n    QUALIFY row_number() OVER () <= count(*) OVER () - {self._footer_rows}"
        scan = Scan("read_csv", (*self._scan(by_position=True).options, *options), undecoded=tuple(undecoded))
        if cells == "*" and not clauses:
            return scan
        return scan._replace(before=f"(SELECT {cells}\n    FROM ", after=f"{clauses})")

    def source_path(self, field: Field) -> Path:
        return (field.name,)

    def read(self, positions: Sequence[int]) -> Iterator[Rows]:
        dialect = self._dialect
        self.notes = Counter(dialect.layout.notes)
        blocks = whole_rows(self._body(), dialect)
        block = next(blocks)
        for following in blocks:
            yield self._noted(block, positions)
            block = following
        yield self._noted(self._without_footer(block), positions)
        self.copy_reason = self._text.copy_reason or self.copy_reason
        self.notes.update(self._text.notes)
        self.rows_checked = True

    def _noted(self, block: Block, positions: Sequence[int]) -> Rows:
        """The block's rows. It notes what DuckDB would need to decode them."""
        rows, doubtful = self._rows(block, positions), bool(self._text.copy_reason)
        if doubtful:
            self._decoders &= _decoders_of(block.data)
        for position, cells in zip(positions, rows.arrays, strict=True):
            name = self.fields[position].name
            is_ascii = not (doubtful and pc.string_is_ascii(cells).false_count)
            self._is_ascii[name] = is_ascii and self._is_ascii.get(name, True)
        return rows

    def _body(self) -> Iterator[bytes]:
        skip = len(self._dialect.top)
        for block in self._text.blocks():
            yield block[skip:]
            skip = max(skip - len(block), 0)

    def _without_footer(self, block: Block) -> Block:
        dialect, data = self._dialect, block.data
        lines = data[-_FOOTER_BYTES:].splitlines(keepends=True)[-FOOTER_SAMPLE_ROWS:]
        if not lines or (len(last := self._cells(lines[-1])) == len(self.fields) and all(last)):
            return block
        length = footer_length(list(map(self._cells, lines)))
        if length and closed(shorter := data[: -sum(map(len, lines[-length:]))], dialect):
            self.notes[FOOTER_ROWS] += length
            self.copy_reason = "it has rows below the data"
            footer = closed(below := data[len(shorter) :], dialect)
            self._decoders &= _decoders_of(below)
            self._defeats_duckdb |= not (footer and footer.standard) or len(self.fields) == 1
            self._footer_rows = sum(map(bool, parse(below.decode(), dialect.separator, False)))
            return block._replace(data=shorter)
        return block

    def _cells(self, line: bytes) -> list[str]:
        return next(parse(line.decode(errors="replace"), self._dialect.separator, self._dialect.spaced))

    def _rows(self, block: Block, positions: Sequence[int]) -> Rows:
        data = block.data
        if not data:
            return Rows(0, [pa.nulls(0, TEXT)] * len(positions))
        self.notes.update({_STRAY_QUOTES: block.stray, _DOUBTFUL_QUOTES: block.doubtful})
        if not block.standard or b"\0" in data or data.startswith(b"\xef\xbb\xbf"):
            self.copy_reason, self._defeats_duckdb = "its quotes or line ends are irregular", True
        if len(data) > _DUCKDB_LINE_BYTES and self._has_long_row(data):
            self.copy_reason, self._defeats_duckdb = "it has very long rows", True
        if self._dialect.spaced or self._repeats_header(data):
            return self._repaired(data, positions)
        try:
            arrays = self._parsed(data, positions or [0])
        except pa.ArrowInvalid:
            return self._repaired(data, positions)
        if all(array.null_count for array in arrays) and _all_null(arrays).true_count:
            every = arrays if len(arrays) == len(self.fields) else self._parsed(data, range(len(self.fields)))
            empty = _all_null(every)
            if empty.true_count:
                self.notes[EMPTY_ROWS] += empty.true_count
                # DuckDB skips empty lines itself, unless there is only one column.
                starts = [
                    self._dialect.newline + start for start in (self._dialect.separator.encode(), b'""')
                ]
                bare = any(start in self._dialect.newline + data for start in starts)
                self.has_empty_rows |= bare or len(self.fields) == 1
                arrays = [array.filter(pc.invert(empty)) for array in arrays]
        return Rows(len(arrays[0]), arrays[: len(positions)])

    def _has_long_row(self, data: bytes) -> bool:
        rows = parse(data.decode(), self._dialect.separator, self._dialect.spaced)
        longest = max((len("".join(row).encode()) + 3 * len(row) for row in rows), default=0)
        limits.check_record(longest, "split it, or save the table as Parquet")
        return longest > _DUCKDB_LINE_BYTES // 2

    def _repeats_header(self, data: bytes) -> bool:
        return self._header_line is not None and self._header_line + self._dialect.newline in data

    def _parsed(self, data: bytes, positions: Sequence[int]) -> list[pa.Array]:
        names = list(map(str, range(len(self.fields))))
        wanted = [names[position] for position in positions]
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
            csv.ParseOptions(
                delimiter=self._dialect.separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            csv.ConvertOptions(
                column_types=dict.fromkeys(wanted, TEXT),
                include_columns=wanted,
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        return [
            column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns
        ]

    def _repaired(self, data: bytes, positions: Sequence[int]) -> Rows:
        dialect, width = self._dialect, len(self.fields)
        self.copy_reason = self.copy_reason if dialect.spaced else "its rows are irregular"
        self._defeats_duckdb |= width == 1 or (dialect.spaced and b'"' in data)
        rows, short = [], False
        for row in parse(data.decode(), dialect.separator, dialect.spaced):
            short = False
            if width == 1:
                row = [dialect.separator.join(row)]
            if not any(row) or (width > 1 and len(row) == 1 and row[0].isspace()):
                self.notes[EMPTY_ROWS] += 1
                self._defeats_duckdb |= any(row)
            elif width > 1 and row == dialect.layout.header:
                self.notes[REPEATED_HEADERS] += 1
            else:
                short = len(row) < width
                self.notes[_SHORT_ROWS] += short
                self.notes[_LONG_ROWS] += any(row[width:])
                rows.append(list(chain(row, [""] * (width - len(row)))) if short else row)
        if short and self.notes[_SHORT_ROWS] == 1 and not data.endswith((b"\n", b"\r")):
            raise UnreadableTable("it is truncated: it ends in the middle of a row")
        return Rows(len(rows), [pa.array([row[at] or None for row in rows], TEXT) for at in positions])


def _rows_are_lines(text: bytes) -> bool:
    return b'"' not in text or all(line.count(b'"') % 2 == 0 for line in text.split(b"\n"))


def _decoders_of(text: bytes) -> set[str]:
    return {name for name, refused in _REFUSED.items() if not refused.search(text)}


def _all_null(arrays: Sequence[pa.Array]) -> pa.BooleanArray:
    return reduce(pc.and_, map(pc.is_null, arrays))
