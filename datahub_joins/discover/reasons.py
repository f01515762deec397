"""The evidence for and against a join, in words. They name columns and never a value."""

from collections.abc import Mapping

from datahub_joins.measure.measurement import Measurement
from datahub_joins.records.joins import Relation
from datahub_joins.records.key_wording import side_in_words
from datahub_joins.records.specs import STEPS, Key, Step, spec_of
from datahub_joins.wording import percent

_DEEDS: dict[Step, str] = {
    "compose": "composes accents",
    "drop-invisible": "removes zero-width characters",
    "plain-spaces": "reads tabs, line ends and no-break spaces as spaces",
    "trim": "trims spaces",
    "unquote": "removes quotes",
    "null-words": "leaves out words for null",
    "null-words-but-na": "leaves out words for null",
    "lower": "ignores case",
    "decimal-comma": "reads decimal commas",
    "thousands-comma": "removes commas from numbers",
    "exponent": "writes out exponents",
    "trailing-zeros": "drops zeros after the decimal point",
    "year-first-date": "spells dates in one way",
    "day-first-date": "reads dates day first",
    "month-first-date": "reads dates month first",
    "named-month-date": "reads the names of months",
    "day-number-date": "reads a spreadsheet's day numbers as dates",
}


def reasons_for(
    keys: tuple[Key, Key],
    relation: Relation,
    features: Mapping[str, float],
    measurement: Measurement,
    sampled: bool = False,
) -> list[str]:
    spec = measurement.spec or spec_of(keys)
    left, right = (", ".join(side.compared.columns) for side in (spec.left, spec.right))
    about = "" if measurement.measured_at else "About "
    shared = measurement.shared_keys
    reasons = [
        f"{about}{percent(shared / max(measurement.left.keys, 1))} of the {measurement.left.keys:,} distinct values of "
        f"{left} are in {keys[1].table}, and they cover {percent(shared / max(measurement.right.keys, 1))} of its own."
    ]
    if spec.is_derived:
        reasons.insert(0, f"It compares {side_in_words(spec.left)} with {side_in_words(spec.right)}.")
    if any(each.is_list for each in spec.left.operands):
        reasons.append("A row comes once for each item of its list that matches.")
    elif spec.right.period:
        overlaps = "Some versions overlap, so rows multiply." if measurement.right.most > 1 else ""
        reasons.append(overlaps or "One version is valid at a time, so no row is multiplied.")
    elif measurement.right.keys == measurement.right.rows and sampled and not measurement.measured_at:
        reasons.append(f"{right} is unique in the rows of {keys[1].table} that were sampled.")
    elif measurement.right.keys == measurement.right.rows:
        reasons.append(f"{right} is unique in {keys[1].table}, so no row is multiplied.")
    elif measurement.right.most > 1:
        reasons.append(f"{right} repeats in {keys[1].table}.")
    if min(len(spec.left.operands), len(spec.right.operands)) > 1:
        reasons.append("The columns match as whole tuples; any one of them alone would join the wrong rows.")
    if features and not spec.is_derived:
        reasons.append(_names(keys, features))
    if relation == "reference" and features.get("mean_in_range", 1) < 0.2 and features["coverage"] < 0.2:
        reasons.append("Its values crowd at the low end of the parent's range, as counts and ratings do.")
    if features.get("rival", 0) > 0.3:
        reasons.append("Another table could be the parent too.")
    if features.get("other_children", 0) > 0.8:
        reasons.append(f"Other columns refer to {right} as well.")
    taken = {step for side in measurement.steps or () for own in side for step in own}
    if deeds := list(dict.fromkeys(_DEEDS[step] for step in STEPS if step in taken)):
        reasons.append(f"The SQL {', '.join(deeds[:-1])}{' and ' * (len(deeds) > 1)}{deeds[-1]}.")
    return reasons


def _names(keys: tuple[Key, Key], features: Mapping[str, float]) -> str:
    if features["same_stem"] > 0.9 and features["left_bare_identifier"] > 0.9:
        return "The columns have the same name, but it is one that any table's own id could have."
    if features["same_stem"] > 0.9:
        return "The columns have the same name."
    if features["parent_table_in_child"] > 0.5:
        return f"The name {', '.join(keys[0].columns)} points to {keys[1].table}."
    return (
        "The columns' names are alike."
        if features["name_fit"] > 0.45
        else "The names do not connect the columns."
    )
