"""Joins in the formats of other tools."""

import re
from collections.abc import Callable
from functools import partial
from typing import Literal

from datahub_joins.graph.join_graph import Findings
from datahub_joins.records.joins import Join
from datahub_joins.records.specs import Key
from datahub_joins.report.dbt import dbt_tests
from datahub_joins.report.ossie import ossie_model
from datahub_joins.sql.statements import terminated
from datahub_joins.wording import in_words, pairs_of, title_of

Format = Literal["dbt", "dbml", "mermaid", "ossie", "ossie-flat", "sql"]

_DBML_ARROWS = {"one-to-one": "-", "many-to-one": ">", "one-to-many": "<", "many-to-many": "<>"}
_DBML_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})
# All that Mermaid's grammar, or the Markdown and HTML that it allows in a label, could take for markup.
_MERMAID_MARKUP = re.compile(
    r"[^\w /.,()=-]|(?<![^\W_])_|_(?![^\W_])|^[ -]|(?<=\d)[.)](?= )|(?<=direction) ", re.I
)


def _sql(findings: Findings) -> str:
    return "\n".join(
        f"{_line(title_of(join.spec), '--')}{_facts(join, '--')}{terminated(findings.sql(join))}\n"
        for join in findings.joins
    )


def _facts(join: Join, mark: str) -> str:
    return _line(" · ".join(in_words(join).facts), mark)


def _line(text: str, mark: str) -> str:
    """A comment, which a line break in a name would end."""
    return f"{mark} {' '.join(text.split())}\n"


def _dbml(findings: Findings) -> str:
    blocks = []
    for table in findings.joined_tables():
        columns = [
            f"  {_dbml_name(c.name)} {c.kind}{' [unique]' if (c.name,) in table.keys else ''}\n"
            for c in table.columns
        ]
        blocks.append(f"Table {_dbml_name(table.name)} {{\n{''.join(columns)}}}\n")
    blocks += [_facts(join, "//") + _dbml_ref(join) for join in findings.joins]
    return "\n".join(blocks)


def _dbml_ref(join: Join) -> str:
    """A `Ref` says that columns are equal, and tools make a foreign key of it."""
    if join.spec.is_derived or join.spec.via:
        cause = "the keys are only similar" if join.spec.via else "the key needs a step"
        return _line(f"No Ref, since {cause}: {title_of(join.spec)}", "//")
    return f"Ref: {_dbml_key(join.left)} {_DBML_ARROWS[join.cardinality]} {_dbml_key(join.right)}\n"


def _dbml_name(name: str) -> str:
    return f'"{name.translate(_DBML_ESCAPES)}"'


def _dbml_key(key: Key) -> str:
    columns = ", ".join(map(_dbml_name, key.columns))
    return f"{_dbml_name(key.table)}.{columns if len(key.columns) == 1 else f'({columns})'}"


def _mermaid(findings: Findings) -> str:
    nodes = {table.name: f"t{number}" for number, table in enumerate(findings.joined_tables(), 1)}
    lines = [f'{node}["{_mermaid_text(name)}"]' for name, node in nodes.items()]
    for join in findings.joins:
        columns = ", ".join(a if a == b else f"{a} = {b}" for a, b in pairs_of(join.spec))
        label = f'"{_mermaid_text(columns)} ({in_words(join).brief})"'
        lines.append(f"{nodes[join.left.table]} {_crows_feet(join)} {nodes[join.right.table]} : {label}")
    return "erDiagram\n" + "".join(f"  {line}\n" for line in lines)


def _mermaid_text(text: str) -> str:
    return _MERMAID_MARKUP.sub(lambda mark: f"#{ord(mark[0])};", text)


def _crows_feet(join: Join) -> str:
    left, right = join.cardinality.split("-to-")
    line = "--" if join.relation == "reference" else ".."
    return ("}o" if left == "many" else "|o") + line + ("o{" if right == "many" else "o|")


WRITERS: dict[Format, Callable[[Findings], str]] = {
    "dbt": dbt_tests,
    "dbml": _dbml,
    "mermaid": _mermaid,
    "ossie": ossie_model,
    "ossie-flat": partial(ossie_model, flat=True),
    "sql": _sql,
}
