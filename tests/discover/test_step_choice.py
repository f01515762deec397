"""A join takes the steps that it needs, and none that merges keys which a side tells apart."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.discover.test_figures import joined
from tests.lakes import confirm, named, scan, write

TICKS = pa.array([1_700_000_000_000_000_000 + 7 * at for at in range(4)], pa.timestamp("ns", "Europe/Oslo"))
FILLER = [f"k{at}" for at in range(30)]


@pytest.mark.parametrize(
    ("child", "parent", "steps", "rows"),
    [
        (["Oslo", "oslo", " OSLO"], ["Oslo", "Rome"], {"trim", "lower"}, 3),
        (["12", "12.0", "7.00"], ["12", "7"], {"trailing-zeros"}, 3),
        (["Oslo ", "Rome"], ["Oslo", "Rome"], {"trim"}, 2),
        (["ab ", "AB", "NULL"], ["ab", "AB", "NULL"], {"trim", "null-words"}, 2),
        (["ab", "Ab", "cd"], ["ab", "AB", "cd"], set(), 2),
        (["xQz1", "XqZ1", "pWr2"], ["xQz1", "pWr2"], set(), 2),
        (["XQZ1", "PWR2"], ["xQz1", "pWr2"], {"lower"}, 2),
        ([key.upper() for key in FILLER], [*FILLER, "K1 "], {"lower"}, 30),
        (["3.1", "3.10", "3.20"], ["3.1", "3.2"], set(), 1),
        (["3.10", "3.11"], ["3.1", "3.10", "3.11"], set(), 2),
        (["3.10", "3.25"], pa.array([3.1, 3.25]), {"trailing-zeros"}, 2),
        (["0.00002", "0.5"], pa.array([2e-05, 0.5]), {"exponent", "trailing-zeros"}, 2),
        (["\ufeffa", "b\u200d"], ["a", "b"], {"drop-invisible"}, 2),
        (["a\n", "b\u00a0"], ["a", "b"], {"plain-spaces", "trim"}, 2),
        (['="007"', "'008"], ["007", "008"], {"unquote"}, 2),
        (["01/02/2024"], ["01/02/2024", "25/02/2024"], set(), 1),
        (pa.array([1.0, -0.0]), pa.array([1, 0]), set(), 2),
        (pa.array([1, 2]).cast(pa.decimal128(22, 2)), pa.array([1, 2]), set(), 2),
        (pa.array([1, 2], pa.date32()), pa.array([86_400], pa.timestamp("s")), set(), 1),
        (TICKS.take([0, 1, 1]), TICKS, set(), 3),
    ],
)
def test_the_steps_and_rows(tmp_path, child, parent, steps, rows):
    join = joined(tmp_path, {"k": child}, {"k": parent})
    assert ({*join.spec.left.steps[0], *join.spec.right.steps[0]}, confirm(join)) == (steps, rows)


def test_each_column_takes_its_own_steps_and_the_reasons_name_them(tmp_path):
    join = joined(tmp_path, {"a": ["X ", "Y"], "b": ["P", "Q"]}, {"a": ["X", "Y"], "b": ["p", "q"]})
    assert (join.spec.left.steps, join.spec.right.steps) == ((("trim",), ("lower",)), ((), ()))
    assert "The SQL trims spaces and ignores case." in join.evidence.reasons


@pytest.mark.parametrize("spell", [float, "{:.5E}".format])
def test_rounded_ids_are_no_key(tmp_path, draw, spell):
    ids = [7 * 10**17 + at * 10**13 + draw.randrange(10**9) for at in range(60)]
    (tmp_path / "lake").mkdir()
    for name, keys in (("users", ids), ("clicks", ids * 3)):
        table = pa.table({"user_id": list(map(spell, keys)), f"{name}_note": ["x"] * len(keys)})
        pq.write_table(table, tmp_path / f"lake/{name}.parquet")
    assert scan(tmp_path / "lake") == []


def test_day_numbers_join_the_calendar_and_no_ids(tmp_path, draw):
    lake, days = tmp_path / "lake", range(44_927, 44_987)
    write(lake, "shops", {"id": days, "name": [f"shop {day}" for day in days]})
    dates = pa.array([day - 25_569 for day in days], pa.date32()).to_pylist()
    write(lake, "calendar", {"day": dates, "weekday": [f"{date:%A}" for date in dates]})
    write(lake, "rentals", {"rental": [f"r{at}" for at in range(200)], "day": draw.choices(days, k=200)})
    (join,) = scan(lake)
    assert (named([join]), confirm(join)) == ({"rentals.day > calendar.day"}, 200)
