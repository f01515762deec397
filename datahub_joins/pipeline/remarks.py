"""Why two tables have no join: where they stand in the lake, or what is wrong with their common columns."""

import numpy as np

from datahub_joins.discover.index.column_index import ColumnIndex
from datahub_joins.discover.index.kinship import Kinship
from datahub_joins.discover.index.lake_index import LakeIndex
from datahub_joins.discover.propose.overlaps import LEAST_CONTAINMENT, containment
from datahub_joins.profile.roles import is_row_number
from datahub_joins.records.joins import Join, Placement
from datahub_joins.records.profiles import TableProfile
from datahub_joins.wording import percent

_NOTHING_SHARED = (
    "No column of one shares values with a column of the other. "
    "If two of them spell the same names differently, `datahub-joins match` pairs their rows."
)
_REMARKS = 3
_COLUMNS = 300


class Places:
    """Where the tables of a lake stand: in which environment, and beside which copies."""

    def __init__(self, profiles: list[TableProfile]) -> None:
        index = ColumnIndex(profiles)
        self._profiles, self._numbers, self._kinship = profiles, index.table_number, Kinship(index)
        self._family = dict(zip(self._numbers, self._kinship.family.tolist(), strict=True))

    def placements(self) -> dict[str, Placement]:
        return self._kinship.placements()

    def remark(self, joins: list[Join], left: str, right: str) -> str | None:
        """What keeps two tables apart, whatever their columns hold."""
        family, (a, b) = self._family, np.array([[self._numbers[left]], [self._numbers[right]]])
        copies = left != right and family[left] == family[right]
        if self._kinship.environments.apart(a, b):
            stated = [self._profiles[table].table.environment for table in (*a, *b)]
            which = (
                " and ".join(stated)
                if all(stated) and stated[0] != stated[1]
                else "whose tables repeat each other"
            )
            return (
                f"They are {'copies of one table ' if copies else ''}in two environments, {which}. "
                "Environments never join, unless `review add` records the join."
            )
        if copies:
            return (
                "They look like copies of one table: its layers, snapshots or parts. "
                "Stack or compare them, rather than join them."
            )
        for join in joins:
            for ours, theirs in ((join.left, join.right), (join.right, join.left)):
                for own, other in ((left, right), (right, left)):
                    if ours.table == own and family[theirs.table] == family[other] != family[own]:
                        return f"{other} has a copy, and {ours} joins the nearer one, {theirs}."
        return None


def remarks_on(profiles: list[TableProfile], told: list[set]) -> list[str]:
    lake = LakeIndex(profiles)
    columns = np.flatnonzero((lake.distinct > 0) & (lake.position < _COLUMNS))
    a, b = (grid.ravel() for grid in np.meshgrid(columns, columns))
    apart = (a != b) & ((lake.table[a] != lake.table[b]) | (len(profiles) == 1))
    kept = apart & (
        (lake.distinct[a] < lake.distinct[b]) | ((lake.distinct[a] == lake.distinct[b]) & (a < b))
    )
    a, b = a[kept], b[kept]
    held = containment(lake, a, b)
    named = lake.names.likeness(a, b)["name_fit"]
    remarks = []
    interest = held * np.log1p(lake.distinct[a]) * (1 + lake.key_like[a] * lake.key_like[b]) * (1 + 8 * named)
    for i in np.argsort(-interest)[:_REMARKS]:
        keys = lake.key([a[i]]), lake.key([b[i]])
        if held[i] > 0 and set(keys) not in told:
            overlap = f"About {percent(held[i])} of the values of {keys[0]} are in {keys[1]}"
            remarks.append(f"{overlap}, but {_flaw(lake, a[i], b[i], held[i])}.")
    return remarks if remarks or told else [_NOTHING_SHARED]


def _flaw(lake: LakeIndex, child: int, parent: int, held: float) -> str:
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
