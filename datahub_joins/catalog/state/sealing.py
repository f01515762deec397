"""Profiles and vectors as they leave the machine: cut down, then encrypted under the secret."""

import hashlib
import hmac
import zlib

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from msgspec import Struct
from msgspec.structs import replace

from datahub_joins.catalog.state.catalog_records import TableRecord
from datahub_joins.errors import JoinsError
from datahub_joins.records.profiles import ColumnProfile, TableProfile
from datahub_joins.records.tables import Table
from datahub_joins.sql.public_relations import public_relation

SECRET_VARIABLE = "DATAHUB_JOINS_SECRET"
_SHORTEST_SECRET = 16
_HASH_BYTES = 4
# Base64 adds a third to both: a record stays under 1 MB, and under 0.5% of a large table.
_LARGEST_CONTENT = 640_000
_SHARE_OF_TABLE = 0.002
_FEWEST_HASHES, _MOST_HASHES = 128, 2048


class Content(Struct, frozen=True):
    """What a record's `sealed` field holds."""

    profile: TableProfile
    sql_name: str
    """The table's name in a query engine, where its URN is mapped to one."""
    vectors: bytes
    """The table's pooled key vectors, as the store keeps them."""


def check_secret(secret: str | None) -> str:
    if not secret or len(secret) < _SHORTEST_SECRET:
        raise JoinsError(
            f"Publishing to a server needs {SECRET_VARIABLE}, of at least {_SHORTEST_SECRET} characters. It "
            "encrypts the sketches, and every recipe and `backfill` must share it. Make one with "
            f"`export {SECRET_VARIABLE}=$(openssl rand -hex 32)` and keep it."
        )
    return secret


class Sealer:
    def __init__(self, secret: str) -> None:
        # The fingerprint is public, so each guess at a weak secret should cost a scrypt.
        keys = hashlib.scrypt(secret.encode(), salt=b"datahub-joins 1", n=2**14, r=8, p=1, dklen=104)
        self._cipher = AESSIV(keys[:64])
        self._digest_key = keys[64:96]
        self.fingerprint = keys[96:].hex()

    def _digest(self, *parts: str) -> str:
        return hmac.digest(self._digest_key, msgspec.json.encode(parts), "sha256")[:12].hex()

    def version(self, table: Table) -> str:
        """Keyed, since the plain fingerprint covers partition values and content digests."""
        return self._digest(table.fingerprint)

    def profile_fingerprint(self, profile: TableProfile) -> str:
        return self._digest(profile.fingerprint, profile.hashing, str(profile.share_read))

    def seal(self, urn: str, content: Content) -> bytes:
        profile = content.profile
        bare = msgspec.msgpack.encode(replace(content, profile=_public_profile(profile, 0)))
        columns = max(len(profile.columns), 1)
        affordable = int(profile.table.size * _SHARE_OF_TABLE) // _HASH_BYTES // columns
        room = max(_LARGEST_CONTENT - len(bare), 0) // _HASH_BYTES // columns
        hashes = min(max(affordable, _FEWEST_HASHES), _MOST_HASHES, room)
        packed = msgspec.msgpack.encode(replace(content, profile=_public_profile(profile, hashes)))
        return self._cipher.encrypt(zlib.compress(packed, 1), [urn.encode()])

    def open(self, record: TableRecord) -> Content:
        try:
            content = self._cipher.decrypt(record.sealed, [record.table.encode()])
        except InvalidTag:
            raise JoinsError(
                f"The record of {record.name} does not open with this {SECRET_VARIABLE}. If the secret is "
                f"right, remove the record with `datahub delete --hard --urn {record.urn}` and run again."
            ) from None
        return msgspec.msgpack.decode(zlib.decompress(content), type=Content)


def _public_profile(profile: TableProfile, hashes: int) -> TableProfile:
    """Built field by field, so that a field added to the profiles does not leave by default."""
    columns = tuple(
        ColumnProfile(
            c.column, c.kind, c.spelling, c.filled, c.distinct, c.stats, c.sketch[: hashes * _HASH_BYTES]
        )
        for c in profile.columns
    )
    return TableProfile(
        table=replace(profile.table, files=()),
        fingerprint=profile.fingerprint,
        hashing=profile.hashing,
        rows=profile.rows,
        columns=columns,
        keys=profile.keys,
        relation=public_relation(profile),
        profiled_at=profile.profiled_at,
        excluded=profile.excluded,
        share_read=profile.share_read,
        parts=profile.parts,
        bytes_read_whole=profile.bytes_read_whole,
    )
