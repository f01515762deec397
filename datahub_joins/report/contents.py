"""What the report's scripts show: tables, groups and joins, with every figure already in words."""

import shlex
from pathlib import Path

from datahub_joins.graph.join_graph import Findings, sureness
from datahub_joins.records.joins import Join
from datahub_joins.records.profiles import TableProfile
from datahub_joins.report.groups import groups_of
from datahub_joins.wording import JoinWords, confidence_in_words, count_of, pairs_of


def contents_of(findings: Findings, store: str | Path) -> dict:
    return {
        "tables": [_table(table) for table in findings.tables.values()],
        "groups": groups_of(findings.joins),
        "joins": [_join(findings, join) for join in findings.joins],
        "store": shlex.quote(str(Path(store).expanduser().absolute())),
    }


def _table(table: TableProfile) -> dict:
    rows = "sample of " * (table.share_read < 1) + count_of(table.rows, "row")
    return {"name": table.name, "rows": rows, "columns": [column.name for column in table.columns]}


def _join(findings: Findings, join: Join) -> dict:
    words, seen = JoinWords(join, join.spec), join.evidence
    confidence = f"confidence {confidence_in_words(join.confidence)}" * (join.origin == "inferred")
    return {
        "id": join.id,
        "kind": "fuzzy" if join.matching == "fuzzy" else join.relation,
        "sureness": float(confidence_in_words(sureness(join))),  # The filter compares what is displayed.
        "doubtful": words.standing == "doubtful",
        "label": words.brief,
        "keys": [left for left, _ in pairs_of(join.spec)],
        "sides": [_side(join, from_right=False), _side(join, from_right=True)],
        "confidence": confidence,
        "cautions": words.cautions,
        "reasons": seen.reasons,
        "figures": words.figures,
        "sql": findings.sql(join, outer=bool(seen.left_keyless)),
    }


def _side(join: Join, *, from_right: bool) -> dict:
    """The join as one of its tables sees it, and what becomes of that table's rows."""
    words, seen = JoinWords(join, join.spec, from_right), join.evidence
    if from_right:
        key = join.right
        unused = seen.right_rows - seen.right_matched
        rows = {"matched": seen.right_matched, "unused": unused, "keyless": seen.right_keyless}
    else:
        key = join.left
        rows = {
            "matched": seen.left_matched - (seen.left_guessed or 0),
            "guessed": seen.left_guessed,
            "orphaned" if join.relation == "reference" else "unused": seen.left_rows - seen.left_matched,
            "keyless": seen.left_keyless,
        }
    headline, *facts = words.facts
    return {
        "table": key.table,
        "columns": key.columns,
        "many": words.cardinality.startswith("many"),
        "verb": words.verb,
        "pairs": words.pairs,
        "headline": headline,
        "facts": facts,
        "rows": {fate: count for fate, count in rows.items() if count},
    }
