"""What the tools return. A model reads the descriptions, as part of each tool's schema."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from datahub_joins.agents.snapshot import Snapshot
from datahub_joins.records.joins import Join, Origin
from datahub_joins.wording import JoinWords

Kind = Literal[
    "missing_key_part",
    "missing_step",
    "missing_condition",
    "unverified_step",
    "rejected_join",
    "unknown_join",
    "doubtful_join",
    "fuzzy_join",
    "lost_rows",
    "cross_join",
    "fan_out",
    "two_children",
    "many_to_many",
    "unknown_table",
    "unchecked",
]
Severity = Literal["error", "warning", "note"]


class _Model(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Answer(_Model):
    notes: list[str] = []
    """What limits this answer, such as a scan that is under way."""


class KnownJoin(_Model):
    id: str
    table: str
    relationship: str
    """Reads as: table, relationship, partner."""
    partner: str
    on: list[str]
    """All of these comparisons are needed. The table's side comes first."""
    cardinality: str
    """From table to partner."""
    summary: str
    """How well it matches, in words."""
    match_rate: float
    """Of the table's rows that have a key, the share that finds a partner."""
    measured: bool
    """False if the figures are estimates."""
    confidence: float
    """The probability that the join is real, judged from the data alone."""
    origin: Origin
    """`accepted` by a person, `declared` as a foreign key, or `inferred`."""
    cautions: list[str]
    sql: str | None
    """Null if plain equality of the columns is the whole join. Otherwise copy the join from this query."""

    @classmethod
    def of(cls, snapshot: Snapshot, join: Join, from_right: bool, dialect: str | None) -> "KnownJoin":
        words, spec = JoinWords(join, join.spec, from_right), join.spec
        is_plain = join.matching == "exact" and not (
            spec.is_derived or any(spec.left.steps + spec.right.steps)
        )
        return cls(
            id=join.id,
            table=words.table,
            relationship=words.verb,
            partner=words.partner,
            on=words.pairs,
            cardinality=words.cardinality,
            summary=" · ".join(words.facts),
            match_rate=join.evidence.right_match_rate if words.from_right else join.match_rate,
            measured=join.measured,
            confidence=round(join.confidence, 4),
            origin=join.origin,
            cautions=words.cautions,
            sql=None if is_plain else snapshot.sql(join, dialect),
        )


class TableJoins(Answer):
    table: str
    urn: str | None
    sql_name: str | None
    """The table's name in a query engine, where it is known."""
    columns: list[str]
    total_joins: int
    joins: list[KnownJoin]
    """Best first. `offset` gives the next ones."""


class OtherRoute(_Model):
    difference: str
    via: list[str]
    """Add these to `via` to take it."""


class JoinQuery(Answer):
    sql: str
    joins: list[KnownJoin]
    """In the query's order."""
    warnings: list[str]
    """Where rows multiply or drop out, and the remedy. Read them before you add an aggregate."""
    other_routes: list[OtherRoute]
    """Other ways to connect the tables, which mean something else."""


class SuggestedJoin(KnownJoin):
    reasons: list[str]


class Refusal(_Model):
    join: str
    reason: str


class Explanation(Answer):
    left: str
    right: str
    suggested: list[SuggestedJoin]
    not_suggested: list[Refusal]
    """Joins that a person rejected, and then those that came closest in the scan."""
    remarks: list[str]
    connected_through: list[str]
    """If they have no join of their own, the tables of the best chain between them."""


class Problem(_Model):
    kind: Kind
    severity: Severity
    """`error`: the result will be wrong. `warning`: it may be, or it could not be checked. `note`: worth knowing."""
    tables: list[str]
    message: str


class CheckedJoin(_Model):
    written: str
    """The tables and columns that the SQL compares."""
    status: Literal["known", "implied", "faulty", "unknown"]
    """`implied`: both sides are the same key, or refer to it. `unknown`: nothing bears it out."""
    known: KnownJoin | None
    """The join that this is, or that it should be."""


class SqlCheck(Answer):
    verdict: Literal["sound", "doubtful", "unsound", "no_joins"]
    """`unsound` with any error, and `doubtful` with any warning. It is about the joins only."""
    problems: list[Problem]
    joins: list[CheckedJoin]
