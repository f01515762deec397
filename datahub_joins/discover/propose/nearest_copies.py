"""Of the copies of a table, propose only the one that is nearest to the column that would join it."""

import numpy as np

from datahub_joins.discover.index.lake_index import NEARLY_UNIQUE, LakeIndex
from datahub_joins.discover.propose.candidates import Candidates
from datahub_joins.groupwise import pack_pairs


def in_nearest_copy(
    lake: LakeIndex, child: np.ndarray, target: np.ndarray, held: np.ndarray, key: np.ndarray | None = None
) -> np.ndarray:
    """For each pair of columns, whether the child has no partner in a better copy of the target's table.

    The best copy is in the child's own layer and snapshot. Among others it holds the most of the child's values,
    which `held` gives, has no duplicates, names the column as the child does, and is the original.
    `key` numbers the child keys, if these columns only stand for them.
    """
    kinship, kept = lake.kinship, np.ones(len(child), bool)
    copied = np.flatnonzero(np.bincount(kinship.family)[kinship.family[lake.table[target]]] > 1)
    key = (child if key is None else key)[copied]
    child, target, table = child[copied], target[copied], lake.table[target[copied]]
    merits = (
        kinship.nearness(lake.table[child], table),
        ~kinship.environments.secondary[table],
        np.round(held[copied], 1),
        lake.uniqueness[target] >= NEARLY_UNIQUE,
        lake.names.stem[child] == lake.names.stem[target],
        kinship.plainness[table],
        table,  # Of two snapshots, the later.
    )
    best_first = np.lexsort(merits[::-1])[::-1]
    choice = pack_pairs(key, kinship.family[table])[best_first]
    _, best, again = np.unique(choice, return_index=True, return_inverse=True)
    kept[copied[best_first]] = table[best_first] == table[best_first[best]][again]
    return kept


def to_nearest_copy(lake: LakeIndex, candidates: Candidates) -> np.ndarray:
    """The same for whole keys. Plain, composite and derived ones are sought apart, and may lead to several copies."""
    sources = Candidates(np.append(lake.source, -1)[candidates.left], candidates.right)
    child, parent, key = sources.left[:, 0], sources.right[:, 0], sources.key_numbers()[0]
    return in_nearest_copy(lake, child, parent, np.ones(len(child)), key)
