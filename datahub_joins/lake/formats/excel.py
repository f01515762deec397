"""Workbooks, through calamine. Each sheet that holds a table is one table, and its cells are read as text."""

import datetime
import io
import re
import tempfile
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from datahub_joins.errors import MissingExtra, UnreadableTable
from datahub_joins.lake import limits
from datahub_joins.lake.formats.delimited import EMPTY_ROWS, FOOTER_ROWS, REPEATED_HEADERS
from datahub_joins.lake.formats.headers import NO_NAMES, KnownNames
from datahub_joins.lake.formats.layout import FOOTER_SAMPLE_ROWS, SAMPLE_ROWS, find_layout, footer_length
from datahub_joins.lake.parts import TEXT, Part, Rows, named_fields
from datahub_joins.lake.withholding import unused_name
from datahub_joins.records.tables import DataFile
from datahub_joins.sources.name_evidence import holds_identifier, is_personal
from datahub_joins.sources.value_names import values_among
from datahub_joins.storage.access import Access
from datahub_joins.storage.files import open_file

try:
    import python_calamine as calamine
except ImportError:
    raise MissingExtra("Reading Excel", "excel") from None

_SMALL_WORKBOOK = 2 * limits.MB
_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d+)"[^>/]*>')


def table_sheets(file: DataFile, access: Access) -> list[str]:
    """The sheets that are worth reading. Empty sheets and a few lines of notes are not."""
    workbook = _open(file, access)
    names = _sheet_names(workbook, file)
    if len(names) == 1 or file.size > _SMALL_WORKBOOK:
        return list(names)
    return [shown for shown, name in names.items() if _is_table(_sheet(workbook, name))] or list(names)[:1]


def _sheet_names(workbook: calamine.CalamineWorkbook, file: DataFile) -> dict[str, str]:
    """Each sheet's own name, by the name that may be shown. A sheet for a person is named by its position."""
    names = [each.name for each in workbook.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet]
    values = values_among(names)
    # One sheet's name says little, but if most of a run are people, so are the rest.
    withheld = set(
        values if 2 * sum(map(is_personal, values)) > len(values) else filter(holds_identifier, names)
    )
    public, taken = file.uri.rpartition("/")[2].lower(), {name.lower() for name in names}
    return {
        unused_name(f"sheet{number}", taken)
        if name in withheld and name.lower() not in public
        else name: name
        for number, name in enumerate(names, 1)
    }


def _sheet(workbook: calamine.CalamineWorkbook, name: str) -> calamine.CalamineSheet:
    # Newer releases warn of a default that we do not use, and Python 3.10's release cannot set it.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The default load_merged_cells")
        return workbook.get_sheet_by_name(name)


def _is_table(sheet: calamine.CalamineSheet) -> bool:
    if sheet.width > 1:
        return sheet.height > 1
    cells = [str(row[0]) for row in sheet.to_python(nrows=SAMPLE_ROWS)]
    return sum(0 < len(cell.split()) < 3 for cell in cells) > max(len(cells) / 2, 1)


def _open(file: DataFile, access: Access) -> calamine.CalamineWorkbook:
    if not file.size:
        raise UnreadableTable("it is empty")
    with open_file(file, access) as stream:
        content = io.BytesIO(stream.read())
    if zipfile.is_zipfile(content):
        _check_size(zipfile.ZipFile(content))
    content.seek(0)
    try:
        return calamine.CalamineWorkbook.from_filelike(content)
    except calamine.CalamineError:
        if _is_locked(content.getvalue()):
            raise UnreadableTable("it is protected by a password") from None
        raise


def _is_locked(content: bytes) -> bool:
    """calamine tells of a password only when a file's extension names the format. A locked xlsb is like an xlsx."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "workbook")
        path.write_bytes(content)
        for extension in (".xlsx", ".xls", ".ods"):
            path = path.rename(path.with_suffix(extension))
            with suppress(calamine.CalamineError):
                try:
                    calamine.CalamineWorkbook.from_path(path).close()
                except calamine.PasswordError:
                    return True
    return False


def _check_size(archive: zipfile.ZipFile) -> None:
    if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
        raise UnreadableTable(
            f"it decompresses to more than the limit of {limits.WORKBOOK_BYTES // limits.MB:,} MB"
        )
    # calamine allocates the whole rectangle, so one stray cell in a far corner would abort the process.
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and name.endswith(".xml"):
            height = width = 0
            with archive.open(name) as sheet:
                while block := sheet.read(8 * limits.MB):
                    if cells := _CELL.findall(block):
                        columns = (int(letters, 36) for letters in {letters for letters, _ in cells})
                        height = max(height, int(cells[-1][1]))
                        width = max(width, *map(_column_number, columns))
            if height * width > limits.SHEET_CELLS:
                raise UnreadableTable(f"a sheet spans more than the limit of {limits.SHEET_CELLS:,} cells")


def _column_number(letters: int) -> int:
    """A=1, Z=26, AA=27, from the letters read in base 36."""
    return letters and _column_number(letters // 36) * 26 + letters % 36 - 9


class SheetPart(Part):
    copy_reason = "it is a workbook"

    def __init__(self, file: DataFile, access: Access, sheet: str, known: KnownNames = NO_NAMES) -> None:
        super().__init__()
        workbook = _open(file, access)
        cells = _sheet(workbook, _sheet_names(workbook, file).get(sheet, sheet)).to_python()
        grid = [list(map(_spelled, row)) for row in cells]
        self.fields = []
        if (layout := find_layout(grid[:SAMPLE_ROWS], known)) is None:
            return
        self.fields = named_fields([(cell,) for cell in layout.header])
        body = grid[layout.start :]
        footer = footer_length(body[-FOOTER_SAMPLE_ROWS:])
        filled = [row for row in body[: len(body) - footer] if any(row)]
        self._rows = [row for row in filled if len(row) == 1 or row != layout.header]
        self.notes = Counter(layout.notes)
        self.notes[FOOTER_ROWS] = footer
        self.notes[EMPTY_ROWS] = len(body) - footer - len(filled)
        self.notes[REPEATED_HEADERS] = len(filled) - len(self._rows)

    def read(self, positions: Sequence[int]) -> Iterator[Rows]:
        yield Rows(
            len(self._rows), [pa.array([row[at] or None for row in self._rows], TEXT) for at in positions]
        )


def _spelled(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):  # A workbook has no integers, and shows 15 digits of the rest.
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e21 else f"{cell:.15g}"
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return str(cell)
