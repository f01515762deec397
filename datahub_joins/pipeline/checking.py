"""Hold each accepted or declared join to the level at which it was accepted. No scan ever moves that level."""

from collections.abc import Callable, Collection, Iterable, Mapping

from msgspec.structs import replace

from datahub_joins.measure.again import Obstacle, Remeasurer
from datahub_joins.records.levels import Baseline, Check, Flaw, Level, flaws_of
from datahub_joins.records.renaming import renamed
from datahub_joins.records.specs import JoinSpec
from datahub_joins.wording.level_words import flaw_in_words

WriteSql = Callable[[JoinSpec, Flaw], str]


def following(baseline: Baseline, found: Baseline | None) -> Baseline:
    """A scan keeps a fuzzy join's crosswalk up to date, and may move it. The level then holds for the new one."""
    if found and found.spec.via and baseline.spec.via:
        return replace(baseline.facing(found.spec), spec=found.spec)
    return baseline


def known_levels(baselines: Iterable[Baseline], found: Mapping[str, Baseline]) -> dict[str, Level]:
    """By id, the figures of the joins that a run has found as they were accepted, and so need no measuring."""
    levels = {}
    for baseline in baselines:
        if baseline.id in found:
            now = found[baseline.id].facing(baseline.spec)
            if now.spec == baseline.spec:
                levels[baseline.id] = now.level
    return levels


def check_joins(
    tables: Remeasurer,
    baselines: Collection[Baseline],
    known: Mapping[str, Level],
    write_sql: WriteSql | None = None,
    *,
    names: Mapping[str, str] | None = None,
    tolerance: float = 0,
) -> list[Check]:
    """`known` has the levels that need no measuring, by id. `names` has each table's name for people."""
    measured = tables.as_written([baseline.spec for baseline in baselines if baseline.id not in known])

    def check(baseline: Baseline) -> Check:
        spec, before = baseline.spec, baseline.level
        result = known.get(baseline.id) or measured[spec]
        if isinstance(result, Obstacle):
            return replace(blocked(spec, result), origin=baseline.origin, accepted=before)
        now = result.level if isinstance(result, Baseline) else result
        flaws = flaws_of(before, now, spec, tolerance)
        shown = renamed(spec, names) if names else spec
        return Check(
            *(spec.id, spec.left.key, spec.right.key, baseline.origin),
            *("broken" if flaws else "holds", flaws, before, now),
            message=" ".join(flaw_in_words(flaw, shown, before, now) for flaw in flaws),
            sql="\n\n".join(write_sql(spec, flaw) for flaw in flaws) if write_sql else "",
        )

    return list(map(check, baselines))


def blocked(spec: JoinSpec, obstacle: Obstacle) -> Check:
    keys = spec.id, spec.left.key, spec.right.key
    if obstacle.is_gone:
        return Check(*keys, "accepted", "broken", ("gone",), None, None, obstacle.cause)
    return Check(*keys, "accepted", "unchecked", (), None, None, obstacle.cause)


def is_released(check: Check, is_declared: bool) -> bool:
    """Whether a declared join needs no more checks.

    A break often takes the declaration with it, as when a table is dropped. So a join is let go only if it holds.
    """
    return check.origin == "declared" and not is_declared and check.status == "holds"


def settled(baseline: Baseline, check: Check) -> Baseline:
    """An estimated level gives way to the first measured one that bears it out.

    One without a match, as of a key declared on an empty table, could never fail. It gives way to the first with any.
    """
    level, now = baseline.level, check.now
    if now and now.left_matched and (not level.left_matched or (now.measured and not level.measured)):
        return replace(baseline, level=now) if check.status == "holds" else baseline
    return baseline
