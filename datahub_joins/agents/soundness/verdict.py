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
_SEVERITIES: dict[str, Severity] = {"lost_rows": "note", **dict.fromkeys(_ERRORS, "error")}
"""A join's other faults are warnings."""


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
        naming: list[Problem] = []
        outline = _outline(snapshot, statement, dialect, naming)
        equalities = Equalities(outline)
        found = Recogniser(snapshot, outline, equalities, own_outline).joins()
        for each in found:
            known = KnownJoin.of(snapshot, each.join, False, dialect) if each.join else None
            joins.append(CheckedJoin(written=each.written, status=each.status, known=known))
            problems += [
                Problem(
                    kind=kind,
                    severity=_SEVERITIES.get(kind, "warning"),
                    tables=each.tables,
                    message=text,
                )
                for kind, text in each.faults
            ]
        problems += Repetition(snapshot, outline, equalities, found).problems()
        if found or any(len(each.parts) > 1 for each in outline.combinations) or (naming and outline.links):
            has_joins = True
            problems += naming
    problems = sorted(_distinct(problems), key=lambda problem: get_args(Severity).index(problem.severity))
    worst = problems[0].severity if problems else "note"
    verdict = {"error": "unsound", "warning": "doubtful", "note": "sound" if has_joins else "no_joins"}[worst]
    return SqlCheck.model_validate({"verdict": verdict, "problems": problems, "joins": _distinct(joins)})


def _distinct(models: list) -> list:
    """A CTE that is used twice has its joins twice."""
    return list({model.model_dump_json(): model for model in models}.values())


def _outline(snapshot: Snapshot, statement: str, dialect: str | None, naming: list[Problem]) -> Outline:
    """Adds to `naming` a problem for each name that is not plainly a scanned table's."""

    def find_table(parts: tuple[str, ...]) -> Relation:
        label = ".".join(parts)
        try:
            name, is_guess = snapshot.tables.in_sql(parts, label)
        except JoinsError as error:
            text = f"{error} Its joins are not checked."
            naming.append(Problem(kind="unknown_table", severity="warning", tables=[], message=text))
            return Relation.of(None)
        if is_guess:
            text = f"{label} was taken for {name}. If that is another table, its joins are not checked."
            naming.append(Problem(kind="unknown_table", severity="note", tables=[name], message=text))
        shape = shape_of(snapshot.tables.profiles[name])
        # A filter on any column may settle a key. Its literal is only compared, and goes into no answer.
        return Relation.of(shape._replace(labelling=frozenset(shape.columns)))

    return outline_of(Query(statement, engine_for(dialect).grammar if dialect else ""), find_table)
