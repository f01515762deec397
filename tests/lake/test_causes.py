"""A table that cannot be read is refused for its true cause, and only a damaged one is called damaged."""

import io
import json
import struct
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake
from pyarrow.parquet import encryption

from datahub_joins.errors import UnreadableTable
from datahub_joins.lake.read_errors import reading
from tests.lake.logs import iceberg_catalog
from tests.lake.reading import read, write
from tests.lake.test_typed_values import avro_bytes


def refusal(path, *access):
    with pytest.raises(UnreadableTable) as raised:
        read(path, *access)
    assert "damaged" not in str(raised.value)
    return str(raised.value)


def compound_file(name, content):
    """The container of old workbooks and of locked ones, with one stream."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H6x9I109I", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, end, 0, end, 0, 0, *[free] * 108
    )
    chains = struct.pack("<128I", 0xFFFFFFFD, end, *range(3, 10), end, *[free] * 118)

    def entry(name, kind, child, start, size):
        fields = (name.encode("utf-16-le"), 2 * len(name) + 2, kind, 1, free, free, child, start, size)
        return struct.pack("<64sHBB3I36xIQ", *fields)

    folder = entry("Root Entry", 5, 1, end, 0) + entry(name, 2, free, 2, 4096)
    return header + chains + folder.ljust(512, b"\0") + content.ljust(4096, b"\0")


def locked_ods():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        entry = (
            "<manifest:file-entry><manifest:encryption-data></manifest:encryption-data></manifest:file-entry>"
        )
        archive.writestr("META-INF/manifest.xml", entry)
        archive.writestr("content.xml", bytes(range(256)))
    return stream.getvalue()


LOCKED = {
    "xlsx": compound_file("EncryptedPackage", b""),
    "xlsb": compound_file("EncryptedPackage", b""),
    # A record that starts the workbook, then the one that announces a password.
    "xls": compound_file("Workbook", struct.pack("<4H12x3H", 0x809, 16, 0x600, 5, 0x2F, 2, 1)),
    "ods": locked_ods(),
}


@pytest.mark.parametrize("extension", LOCKED)
def test_a_locked_workbook(tmp_path, extension):
    assert refusal(write(tmp_path / f"t.{extension}", LOCKED[extension])) == "it is protected by a password"


class PlainKeys(encryption.KmsClient):
    def wrap_key(self, key, _):
        return key.hex()


@pytest.mark.parametrize("plain_footer", [True, False])
def test_encrypted_parquet(tmp_path, plain_footer):
    settings = encryption.EncryptionConfiguration(
        "footer", column_keys={"key": ["id"]}, plaintext_footer=plain_footer
    )
    factory = encryption.CryptoFactory(lambda _: PlainKeys())
    keys = factory.file_encryption_properties(encryption.KmsConnectionConfig(), settings)
    pq.write_table(pa.table({"id": [1]}), tmp_path / "t.parquet", encryption_properties=keys)
    assert refusal(tmp_path / "t.parquet") == "it is encrypted"


def test_an_unknown_codec(tmp_path):
    content = avro_bytes("long", [1], codec="snappy").replace(b"snappy", b"brotli")
    assert "codec that is not installed" in refusal(write(tmp_path / "t.avro", content))


@pytest.mark.parametrize(
    "protocol",
    [
        {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": ["new"], "writerFeatures": ["new"]},
        {"minReaderVersion": 9, "minWriterVersion": 9},
    ],
)
def test_delta_from_the_future(tmp_path, protocol):
    write_deltalake(tmp_path, pa.table({"id": [1]}))
    write(tmp_path / f"_delta_log/{1:020}.json", json.dumps({"protocol": protocol}))
    assert "installed delta library does not support" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("old", "new"), [('"format-version":2', '"format-version":9'), ('"long"', '"vector"')]
)
def test_iceberg_from_the_future(tmp_path, old, new):
    iceberg_catalog(tmp_path).create_table("shop.t", pa.schema([("id", pa.int64())]))
    (metadata,) = tmp_path.rglob("*.metadata.json")
    write(metadata, metadata.read_text().replace(old, new))
    assert "installed iceberg library does not support" in refusal(tmp_path / "lake/shop/t")


def test_a_store_that_denies_the_delta_log(tmp_path, s3):
    write_deltalake(tmp_path, pa.table({"id": [1]}))
    files = {f"t/{path.relative_to(tmp_path)}": path.read_bytes() for path in tmp_path.rglob("*.*")}
    bucket = s3.bucket("closed-log", files)
    s3.denied.add(f"/closed-log/t/_delta_log/{0:020}.json")
    assert "access is denied" in refusal(f"{bucket}/t", s3.access)


def test_an_unknown_error_is_neither_damage_nor_quoted():
    with pytest.raises(UnreadableTable) as raised, reading("orc"):
        raise KeyError("a private cell")
    assert str(raised.value) == "the orc reader failed on it (KeyError)"
