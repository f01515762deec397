"""The indexes of a lake agree with plain sets."""

import random
from itertools import product

import numpy as np
import pytest

from datahub_joins.discover.index import column_index, places
from datahub_joins.discover.index.column_index import ColumnIndex
from datahub_joins.discover.propose.candidates import Candidates
from tests.lakes import profile_of


def test_small_columns_share_exactly_their_common_values(tmp_path, draw, monkeypatch):
    monkeypatch.setattr(column_index, "_PAIRS_AT_ONCE", 7)
    cells = [draw.choices(range(draw.randint(1, 60)), k=40) for _ in range(8)]
    cells += [cells[0][::-1], [""] * 40]
    index = ColumnIndex(
        [profile_of(tmp_path, {f"key_{name}": each for name, each in zip("abcdefghij", cells, strict=True)})]
    )
    pairs = list(product(range(len(cells)), repeat=2))
    expected = [len(set(cells[a]) & set(cells[b]) - {""}) for a, b in pairs]
    assert index.common_values(*np.array(pairs).T) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_tables_pair_up_with_their_neighbours_by_each_term(seed, monkeypatch):
    monkeypatch.setattr(places, "_NEIGHBOURS", 2)
    draw = random.Random(seed)
    terms = [(term, table) for table in range(30) for term in draw.choices("abcdefg", k=draw.randint(0, 3))]
    holders = [sorted({table for own, table in terms if own == term}) for term in "abcdefg"]
    expected = {(a, b) for tables in holders for at, a in enumerate(tables) for b in tables[at + 1 : at + 3]}
    assert list(map(tuple, places.pairs_sharing(terms).tolist())) == sorted(expected)


def test_candidates_give_back_their_keys(draw):
    widths = draw.choices(range(1, 5), k=200)
    pairs = [(tuple(draw.sample(range(5), width)), tuple(draw.sample(range(5), width))) for width in widths]
    assert Candidates.of(pairs).pairs() == pairs
    assert Candidates.of([]).pairs() == []
