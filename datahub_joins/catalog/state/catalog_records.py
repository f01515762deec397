"""The records that we keep in the catalog. These classes list every field that leaves the machine."""

import hashlib
import json
from collections.abc import Iterable
from typing import Literal

import msgspec
from msgspec import Struct

from datahub_joins.errors import JoinsError
from datahub_joins.records.joins import Cardinality, Decision, Evidence, Matching, Origin, Relation
from datahub_joins.records.levels import Baseline, Check, Level
from datahub_joins.records.profiles import Kind
from datahub_joins.records.renaming import renamed
from datahub_joins.records.specs import JoinSpec, Key, KeySteps, spec_of
from datahub_joins.store.join_patterns import JoinPattern, PatternDecision

FORMAT_VERSION = 2
RESOURCE_TYPE = "datahubJoinsRecord"
_PREFIX = "urn:li:platformResource:datahub-joins-"
JOURNAL_URN = f"{_PREFIX}journal"
FORMER_TABLES_URN = f"{_PREFIX}former"
PATTERNS_URN = f"{_PREFIX}patterns"
_OTHER_SPELLINGS = {"PRD": "PROD", "TST": "TEST", "SBX": "SANDBOX"}
"""DataHub has two names for each of these environments."""

Lineage = Literal["join", "direct", "off"]


class TableRecord(Struct, frozen=True, tag="table"):
    """A table's joinability record, as one publisher last saw it."""

    table: str
    """The dataset's URN."""
    publisher: str
    name: str
    uri: str
    secret: str
    """The fingerprint of the secret behind `version` and `sealed`."""
    version: str
    """A keyed digest of the table's files."""
    discovers: bool
    """False where the recipe leaves discovery to `backfill`."""
    encoder: str
    """The encoder behind the sealed vectors. Empty without vectors."""
    sealed: bytes
    """A `sealing.Content`, encrypted."""

    @property
    def urn(self) -> str:
        return table_record_urn(self.table, self.publisher)


class KeyColumn(Struct, frozen=True):
    name: str
    path: tuple[str, ...]
    kind: Kind


class End(Struct, frozen=True):
    """One side of a join."""

    table: str
    name: str
    version: str
    columns: tuple[KeyColumn, ...]
    """All that it reads. Those of a derived join need not pair up with the other side's."""

    @property
    def key(self) -> Key:
        return Key(self.table, tuple(column.name for column in self.columns))


class Display(Struct, frozen=True):
    """How a publisher wants its joins shown. It travels with each join, so that all draw it alike."""

    lineage: Lineage = "join"
    max_drawn: int = 3
    label_columns: bool = False


class JoinRecord(Struct, frozen=True, tag="join"):
    """All that a join's page and properties are made from; reading it needs no secret."""

    id: str
    publisher: str
    display: Display
    left: End
    right: End
    relation: Relation
    matching: Matching
    origin: Origin
    repeated: bool
    confidence: float
    match_rate: float
    measured: bool
    cardinality: Cardinality
    row_growth: float
    evidence: Evidence
    sql: str
    published_at: float
    crosswalk: str | None = None
    """The file that a fuzzy join's SQL reads."""
    spec: JoinSpec | None = None
    """Set for a derived join, as in a decision. It holds the prefixes and type labels that the SQL shows."""
    steps: tuple[KeySteps, KeySteps] | None = None
    """Those that its SQL takes on each side. None in the records of release 0.1.0."""

    @property
    def subject(self) -> JoinSpec:
        return self.spec or spec_of((self.left.key, self.right.key))

    @property
    def baseline(self) -> Baseline:
        spec = self.subject.with_steps(self.steps) if self.steps else self.subject
        level = Level.of(self.evidence, self.measured)
        return Baseline(msgspec.structs.replace(spec, via=self.crosswalk), level, self.origin)

    @property
    def urn(self) -> str:
        return join_record_urn(self.id)

    @property
    def tables(self) -> frozenset[str]:
        return frozenset((self.left.table, self.right.table))

    @property
    def local_id(self) -> str:
        return _local_id(self.subject, self.left, self.right)

    def is_rejected_by(self, patterns: Iterable[JoinPattern]) -> bool:
        """Patterns are written for the names that a recipe gives its tables, not for URNs."""
        ends = (self.left, self.subject.left), (self.right, self.subject.right)
        keys = [Key(end.name, side.compared.columns) for end, side in ends]
        return self.origin == "inferred" and any(pattern.fits(*keys) for pattern in patterns)

    @property
    def crosses_environments(self) -> bool:
        return environment_of(self.left.table) != environment_of(self.right.table)


def _local_id(spec: JoinSpec, *ends: End) -> str:
    """A join's id in its recipe's store, where tables go by their names. The terminal shows that one."""
    return renamed(spec, {end.table: end.name for end in ends}).id


class DecisionRecord(Decision, frozen=True, tag="decision"):
    """A review decision: the keys, the verdict, its date and a derived join's spec. It names tables by URN."""

    @property
    def urn(self) -> str:
        return f"{_PREFIX}decision-{self.id}"


class CheckRecord(Struct, frozen=True, tag="check"):
    """An accepted or declared join's level and its last check. It outlives the join, so that a lost one fails."""

    publisher: str
    left: End
    right: End
    baseline: Baseline
    """It names tables by URN, and holds the prefixes and type labels that the SQL shows."""
    check: Check
    checked_at: float

    @property
    def id(self) -> str:
        return self.check.id

    @property
    def local_id(self) -> str:
        return _local_id(self.baseline.spec, self.left, self.right)

    @property
    def tables(self) -> frozenset[str]:
        return frozenset((self.left.table, self.right.table))

    @property
    def urn(self) -> str:
        return f"{_PREFIX}check-{self.id}"


class Patterns(Struct, frozen=True, tag="patterns"):
    """The globs that people typed to reject joins, in force or lifted."""

    decisions: tuple[PatternDecision, ...]

    @property
    def urn(self) -> str:
        return PATTERNS_URN


class Journal(Struct, frozen=True, tag="journal"):
    """Records that search may not show yet. It has a fixed URN, so reading it needs no search."""

    records: tuple[str, ...]

    @property
    def urn(self) -> str:
        return JOURNAL_URN


class FormerTables(Struct, frozen=True, tag="former"):
    """Tables whose records are gone. `retract` deletes the emptied properties aspect that they were left with."""

    tables: tuple[str, ...]

    @property
    def urn(self) -> str:
        return FORMER_TABLES_URN


Record = TableRecord | JoinRecord | DecisionRecord | CheckRecord | Patterns | Journal | FormerTables


def digest(*parts: object) -> str:
    return hashlib.blake2b(msgspec.json.encode(parts), digest_size=10).hexdigest()


def env_in(dataset: str) -> str:
    """The last part of a dataset's URN."""
    return dataset.rpartition(",")[2].removesuffix(")")


def environment_of(dataset: str) -> str:
    return _OTHER_SPELLINGS.get(env := env_in(dataset), env)


def table_record_urn(table: str, publisher: str) -> str:
    return f"{_PREFIX}table-{digest(table)}-{digest(publisher)[:12]}"


def join_record_urn(id_: str) -> str:
    return f"{_PREFIX}join-{id_}"


def record_key(urn: str) -> str:
    """A record's URN without what all of ours share, such as `join-5d41402abc4b2a76b971`."""
    return urn.removeprefix(_PREFIX)


def record_kind(urn: str) -> str:
    """`table`, `join`, `decision`, `check`, `patterns`, `journal` or `former`; empty for the URN of anything else."""
    return record_key(urn).partition("-")[0] if urn.startswith(_PREFIX) else ""


def record_urn(key: str) -> str:
    return _PREFIX + key


def to_aspect(record: Record) -> dict:
    # The blob is ASCII, since DataHub's JSON forms of `bytes` disagree on anything else.
    blob = json.dumps({"format": FORMAT_VERSION, **msgspec.to_builtins(record)}, separators=(",", ":"))
    return {
        "resourceType": RESOURCE_TYPE,
        "primaryKey": record_key(record.urn),
        "value": {"blob": blob, "contentType": "JSON"},
    }


def from_aspect(urn: str, aspect: dict) -> Record:
    try:
        content = msgspec.json.decode(aspect["value"]["blob"], type=dict)
        if content["format"] not in range(1, FORMAT_VERSION + 1):
            raise JoinsError(
                f"The record {urn} has format {content['format']}, and this release reads formats up to "
                f"{FORMAT_VERSION}. Upgrade datahub-joins."
            )
        if content["format"] == 1:  # Its fields that are no longer known, such as `columns`, are dropped.
            content["discovers"] = bool(content.get("basis"))
        return msgspec.convert(content, Record)
    except (KeyError, msgspec.DecodeError):
        raise JoinsError(
            f"The record {urn} is damaged. Remove it with `datahub delete --hard --urn {urn}` and run again."
        ) from None
