"""The joins as a semantic model of Apache Ossie, formerly Open Semantic Interchange.

A relationship there is a foreign key: equal columns, and one parent row at most. Any other join is only described,
in its table's instructions for agents.
"""

import re
from collections import defaultdict

from datahub_joins.errors import JoinsError
from datahub_joins.graph.join_graph import Findings
from datahub_joins.records.joins import Join
from datahub_joins.records.profiles import ColumnProfile
from datahub_joins.records.specs import Key
from datahub_joins.report.yaml_text import yaml_text
from datahub_joins.sql.engine_traits import DUCKDB, Engine
from datahub_joins.sql.engines import engine_for
from datahub_joins.sql.query_tables import QueryTable, native_table
from datahub_joins.sql.steps import comparable
from datahub_joins.wording import in_words, title_of

_VERSION = "0.2.0.dev0"
_OWN_DIALECTS = ("snowflake", "databricks", "bigquery")
"""Ossie has a name for these. Expressions for any other engine are in ANSI SQL."""
_DATA_TYPES = {
    "VARCHAR": "String",
    "U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?": "Integer",
    r"DECIMAL.*\)": "Decimal",
    "FLOAT|DOUBLE": "Float",
    "BOOLEAN": "Boolean",
    "DATE": "Date",
    "TIME": "Time",
    "TIMESTAMP(_[MN]?S)?": "DateTime",
    "TIMESTAMP(TZ| WITH TIME ZONE)": "DateTimeTz",
}


def ossie_model(findings: Findings, *, flat: bool = False) -> str:
    """Drafts of one version differ: since September 2026 the model is `flat` at the root, and before it in a list."""
    if not findings.joins:
        raise JoinsError("An Ossie model needs a dataset, and there is no join to export.")
    tables = {profile.name: _Dataset(findings, profile.name) for profile in findings.joined_tables()}
    relationships, described = [], defaultdict(list)
    for join in findings.joins:
        child, parent = tables[join.left.table], tables[join.right.table]
        facts = " · ".join(in_words(join).facts)
        if obstacle := _obstacle(join, child, parent):
            described[child].append(
                f"{title_of(join.spec)} is a join with {parent.name}, but no relationship, because {obstacle}. "
                f"{facts}. Its query:\n{findings.sql(join)}"
            )
            continue
        parent.keys.append(parent.identifiers(join.right))
        relationships.append(
            {
                "name": f"{child.name[:50]}_to_{parent.name[:50]}_{join.id[:8]}",
                "from": child.name,
                "to": parent.name,
                "from_columns": child.identifiers(join.left),
                "to_columns": parent.identifiers(join.right),
                "ai_context": facts,
            }
        )
    model = {
        "name": "lake",
        "datasets": [table.entry(described[table]) for table in tables.values()],
        "relationships": relationships,
    }
    heading = (
        f"# Relationships: {len(relationships):,}. Joins that are no plain foreign key, and are described in "
        f"their dataset's ai_context: {len(findings.joins) - len(relationships):,}.\n"
    )
    return heading + yaml_text({"version": _VERSION} | (model if flat else {"semantic_model": [model]}))


class _Dataset:
    def __init__(self, findings: Findings, table: str) -> None:
        self.name, self.profile = findings.names[table], findings.tables[table]
        self.keys: list[list[str]] = []
        """Those that relationships lead to. A column that merely happens to be unique is not among them."""
        where = self.profile.table.database
        self._engine: Engine = engine_for(findings.dialect or (where.dialect if where else DUCKDB))
        self._table: QueryTable = findings.query_table(table, self._engine.dialect)
        if where and where.dialect == self._engine.dialect:
            self._table = native_table(self.profile)

    def is_field_of_struct(self, column: ColumnProfile) -> bool:
        return self._table.nested and len(column.column.path) > 1

    def identifiers(self, key: Key) -> list[str]:
        return [self._identifier(self.profile.column(name)) for name in key.columns]

    def _identifier(self, column: ColumnProfile) -> str:
        """Ossie's own identifiers are ANSI SQL's, whatever the engine."""
        return engine_for(DUCKDB).name(self._stored_name(column))

    def _stored_name(self, column: ColumnProfile) -> str:
        return column.column.path[0] if self._table.is_native else column.name

    def entry(self, other_joins: list[str]) -> dict:
        relation = self._table.relation and f"SELECT * FROM {self._table.relation}"
        keys = sorted({tuple(sorted(key)): key for key in self.keys}.values())
        entry = {
            "name": self.name,
            "source": self._table.name_sql(self._engine) or relation or self.profile.table.uri,
            "description": f"The table {self.profile.name}.",
            "unique_keys": [list(key) for key in keys],
            "ai_context": other_joins and {"instructions": "\n\n".join(other_joins)},
            "fields": [self._field(c) for c in self.profile.columns if not self.is_field_of_struct(c)],
        }
        return {name: value for name, value in entry.items() if value}

    def _field(self, column: ColumnProfile) -> dict:
        engine, name = self._engine, self._identifier(column)
        expression = {"dialect": "ANSI_SQL", "expression": name}
        if engine.dialect in _OWN_DIALECTS:
            quote = engine.stated_name if self._table.is_native else engine.name
            expression = {"dialect": engine.dialect.upper(), "expression": quote(self._stored_name(column))}
        field = {"name": name, "expression": {"dialects": [expression]}}
        known = column.name not in self._table.retyped and not column.column.quirk
        types = (ours for pattern, ours in _DATA_TYPES.items() if re.fullmatch(pattern, column.column.type))
        return field | ({"datatype": kind} if known and (kind := next(types, None)) else {})


def _obstacle(join: Join, child: _Dataset, parent: _Dataset) -> str:
    """Why `=` on the bare columns is not this join, or why it is no foreign key. Empty if it is both."""
    if join.matching == "fuzzy":
        return "its keys are only similar, and are paired by a crosswalk"
    if join.spec.is_derived:
        return "its key needs a step or a condition"
    if join.relation != "reference":
        return "it is a shared key, and neither table refers to the other"
    if not join.cardinality.endswith("one"):
        return "a row can meet several rows"
    for ours, theirs in zip(join.spec.left.operands, join.spec.right.operands, strict=True):
        a, b = child.profile.column(ours.column), parent.profile.column(theirs.column)
        if child.is_field_of_struct(a) or parent.is_field_of_struct(b):
            return "its key is inside a struct"
        # A child's word for null finds no partner, unless the parent has it too.
        if theirs.steps or any(not step.startswith("null-words") for step in ours.steps):
            return "its keys must be cleaned before they are compared"
        if not comparable(a.column.type, b.column.type):
            return "its columns have different types"
    return ""
