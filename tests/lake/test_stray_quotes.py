import csv
import io
import random

import pytest

from datahub_joins.errors import UnreadableTable
from datahub_joins.lake.formats import streams
from tests.lake.reading import read, write


def items(count):
    return [[f"A{n}", f"Item {n}", str(n % 7)] for n in range(count)]


def unquoted(rows, separator, newline="\n"):
    return "".join(separator.join(row) + newline for row in [["sku", "title", "stock"], *rows])


@pytest.mark.parametrize("separator", "\t,;|")
@pytest.mark.parametrize(
    "cells",
    [
        {3: '"Heroes poster', 30: 'Screen 27"'},
        {3: '"Heroes poster', 4: 'Screen 27"'},
        {0: '"Heroes poster', 39: 'Screen 27"'},
        {3: '"Heroes poster'},
        {39: '"Heroes poster'},
        {3: '"Heroes', 9: '"Low', 20: 'Pipe 2" long'},
        {3: '"Heroes" poster'},
        {3: '"', 8: '"'},
    ],
    ids=str,
)
def test_stray_quotes_are_text(tmp_path, separator, cells):
    rows = items(40)
    for number, cell in cells.items():
        rows[number][1] = cell
    result = read(write(tmp_path / "t.csv", unquoted(rows, separator)))
    assert result.rows == list(map(tuple, rows))
    assert "stray quote" in result.notes


def test_stray_quotes_in_two_cells_of_one_row(tmp_path):
    rows = items(9)
    rows[4][1:] = '"Heroes', '27"'
    assert read(write(tmp_path / "t.tsv", unquoted(rows, "\t"))).rows == list(map(tuple, rows))


def test_a_stray_quote_in_the_header(tmp_path):
    result = read(write(tmp_path / "t.tsv", unquoted(items(9), "\t").replace("title", '"title')))
    assert result.rows == list(map(tuple, items(9)))


def test_stray_quotes_beside_a_cell_of_several_lines(tmp_path):
    rows = items(40)
    rows[2][1], rows[10][1], rows[30][1] = '"two\nlines"', '"Heroes', 'Screen 27"'
    result = read(write(tmp_path / "t.tsv", unquoted(rows, "\t")))
    rows[2][1] = "two\nlines"
    assert result.rows == list(map(tuple, rows))


@pytest.mark.parametrize(
    "cell", ["1 Mill Lane\nLeeds, UK", "red\ngreen,blue", "a\n\nb", "one\ntwo, 2\nsix, 6"]
)
def test_a_quoted_cell_whose_lines_are_as_wide_as_rows_stays_whole(tmp_path, cell):
    result = read(write(tmp_path / "t.csv", f'id,text\n1,plain\n2,"{cell}"\n3,plain\n'))
    assert result.rows == [("1", "plain"), ("2", cell), ("3", "plain")]
    assert not result.copied and ("look like rows" in result.notes) == ("green,blue" in cell)


def test_a_cell_that_could_be_rows_is_kept_and_counted_where_the_writer_quotes(tmp_path):
    result = read(write(tmp_path / "t.csv", 'id,text\n1,"a, b"\n2,"c\n3,d"\n4,e\n'))
    assert result.rows == [("1", "a, b"), ("2", "c\n3,d"), ("4", "e")]
    assert "look like rows, each kept as one cell: 1" in result.notes


@pytest.mark.parametrize("end", ['"cut sho', '"one line\nand ano', '"one line\nand another\n'])
def test_a_file_cut_inside_a_quoted_cell_is_refused(tmp_path, end):
    with pytest.raises(UnreadableTable, match="truncated inside a quoted cell"):
        read(write(tmp_path / "t.csv", f"id,text\n1,a\n2,{end}"))


@pytest.mark.parametrize("seed", range(60))
def test_random_stray_quotes_lose_no_row_whatever_the_blocks(tmp_path, monkeypatch, seed):
    draw = random.Random(seed)
    separator, rows = draw.choice("\t,;|"), items(draw.choice([20, 400]))
    for row in draw.sample(rows, draw.randint(1, len(rows) // 5)):
        column = draw.randrange(3)
        row[column] = draw.choice(['"{}', '{}"', '{}" x', '"{}" x', 'x "{}"']).format(row[column])
    monkeypatch.setattr(streams, "BLOCK_BYTES", draw.choice([500, 3000, 100_000]))
    text = unquoted(rows, separator, draw.choice(["\n", "\r\n"]))
    assert read(write(tmp_path / "t.csv", text)).rows == list(map(tuple, rows))


@pytest.mark.parametrize("seed", range(30))
def test_random_quoted_prose_stays_whole_whatever_the_blocks(tmp_path, monkeypatch, seed):
    draw = random.Random(seed)
    separator, rows = draw.choice("\t,;|"), items(200)
    pieces = ["word", "27", '"', "\n", "\n", f"{separator} ", f"{separator} "]
    for row in draw.sample(rows[1:], draw.randint(1, 60)):
        row[1] += "".join(draw.choices(pieces, k=draw.randint(1, 12)))
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["sku", "title", "stock"], *rows])
    monkeypatch.setattr(streams, "BLOCK_BYTES", draw.choice([500, 100_000]))
    result = read(write(tmp_path / "t.csv", text.getvalue()))
    assert result.rows == list(map(tuple, rows))
    assert not result.copied
