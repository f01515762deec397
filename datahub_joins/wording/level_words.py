"""What to say of a join's figures at two times."""

from collections.abc import Sequence

from datahub_joins.records.joins import percent
from datahub_joins.records.levels import Change, Check, Flaw, Level, flaws_of
from datahub_joins.records.specs import JoinSpec
from datahub_joins.wording.amounts import count_of
from datahub_joins.wording.join_words import title_of


def level_in_words(level: Level) -> str:
    """Such as "67% of rows match (200 of 300), 410 rows out"."""
    if not level.left_rows:
        return "no row has a key"
    about, rows = "" if level.measured else "~", "rows with a key" if level.left_keyless else "rows"
    share = f"{percent(level.match_rate)} of {rows} match"
    if guessed := level.left_guessed:
        equal = percent((level.left_matched - guessed) / level.left_rows)
        share = f"{equal} of {rows} equal, {percent(guessed / level.left_rows)} guessed"
    parts = [f"{about}{share} ({level.left_matched:,} of {level.left_rows:,})"]
    if level.left_keyless:
        parts.append(f"{level.left_keyless:,} more take no part")
    if level.joined_rows > level.left_matched:
        parts.append(f"{about}{level.joined_rows:,} rows out")
    return ", ".join(parts)


def flaw_in_words(flaw: Flaw, spec: JoinSpec, before: Level, now: Level) -> str:
    left, right, about = spec.left.table, spec.right.table, "" if now.measured else "about "
    if flaw == "empty":
        return f"No row of {left} has a key any more."
    if flaw == "orphans":
        return (
            f"Matches fell from {percent(before.match_rate)} to {about}{percent(now.match_rate)}: "
            f"{right} has no partner for {about}{now.orphans:,} of {count_of(now.left_rows, 'row')} of {left}."
        )
    if flaw == "keyless":
        return (
            f"Rows of {left} without a key rose from {percent(1 - before.keyed_share)} to "
            f"{about}{percent(1 - now.keyed_share)}."
        )
    if flaw == "left-repeats":
        left, right, now = right, left, now.turned()
    return (
        f"Rows multiply, since {right} repeats keys: the join turns {count_of(now.left_matched, 'matched row')} "
        f"of {left} into {about}{now.joined_rows:,}."
    )


def change_in_words(change: Change) -> str:
    """One line, with the figures before and after."""
    before, after = change.before, change.after
    if before and after and before != after:
        if "left-repeats" in flaws_of(before, after, change.spec):  # Only the right side's figures show it.
            return f"{title_of(change.spec)}: {flaw_in_words('left-repeats', change.spec, before, after)}"
        figures = f"before, {level_in_words(before)}; now {level_in_words(after)}"
    else:
        level = before or after
        figures = f"{'before, ' * (not after)}{level_in_words(level)}" if level else ""
    origin = f", {change.origin}" * (change.origin != "inferred")
    return f"{title_of(change.spec)}{origin}: {figures}. {change.cause}".rstrip()


def broken_in_words(broken: Sequence[Check]) -> str:
    first = broken[0]
    which = (
        f"The {first.origin} join"
        if len(broken) == 1
        else f"{len(broken):,} accepted or declared joins, such as"
    )
    verb = " is" if len(broken) == 1 else ", are"
    return f"{which} {first.id}{verb} broken. {first.message}"
