"""From a stored file to blocks of UTF-8."""

import bz2
import codecs
import contextlib
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, Any, BinaryIO

import pyarrow as pa

from datahub_joins.errors import UnreadableTable
from datahub_joins.lake import limits
from datahub_joins.lake.formats.encodings import marked_encoding, unmarked_encoding
from datahub_joins.records.tables import DataFile
from datahub_joins.storage.access import Access, is_remote
from datahub_joins.storage.files import open_file

BLOCK_BYTES = limits.MB
_KEPT_LOCAL_BYTES = 3 * limits.MB
_KEPT_REMOTE_BYTES = 64 * limits.MB
_ZIP_ENCRYPTED = 0x1

_MAGIC = {
    b"\x1f\x8b": "gz",
    b"\x28\xb5\x2f\xfd": "zst",
    b"\xfd7zXZ": "xz",
    b"PK\x03\x04": "zip",
    **{b"BZh%d1AY&SY" % level: "bz2" for level in range(1, 10)},
}


class TextFile:
    """A text file, compressed or not. Its encoding is known once its blocks have been read."""

    def __init__(self, file: DataFile, access: Access, share: float = 0, encoding: str | None = None) -> None:
        """`share` is the file's share of the text that its table may keep between passes.

        `encoding` replaces the guess for text that is not UTF-8 and has no byte-order mark.
        """
        self._file, self._access, self._stated = file, access, encoding
        self._room = share * (_KEPT_REMOTE_BYTES if is_remote(file.uri) else _KEPT_LOCAL_BYTES)
        self._started: tuple[list[bytes], Iterator[bytes]] | None = None
        self.encoding = "ascii"
        self.compression: str | None = None
        self.expansion = 1.0
        self._replaced = 0
        self._guessed = False
        self.marked = False
        """Whether it starts with UTF-8's byte-order mark."""

    @property
    def other_encoding(self) -> str | None:
        """None for UTF-8."""
        return None if self.encoding in ("ascii", "utf-8") else self.encoding

    @property
    def notes(self) -> dict[str, int]:
        guess = " (a guess, which --encoding or a recipe's `encoding` overrides)" if self._guessed else ""
        return {
            f"files decoded as {self.encoding}{guess}": int(bool(self.other_encoding)),
            f"characters that are not valid {self.encoding}, replaced": self._replaced,
        }

    @property
    def copy_reason(self) -> str | None:
        """Why DuckDB cannot read the same text."""
        if self.other_encoding:
            return f"it is saved as {self.encoding}"
        if self._replaced:
            return "it holds invalid characters"
        return None if self.duckdb_decompresses else "of its compression"

    @property
    def duckdb_decompresses(self) -> bool:
        suffix = self._file.uri.rpartition(".")[2]
        return self.compression == (suffix if suffix in ("gz", "zst") else None)

    def blocks(self) -> Iterator[bytes]:
        """UTF-8 without a byte-order mark. No character is split between two blocks.

        A pass leaves its blocks to the next if they fit, so that looking at the head costs no second fetch.
        """
        kept, rest = self._started or ([], self._decoded(self.raw_blocks(BLOCK_BYTES)))
        self._started, size = None, sum(map(len, kept))
        with contextlib.suppress(GeneratorExit):
            yield from kept
            for block in rest:
                size += len(block)
                if size <= self._room:
                    kept.append(block)
                yield block
        if size <= self._room:
            self._started = kept, rest

    @property
    def seekable_bytes(self) -> int:
        """Its size if a line can be found from any byte, and else 0."""
        return 0 if self.compression or self.encoding.startswith(("utf-16", "utf-32")) else self._file.size

    def lines_starting_in(self, starts: Iterable[int], width: int) -> Iterator[bytes]:
        """For each range of bytes, the lines that start in it, as UTF-8. Long and short lines have the same chance."""

        self._stated, mark = self._stated or self.other_encoding, len(codecs.BOM_UTF8) * self.marked

        def raw() -> Iterator[bytes]:
            with open_file(self._file, self._access) as stored:
                for start in starts:
                    stored.seek(max(start + mark - 1, 0))
                    end = stored.tell() + 1 + width
                    stored.readline()
                    while stored.tell() < end and (
                        lines := stored.read(min(end - stored.tell(), BLOCK_BYTES))
                    ):
                        lines += b"" if lines.endswith(b"\n") else stored.readline()
                        yield lines

        return self._decoded(raw())

    def _decoded(self, raw: Iterable[bytes]) -> Iterator[bytes]:
        decoder, self._replaced = None, 0
        for number, block in enumerate(raw):
            if decoder is not None:
                text = decoder.decode(block)
            elif block.isascii():  # ASCII reads the same in every encoding, so it says nothing.
                yield block
                continue
            else:
                marked = None if number else marked_encoding(block)
                self.encoding = marked or unmarked_encoding(block, self._stated)
                self.marked, self._guessed = marked == "utf-8", not (marked or self._stated)
                decoder = codecs.getincrementaldecoder(self.encoding)("replace")
                text = decoder.decode(block).removeprefix("\ufeff" if marked else "")
            if "\ufffd" in text:
                replaced = text.count("\ufffd") - block.count("\ufffd".encode())
                self._replaced += replaced
                if replaced > 10 + len(text) // 100:
                    raise UnreadableTable(
                        f"much of it is not {self.encoding} text; name its encoding, or save it as UTF-8"
                    )
            yield text.encode()
        if decoder is not None and decoder.getstate()[0]:
            raise UnreadableTable("it is truncated: it ends in the middle of a character")

    def raw_blocks(self, size: int) -> Iterator[bytes]:
        with open_file(self._file, self._access) as stored:
            start = stored.peek(10)[:10]  # type: ignore[attr-defined]
            self.compression = next((name for magic, name in _MAGIC.items() if start.startswith(magic)), None)
            total = 0
            try:
                stream = _decompressed(stored, self.compression)
                while block := stream.read(size if self.compression else min(size, self._file.size + 1)):
                    # End on a whole character, and on an even byte for the sake of UTF-16.
                    for _ in range(4096):
                        if block[-1] < 0x80 or not (more := stream.read(2)):
                            break
                        block += more
                    total += len(block)
                    self.expansion = total / stored.tell()
                    limits.check_expansion(self._file.size, total)
                    # A file cut inside its last character should not pass for another encoding.
                    if block[-1] >= 0x80 and b"\0" not in block and (end := block.rfind(b"\n") + 1):
                        yield block[:end]
                        block = block[end:]
                    yield block
            except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
                if self.compression is None or getattr(
                    error, "errno", None
                ):  # The disk failed, not the file.
                    raise
                if "too much memory" in str(error):
                    raise UnreadableTable(
                        "it is compressed with zstd --long, which is not supported"
                    ) from None
                raise UnreadableTable(f"its {self.compression} compression is truncated or damaged") from None


def _decompressed(stored: BinaryIO, compression: str | None) -> Any:
    if compression == "zip":
        return _only_member(zipfile.ZipFile(stored))
    if compression == "zst":
        return pa.CompressedInputStream(stored, "zstd")
    return {"gz": gzip, "bz2": bz2, "xz": lzma}[compression].open(stored) if compression else stored


def _only_member(archive: zipfile.ZipFile) -> IO[bytes]:
    members = [
        each for each in archive.infolist() if not (each.is_dir() or each.filename.startswith("__MACOSX"))
    ]
    if "xl/workbook.xml" in archive.namelist():
        raise UnreadableTable("it is an Excel workbook; give it the extension .xlsx")
    if len(members) != 1:
        raise UnreadableTable(f"it is a zip archive of {len(members)} files, not one text file")
    if members[0].flag_bits & _ZIP_ENCRYPTED:
        raise UnreadableTable("it is a zip archive with a password")
    try:
        return archive.open(members[0])
    except NotImplementedError:
        raise UnreadableTable("its zip compression method, such as Deflate64, is not supported") from None
