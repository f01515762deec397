"""From a script to its joins, their problems, and one word for all of them."""

from typing import get_args

from datahub_joins.agents.answers import CheckedJoin, KnownJoin, Problem, Severity, SqlCheck
from datahub_joins.agents.snapshot import Snapshot
from datahub_joins.agents.soundness.equalities import Equalities
from datahub_joins.agents.soundness.recognition import Recogniser
from datahub_joins.agents.soundness.repetition import Repetition
from datahub_joins.discover.known.keys import shape_of
from datahub_joins.errors import JoinsError
from datahub_joins.records.joins import Join
from datahub_joins.sql.engines import engine_for
from datahub_joins.usage.knowledge import Query
from datahub_joins.usage.outlines import Outline, outline_of
from datahub_joins.usage.scopes import Relation
from datahub_joins.usage.scripts import referenced, split, without_jinja

_LONGEST_SCRIPT = 200_000
_ERRORS = ("missing_key_part", "missing_step", "missing_condition", "rejected_join")


def check_script(snapshot: Snapshot, script: str, dialect: str | None) -> SqlCheck:
    if len(script) > _LONGEST_SCRIPT:
        raise JoinsError(
            f"The SQL has more than {_LONGEST_SCRIPT:,} characters. Check one statement at a time."
        )
    if not (statements := split(without_jinja(script) if referenced(script) else script)):
        raise JoinsError("The SQL holds no statement.")

    def own_outline(join: Join) -> Outline:
        return _outline(snapshot, snapshot.sql(join, dialect), dialect, [])

    problems, joins, has_joins = [], [], False
    for statement in statements:
        unknown: list[str] = []
        outline = _outline(snapshot, statement, dialect, unknown)
        equalities = Equalities(outline)
        found = Recogniser(snapshot, outline, equalities, own_outline).joins()
        for each in found:
            known = each.join and KnownJoin.of(snapshot, each.join, None, dialect)
            joins.append(CheckedJoin(written=each.written, status=each.status, known=known))
            problems += [
                Problem(
                    kind=kind,
                    severity="error" if kind in _ERRORS else "warning",
                    tables=each.tables,
                    message=text,
                )
                for kind, text in each.faults
            ]
        problems += Repetition(snapshot, outline, equalities, found).problems()
        if found or any(len(each.parts) > 1 for each in outline.combinations) or (unknown and outline.links):
            has_joins = True
            problems += [
                Problem(
                    kind="unknown_table",
                    severity="warning",
                    tables=[],
                    message=f"{text} Its joins are not checked.",
                )
                for text in unknown
            ]
    problems = sorted(_distinct(problems), key=lambda problem: get_args(Severity).index(problem.severity))
    worst = problems[0].severity if problems else "note"
    verdict = {"error": "unsound", "warning": "doubtful", "note": "sound" if has_joins else "no_joins"}[worst]
    return SqlCheck.model_validate({"verdict": verdict, "problems": problems, "joins": _distinct(joins)})


def _distinct(models: list) -> list:
    """A CTE that is used twice has its joins twice."""
    return list({model.model_dump_json(): model for model in models}.values())


def _outline(snapshot: Snapshot, statement: str, dialect: str | None, unknown: list[str]) -> Outline:
    """Adds to `unknown` a sentence for each name that is no scanned table's."""

    def find_table(parts: tuple[str, ...]) -> Relation:
        try:
            shape = shape_of(snapshot.tables[snapshot.table_in_sql(parts, ".".join(parts))])
        except JoinsError as error:
            unknown.append(str(error))
            return Relation.of(None)
        # A filter on any column may settle a key. Its literal is only compared, and goes into no answer.
        return Relation.of(shape._replace(labelling=frozenset(shape.columns)))

    return outline_of(Query(statement, engine_for(dialect).grammar if dialect else ""), find_table)
