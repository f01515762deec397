"""References as dbt's `relationships` tests, which need no dbt package."""

import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from datahub_joins.graph.join_graph import Findings
from datahub_joins.records.joins import Join
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import STEPS, KeyExpression
from datahub_joins.report.yaml_text import yaml_text
from datahub_joins.sql.aliases import plain_names
from datahub_joins.sql.engine_traits import DUCKDB, Engine, NoSql
from datahub_joins.sql.engines import engine_for
from datahub_joins.sql.equality import compared
from datahub_joins.sql.expressions import Cell, text_of
from datahub_joins.sql.line_breaks import comment
from datahub_joins.sql.query_tables import QueryTable, engine_table
from datahub_joins.sql.sides import Side
from datahub_joins.usage.dbt_projects import Project
from datahub_joins.wording import title_of

_SOURCE = "lake"
_POSTGRES = "postgres"
_ONE_VALUE = "A `relationships` test looks up one value of each row, so it takes no list and no period."
_NO_PROJECT = Project({}, frozenset())


def dbt_tests(
    findings: Findings, project: Project = _NO_PROJECT, warn: Callable[[str], None] | None = None
) -> str:
    """A shared key promises no parent row, and a crosswalk knows no new key, so neither gives a test."""
    references = [j for j in findings.joins if j.relation == "reference" and j.matching != "fuzzy"]
    tests: dict[str, list[dict]] = {}
    untestable = {join.id for join in references if _has_list_or_period(join)}
    heading = f"# Tests of references: {len(references) - len(untestable):,}."
    if left_out := len(findings.joins) - len(references):
        heading += f" Shared keys and fuzzy joins, which have no test: {left_out:,}."
    heading += "\n"
    for join in references:
        if join.id in untestable:
            heading += comment(f"No test of {title_of(join.spec)}. {_ONE_VALUE}", "#")
            continue
        if project.tests(join.spec):
            heading += comment(f"The project already tests {title_of(join.spec)}.", "#")
            continue
        keys = {}
        for dialect in [findings.dialect] if findings.dialect else [DUCKDB, _POSTGRES]:
            engine = engine_for(dialect)
            try:
                keys[dialect] = _keys(findings, project, join, engine)
            except NoSql as reason:
                heading += comment(f"No {engine.title} test of {title_of(join.spec)}. {reason}", "#")
        for test in _tests(findings, project, join, keys):
            tests.setdefault(join.left.table, []).append(test)
            tests.setdefault(join.right.table, [])

    document, to_paste = _placed(findings, project, tests)
    if warn and not project.resources:
        warn("No model, seed or source of the dbt project has the name of a scanned table.")
    if warn and to_paste:
        warn(
            f"dbt allows one entry for each model or source, and the project has one for {len(to_paste):,} of the "
            "tested tables. Their tests are comments at the end of the export, to be moved to those entries."
        )
    return heading + yaml_text(document) + "".join(to_paste)


def _has_list_or_period(join: Join) -> bool:
    return any(side.is_list or side.period for side in (join.spec.left, join.spec.right))


def _placed(findings: Findings, project: Project, tests: dict[str, list[dict]]) -> tuple[dict, list[str]]:
    """The document, and as comments the tests of the tables that another file of the project describes."""
    sources: dict[str, dict] = {}
    sections: dict[str, list[dict]] = defaultdict(list)
    to_paste = []
    for name, own in sorted(tests.items()):
        if not (resource := project.resources.get(name)):
            source = _source(findings.tables[name])
            listed = sources.setdefault(source["name"], source | {"tables": []})["tables"]
            listed.append(_table(findings, name) | ({"data_tests": own} if own else {}))
        elif own and resource.described_in:
            lines = yaml_text({"data_tests": own}).splitlines()
            place = comment(f"For the {resource.kind} {resource.name} in {resource.described_in}:", "#")
            to_paste.append(f"\n{place}" + "".join(f"#   {line}\n" for line in lines))
        elif own:
            sections[f"{resource.kind}s"].append({"name": resource.name, "data_tests": own})
    if not (sources or project.resources):
        sources[_SOURCE] = {"name": _SOURCE, "tables": []}
    return {"version": 2, **({"sources": list(sources.values())} if sources else {}), **sections}, to_paste


def _source(table: TableProfile) -> dict:
    """One source holds all files, and one each schema of a database."""
    where = table.table.database
    if not where or len(where.name) < 2:
        return {"name": _SOURCE}
    places = dict(zip(("schema", "database"), map(_no_jinja, where.name[-2::-1]), strict=False))
    label = "_".join((_SOURCE, *where.name[:-1]))
    name = plain_names([label])[label]
    if name != label:  # Two schemas, such as `Sales` and `sales`, could get the same plain name.
        name += f"_{zlib.crc32(label.encode()):08x}"
    return {"name": name, **places, "quoting": dict.fromkeys((*places, "identifier"), True)}


def _table(findings: Findings, name: str) -> dict:
    table: dict = {"name": findings.names[name]}
    if where := findings.tables[name].table.database:
        table["identifier"] = _no_jinja(where.name[-1])
    if where and where.dialect == DUCKDB:
        return table  # The file is often dbt's own database, which DuckDB refuses to open a second time.
    if relation := findings.query_table(name, findings.dialect).relation:
        # Only dbt-duckdb reads this, and it passes it through str.format.
        location = relation.replace("{", "{{").replace("}", "}}")
        table["config"] = {"meta": {"external_location": _no_jinja(location)}}
    return table


def _tests(
    findings: Findings, project: Project, join: Join, keys: dict[str, tuple[str, str]]
) -> Iterator[dict]:
    """One test, or one for each adapter if their SQL differs: dbt renders no Jinja in `column_name`."""
    child, parent = (findings.names[key.table] for key in (join.left, join.right))
    name = f"{child[:20]}_to_{parent[:20]}_{join.id[:12]}"
    if resource := project.resources.get(join.right.table):
        target = resource.reference
    else:
        target = f"source('{_source(findings.tables[join.right.table])['name']}', '{parent}')"
    config = {}
    if not join.measured:
        config = {"severity": "warn"}
    elif orphans := join.evidence.left_rows - join.evidence.left_matched:
        config = {"warn_if": f">{orphans}", "error_if": f">{orphans}"}
    if not findings.dialect and keys.get(DUCKDB) == keys.get(_POSTGRES):
        keys = {"": keys[DUCKDB]} if keys else {}
    for dialect, (child_key, parent_key) in keys.items():
        own, suffix = dict(config), ""
        if dialect and not findings.dialect:
            is_postgres = dialect == _POSTGRES
            own["enabled"] = f"{{{{ target.type {'==' if is_postgres else '!='} '{_POSTGRES}' }}}}"
            suffix = "_pg" * is_postgres
        arguments = {"column_name": child_key, "to": target, "field": _no_jinja(parent_key)}
        yield {
            "relationships": {"name": name + suffix, "arguments": arguments}
            | ({"config": own} if own else {})
        }


def _query_table(findings: Findings, project: Project, name: str, engine: Engine) -> QueryTable:
    """A project reads a file in its own way, and may give types to what we read as text."""
    if name in project.resources and not findings.tables[name].table.database:
        return engine_table(findings.tables[name], (findings.names[name],))
    return findings.query_table(name, engine.dialect)


def _keys(findings: Findings, project: Project, join: Join, engine: Engine) -> tuple[str, str]:
    """One expression for each side's whole key, which is NULL for a row that takes no part."""
    tables = [_query_table(findings, project, key.table, engine) for key in (join.left, join.right)]
    if reason := tables[0].no_sql_reason or tables[1].no_sql_reason:
        raise NoSql(reason)
    sides = join.spec.left, join.spec.right
    child_side, parent_side = (Side(engine, *each) for each in zip(sides, tables, strict=True))
    child, parent = child_side.values, parent_side.values
    if len(child) == 1:
        keys = compared(engine, child[0], parent[0])
    else:
        keys = _concatenated(engine, child), _concatenated(engine, parent)
    tested = Side(engine, _without_null_words(join.spec.left, tables[0].profile), tables[0])
    kept = tested.filters, parent_side.filters
    child_key, parent_key = (
        f"CASE WHEN {' AND '.join(tests)} THEN {key} END" if tests else key
        for key, tests in zip(keys, kept, strict=True)
    )
    return child_key, parent_key


def _without_null_words(side: KeyExpression, table: TableProfile) -> KeyExpression:
    """A join can ignore the child's words for null, since they find no partner. A test would call them orphans."""
    operands = []
    for operand in side.operands:
        spelling = table.values_of(operand).spelling
        before_lower = tuple(step for step in spelling.steps if STEPS.index(step) < STEPS.index("lower"))
        operands.append(replace(operand, steps=before_lower) if spelling.null_words else operand)
    return replace(side, operands=tuple(operands))


def _concatenated(engine: Engine, cells: Sequence[Cell]) -> str:
    """One text, which is NULL if any cell is. The lengths keep (1, 23) apart from (12, 3)."""
    *first, last = (text_of(engine, cell) for cell in cells)
    parts = [part for text in first for part in (engine.cast(f"length({text})"), "':'", text)]
    return engine.concat([*parts, last])


def _no_jinja(text: str) -> str:
    return re.sub(r"\{(?=[{%#])", "{{ '{' }}", text)
