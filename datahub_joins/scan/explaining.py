"""Why two tables were, or were not, suggested to each other."""

from dataclasses import dataclass

import numpy as np

from datahub_joins.discover.discovery import NearMiss
from datahub_joins.discover.lake import Lake
from datahub_joins.discover.propose import LEAST_CONTAINMENT, containment
from datahub_joins.errors import NOT_SCANNED, JoinsError
from datahub_joins.profile.roles import is_row_number
from datahub_joins.records.joins import Decision, Join, percent
from datahub_joins.records.profiles import TableProfile
from datahub_joins.scan.discovery import near_misses
from datahub_joins.scan.naming import stored_profile
from datahub_joins.store import Store

_SHOWN = 5
_REMARKS = 3
_COLUMNS = 300


@dataclass(frozen=True)
class Explanation:
    left: str
    right: str
    suggested: list[Join]
    rejected: list[Decision]
    turned_down: list[NearMiss]
    remarks: list[str]
    """When nothing was suggested: what was wrong with the columns that overlap most."""


def explain_tables(store: Store, left: str, right: str) -> Explanation:
    profiles = {
        profile.name: profile for profile in (stored_profile(store, left), stored_profile(store, right))
    }
    left, right = next(iter(profiles)), next(reversed(profiles))
    if not store.is_scanned():
        raise JoinsError(NOT_SCANNED)
    suggested = [join for join in store.joins(left) if {join.left.table, join.right.table} == set(profiles)]
    decisions = (d for d in store.decisions() if {d.left.table, d.right.table} == set(profiles))
    rejected = [decision for decision in decisions if decision.verdict == "rejected"]
    told = [{join.left, join.right} for join in suggested]
    misses = [miss for miss in near_misses(store, left, right) if {miss.left, miss.right} not in told][
        :_SHOWN
    ]
    told += [{pair.left, pair.right} for pair in misses] + [{pair.left, pair.right} for pair in rejected]
    return Explanation(
        left, right, suggested, rejected, misses, [] if suggested else _remarks([*profiles.values()], told)
    )


def _remarks(profiles: list[TableProfile], told: list[set]) -> list[str]:
    lake = Lake(profiles)
    if len(profiles) == 2 and lake.kinship.family[0] == lake.kinship.family[1]:
        return ["They look like copies, snapshots or parts of one table: stack them, rather than join them."]
    columns = np.flatnonzero((lake.distinct > 0) & (lake.position < _COLUMNS))
    a, b = (grid.ravel() for grid in np.meshgrid(columns, columns))
    apart = (a != b) & ((lake.table[a] != lake.table[b]) | (len(profiles) == 1))
    kept = apart & (
        (lake.distinct[a] < lake.distinct[b]) | ((lake.distinct[a] == lake.distinct[b]) & (a < b))
    )
    a, b = a[kept], b[kept]
    held = containment(lake, a, b)
    named = lake.names.likeness(a, b)["name_fit"]
    padded = np.abs(lake.stat("padded")[a] - lake.stat("padded")[b]) * (lake.kind[a] == lake.kind[b]) > 0.05
    remarks = [
        f"Of {lake.key([a[i]])} and {lake.key([b[i]])}, one has leading zeros, and `007` does not match `7`."
        for i in np.flatnonzero(padded & (named > 0.7))
    ]
    interest = held * np.log1p(lake.distinct[a]) * (1 + lake.key_like[a] * lake.key_like[b]) * (1 + 8 * named)
    for i in np.argsort(-interest)[:_REMARKS]:
        keys = lake.key([a[i]]), lake.key([b[i]])
        if held[i] > 0 and set(keys) not in told:
            overlap = f"About {percent(held[i])} of the values of {keys[0]} are in {keys[1]}"
            remarks.append(f"{overlap}, but {_flaw(lake, a[i], b[i], held[i])}.")
    return remarks if remarks or told else ["No column of one shares values with a column of the other."]


def _flaw(lake: Lake, child: int, parent: int, held: float) -> str:
    for column in (lake.columns[i] for i in (child, parent) if not lake.key_like[i]):
        if is_row_number(column):
            return f"{column.name} only numbers the rows"
        return (
            f"{column.name} is {'a flag or free text' if column.kind == 'text' else 'a measure'}, not a key"
        )
    if held < LEAST_CONTAINMENT:
        return "that is too few"
    if not lake.parents[parent]:
        return f"{lake.columns[parent].name} is not unique, and nothing shows that both name the same things"
    return "neither the names nor the spread of the values suggest more than chance"
