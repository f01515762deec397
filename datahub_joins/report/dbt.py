"""References as dbt sources with `relationships` tests, which need no dbt package."""

import re
from collections.abc import Sequence

import yaml

from datahub_joins.graph.join_graph import Findings, shareable_relation
from datahub_joins.profile.canonical import canonical_sql, text_sql
from datahub_joins.records.joins import Join
from datahub_joins.records.profiles import ColumnProfile, TableProfile
from datahub_joins.sql.aliases import plain_names
from datahub_joins.sql.quoting import quote_name

_SOURCE = "lake"
_DUMPER = yaml.CSafeDumper if yaml.__with_libyaml__ else yaml.SafeDumper


def dbt_sources(findings: Findings) -> str:
    """A shared key promises no parent row, and a crosswalk knows no new key, so neither gives a test."""
    references = [j for j in findings.joins if j.relation == "reference" and j.matching != "fuzzy"]
    # Named among all tables, so that a narrower export gives the same names.
    names = plain_names(findings.tables)
    tables = {t.name: _table(t, names[t.name]) for t in Findings(findings.tables, references).joined_tables()}
    for join in references:
        tables[join.left.table].setdefault("data_tests", []).append(_test(findings, join, names))
    document = {"version": 2, "sources": [{"name": _SOURCE, "tables": list(tables.values())}]}
    heading = f"# Tests of references: {len(references):,}."
    if left_out := len(findings.joins) - len(references):
        heading += f" Shared keys and fuzzy joins, which have no test: {left_out:,}."
    text = yaml.dump(document, Dumper=_DUMPER, sort_keys=False, allow_unicode=True, width=1 << 20)
    return f"{heading}\n{text}"


def _table(table: TableProfile, name: str) -> dict:
    # Only dbt-duckdb reads this, and it passes it through str.format.
    location = shareable_relation(table).replace("{", "{{").replace("}", "}}")
    return {"name": name, "config": {"meta": {"external_location": _no_jinja(location)}}}


def _test(findings: Findings, join: Join, names: dict[str, str]) -> dict:
    left, right = findings.ends(join)
    child, parent = list(map(left.column, join.left.columns)), list(map(right.column, join.right.columns))
    # A plain join skips the child's words for null, but this test would count them as orphans.
    canonical = join.matching != "exact" or any(column.spelling.null_words for column in child)
    as_is = len(child) == 1 and not canonical and child[0].column.type == parent[0].column.type
    child_key, parent_key = (
        quote_name(key[0].name) if as_is else _key_text(key, canonical) for key in (child, parent)
    )
    test: dict = {
        "name": f"{names[left.name][:20]}_to_{names[right.name][:20]}_{join.id[:12]}",
        "arguments": {
            "column_name": child_key,  # The one argument that dbt does not render.
            "to": f"source('{_SOURCE}', '{names[right.name]}')",
            "field": _no_jinja(parent_key),
        },
    }
    if not join.measured:
        test["config"] = {"severity": "warn"}
    elif orphans := join.evidence.left_rows - join.evidence.left_matched:
        test["config"] = {"warn_if": f">{orphans}", "error_if": f">{orphans}"}
    return {"relationships": test}


def _key_text(columns: Sequence[ColumnProfile], canonical: bool) -> str:
    """One text for a whole key, NULL if any cell is. The lengths keep (1, 23) apart from (12, 3)."""
    *first, last = ((canonical_sql if canonical else text_sql)(quote_name(c.name), c) for c in columns)
    return " || ".join([*(f"CAST(length({cell}) AS VARCHAR) || ':' || {cell}" for cell in first), last])


def _no_jinja(text: str) -> str:
    return re.sub(r"\{(?=[{%#])", "{{ '{' }}", text)
