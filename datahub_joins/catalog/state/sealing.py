"""Profiles and cached results as they leave the machine: without words, and encrypted under the secret."""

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
from datahub_joins.store.cache import Entries

SECRET_VARIABLE = "DATAHUB_JOINS_SECRET"
VECTORS = "key-vectors"
"""The entry of `Content.cached` that holds a table's pooled key vectors."""
_SHORTEST_SECRET = 16
_HASH_BYTES = 4
_LARGEST_CONTENT = 700_000
"""Base64 adds a third, and a record stays under 1 MB."""


class Content(Struct, frozen=True):
    """What a record's `sealed` field holds: all that ranking needs of a table, so that a run needs no store."""

    profile: TableProfile
    sql_name: str
    """The table's name in a query engine, where its URN is mapped to one."""
    cached: Entries = {}
    """The table's share of the cache: the figures of its candidate joins, and its pooled key vectors."""
    whole: bool = True
    """False if the sketches were cut to fit. A recipe then reads the table, and only `backfill` ranks on them."""


def content_of(profile: TableProfile, sql_name: str, cached: Entries) -> Content:
    content = Content(_public_profile(profile), sql_name, cached)
    if len(msgspec.msgpack.encode(content)) > _LARGEST_CONTENT:
        content = replace(content, cached={})
    if (excess := len(msgspec.msgpack.encode(content)) - _LARGEST_CONTENT) <= 0:
        return content
    own, derived = content.profile.columns, content.profile.derived
    room = max(sum(len(column.sketch) for column in own + derived) - excess, 0)
    longest = room // _HASH_BYTES // len(own + derived) * _HASH_BYTES
    own, derived = (
        tuple(replace(c, sketch=c.sketch[:longest]) for c in columns) for columns in (own, derived)
    )
    return replace(content, profile=replace(content.profile, columns=own, derived=derived), whole=False)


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

    def seal(self, urn: str, content: Content) -> bytes:
        return self._cipher.encrypt(zlib.compress(msgspec.msgpack.encode(content), 1), [urn.encode()])

    def open(self, record: TableRecord) -> Content:
        try:
            packed = self._cipher.decrypt(record.sealed, [record.table.encode()])
        except InvalidTag:
            raise JoinsError(
                f"The record of {record.name} does not open with this {SECRET_VARIABLE}. If the secret is "
                f"right, remove the record with `datahub delete --hard --urn {record.urn}` and run again."
            ) from None
        content = msgspec.msgpack.decode(zlib.decompress(packed), type=Content)
        # A record of format 1 does not state these two.
        profile = replace(
            content.profile, table=content.profile.table.out_of_reach(), relation_is_public=True
        )
        return replace(content, profile=profile)


def _public_profile(profile: TableProfile) -> TableProfile:
    """Built field by field, so that a field added to the profiles does not leave by default."""
    return TableProfile(
        table=profile.table.out_of_reach(),
        fingerprint=profile.fingerprint,
        hashing=profile.hashing,
        rows=profile.rows,
        columns=tuple(map(_public_column, profile.columns)),
        keys=profile.keys,
        relation=public_relation(profile),
        profiled_at=profile.profiled_at,
        excluded=profile.excluded,
        share_read=profile.share_read,
        relation_is_public=True,
        repair=profile.repair,
        derived=tuple(map(_public_column, profile.derived)),
    )


def _public_column(c: ColumnProfile) -> ColumnProfile:
    counts = c.filled, c.distinct, c.stats, c.sketch, c.range
    return ColumnProfile(c.column, c.kind, c.spelling, *counts, c.vocabulary, derivation=c.derivation)
