"""Decisions as a YAML file to keep in git. It has no dates and a fixed order, so a diff shows only what changed."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import yaml
from msgspec import Meta, Struct
from msgspec.structs import replace

from datahub_joins.errors import JoinsError
from datahub_joins.pipeline.typed_joins import BadJoin, typed_join, typed_steps
from datahub_joins.pipeline.verdicts import Verdict
from datahub_joins.records.joins import Decision
from datahub_joins.records.levels import Baseline, Level
from datahub_joins.records.specs import JoinSpec, Key, KeyExpression, KeySteps
from datahub_joins.store.join_patterns import JoinPattern, PatternDecision, in_force

_Columns = Annotated[tuple[str, ...], Meta(min_length=1)]
_Count = Annotated[int, Meta(ge=0)]


class _Counts(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """A `Level` without the rates that follow from its counts, since to edit those would change nothing."""

    left_rows: _Count
    left_matched: _Count
    right_rows: _Count
    right_matched: _Count
    joined_rows: _Count
    left_keyless: _Count | None = None
    shared_keys: _Count | None = None
    left_guessed: _Count | None = None
    measured: bool = True

    def __post_init__(self) -> None:
        if self.left_matched > self.left_rows or self.right_matched > self.right_rows:
            raise ValueError("a level has more matched rows than rows")


class _Entry(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """A join, in the words of `JoinFinder.add`."""

    left: str
    left_on: _Columns
    right: str
    right_on: _Columns
    left_steps: tuple[str, ...] = ()
    right_steps: tuple[str, ...] = ()
    glue: str | None = None
    left_where: tuple[str, str | None] | None = None
    right_where: tuple[str, str | None] | None = None
    at: str | None = None
    valid_from: str | None = None
    valid_to: str | None = None
    end_included: bool = False
    level: _Counts | None = None
    """Of an accepted join, so that `check` on a new store does not take broken data for the norm."""
    spelling: tuple[KeySteps, KeySteps] | None = None
    """The steps under which that level was measured."""
    fuzzy: bool = False
    """Whether it was measured through a crosswalk."""

    @classmethod
    def of(cls, spec: JoinSpec) -> "_Entry":
        left, right = (spec.right, spec.left) if spec.left.period else (spec.left, spec.right)
        period = right.period
        return cls(
            *(left.table, left.compared.columns, right.table, right.compared.columns),
            *(typed_steps(left), typed_steps(right)),
            glue=left.glue or right.glue or None,
            left_where=(left.condition.column, left.condition.equals) if left.condition else None,
            right_where=(right.condition.column, right.condition.equals) if right.condition else None,
            at=left.moment.column if left.moment else None,
            valid_from=period.start.column if period else None,
            valid_to=period.end.column if period else None,
            end_included=bool(period and period.end_included),
        )

    def spec(self) -> JoinSpec:
        how = msgspec.structs.asdict(self)
        del how["level"], how["spelling"], how["fuzzy"]
        left, right = (Key(how.pop(side), how.pop(f"{side}_on")) for side in ("left", "right"))
        spec = typed_join(left, right, **how)
        if self.spelling and list(map(len, self.spelling)) != [len(left.columns), len(right.columns)]:
            raise BadJoin(f"The spelling of {left} and {right} needs a list for each of their columns.")
        return spec.with_steps(self.spelling) if self.spelling else spec

    def at_level(self, baseline: Baseline) -> "_Entry":
        spec, fuzzy = self.spec(), bool(baseline.spec.via)
        baseline = baseline.facing(spec)
        steps = _steps_of(baseline.spec.left, spec.left), _steps_of(baseline.spec.right, spec.right)
        level = msgspec.convert(baseline.level, _Counts, from_attributes=True)
        return replace(self, level=level, spelling=steps if any(map(any, steps)) else None, fuzzy=fuzzy)

    def accepted(self) -> "FiledDecision":
        level = msgspec.convert(self.level, Level, from_attributes=True) if self.level else None
        return FiledDecision(self.spec(), "accepted", level, self.fuzzy)


def _steps_of(measured: KeyExpression, typed: KeyExpression) -> KeySteps:
    """In the order in which the key was typed, which a scan need not keep."""
    steps = {(operand.column, operand.transforms): operand.steps for operand in measured.operands}
    return tuple(steps.get((operand.column, operand.transforms), ()) for operand in typed.operands)


class _File(Struct, omit_defaults=True, forbid_unknown_fields=True):
    accepted: list[_Entry] = []
    rejected: list[_Entry] = []
    rejected_patterns: list[JoinPattern] = []


class FiledDecision(NamedTuple):
    spec: JoinSpec
    verdict: Verdict
    level: Level | None = None
    fuzzy: bool = False


def decisions_text(
    decisions: Iterable[Decision],
    patterns: Iterable[PatternDecision],
    baselines: Mapping[str, Baseline],
    warn: Callable[[str], None],
) -> str:
    """Declared keys are left out, since their tables declare them."""
    file = _File(rejected_patterns=in_force(patterns))
    reviewed = (each for each in decisions if each.verdict != "declared")
    for decision in sorted(reviewed, key=lambda each: (each.left, each.right, each.id)):
        if not _is_kept_whole(entry := _Entry.of(decision.subject), decision):
            warn(f"The decision {decision.id} is left out: `review add` has no words for its join.")
        elif decision.verdict == "rejected":
            file.rejected.append(entry)
        else:
            file.accepted.append(
                entry.at_level(baselines[decision.id]) if decision.id in baselines else entry
            )
    return yaml.safe_dump(
        msgspec.to_builtins(file), sort_keys=False, default_flow_style=None, allow_unicode=True
    )


def _is_kept_whole(entry: _Entry, decision: Decision) -> bool:
    with suppress(BadJoin):
        return entry.spec().id == decision.id
    return False


def read_decisions(path: Path) -> tuple[list[FiledDecision], list[JoinPattern]]:
    try:
        with path.open("rb") as stream:
            headings = msgspec.convert(yaml.load(stream, _StrictLoader) or {}, dict)
        # A heading whose last entry has been moved away reads as null.
        file = msgspec.convert({name: entries or [] for name, entries in headings.items()}, _File)
        decisions = [entry.accepted() for entry in file.accepted]
        decisions += [FiledDecision(entry.spec(), "rejected") for entry in file.rejected]
    except (yaml.YAMLError, msgspec.ValidationError, JoinsError) as error:
        advice = " Put a name such as no or 2024 in quotes." if "Expected `str" in str(error) else ""
        raise JoinsError(f"{path} is no file of decisions: {str(error).rstrip('.')}.{advice}") from None
    return decisions, file.rejected_patterns


class _StrictLoader(yaml.SafeLoader):
    """A merge in git can repeat a heading, and YAML would then drop all that stands under the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        if len({str(key.value) for key, _ in node.value}) < len(node.value):
            raise yaml.MarkedYAMLError(problem="a key is given twice", problem_mark=node.start_mark)
        return super().construct_mapping(node, deep)
