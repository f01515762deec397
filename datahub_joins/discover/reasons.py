"""The evidence for and against a join, in words. They name columns and never a value."""

from collections.abc import Mapping

from datahub_joins.measure.measuring import Measurement
from datahub_joins.records.joins import Key, Relation, percent


def reasons_for(
    keys: tuple[Key, Key],
    relation: Relation,
    features: Mapping[str, float],
    measurement: Measurement,
    sampled: bool = False,
) -> list[str]:
    left, right = (", ".join(key.columns) for key in keys)
    about = "" if measurement.measured_at else "About "
    shared = measurement.shared_keys
    reasons = [
        f"{about}{percent(shared / max(measurement.left.keys, 1))} of the {measurement.left.keys:,} distinct values of "
        f"{left} are in {keys[1].table}, and they cover {percent(shared / max(measurement.right.keys, 1))} of its own."
    ]
    if measurement.right.keys == measurement.right.rows and sampled:
        reasons.append(f"{right} is unique in the rows of {keys[1].table} that were sampled.")
    elif measurement.right.keys == measurement.right.rows:
        reasons.append(f"{right} is unique in {keys[1].table}, so no row is multiplied.")
    elif measurement.right.most > 1:
        reasons.append(
            f"{right} repeats in {keys[1].table}, so rows multiply: aggregate it first before summing."
        )
    if len(keys[0].columns) > 1:
        reasons.append("The columns match as whole tuples; any one of them alone would join the wrong rows.")
    if features:
        reasons.append(_names(keys, features))
    if relation == "reference" and features.get("mean_in_range", 1) < 0.2 and features["coverage"] < 0.2:
        reasons.append("Its values crowd at the low end of the parent's range, as counts and ratings do.")
    if features.get("rival", 0) > 0.3:
        reasons.append("Another table could be the parent too.")
    if features.get("other_children", 0) > 0.8:
        reasons.append(f"Other columns refer to {right} as well.")
    if not measurement.exact:
        reasons.append(
            "The SQL evens out case, spaces, the spelling of numbers and dates, and words for null."
        )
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
