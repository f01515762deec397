import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datahub_joins.encoder.serialise import SEPARATOR, serialise_key


def test_a_key_is_its_columns_distinct_cells_between_separators():
    key = [["spain", "chile", "spain", ""], ["madrid", "santiago", "la\n coruña"]]
    assert serialise_key(key) == "spain, chile [SEP] madrid, santiago, la coruña"


@pytest.mark.parametrize("width", [0, 5])
def test_a_key_has_one_to_four_columns(width):
    with pytest.raises(ValueError, match=f"1 to 4 columns, not {width}"):
        serialise_key([["a"]] * width)


CELLS = st.lists(st.sampled_from(["a", " ", SEPARATOR, "long " * 30, "é"]), max_size=4).map("".join)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(CELLS, max_size=30), min_size=1, max_size=4))
def test_no_cell_adds_a_column_or_crowds_one_out(columns):
    text = serialise_key(columns)
    assert [bool(part.strip()) for part in text.split(SEPARATOR)] == [
        bool("".join(c).strip()) for c in columns
    ]
    assert len(text) < 230
