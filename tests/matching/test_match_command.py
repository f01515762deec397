import csv
import io
import json

import pytest
from click.testing import CliRunner

from datahub_joins.cli import main
from datahub_joins.errors import MissingExtra
from tests.matching.lakes import write


def match(*arguments):
    return CliRunner().invoke(main, ["match", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def files(tmp_path):
    left = [("Germny", "2020.0"), ("", "2020"), ("Austria", "2020"), ("FRANCE ", "2021"), ("Germny", "2020")]
    right = [
        ("2021", "France"),
        ("2020", "Australia"),
        ("2020", "Germany"),
        ("2020", ""),
        ("2020", "Germany"),
    ]
    return (
        write(tmp_path / "left.csv", ["country", "year"], left),
        write(tmp_path / "right.csv", ["period", "area"], right),
        *("--left-on", "country", "--left-on", "year", "--right-on", "area", "--right-on", "period"),
    )


@pytest.mark.parametrize("semantic", [False, True])
def test_the_crosswalk_has_row_numbers_scores_and_keys_as_written(files, semantic, tiny_folder):
    done = match(*files, "--format", "csv", *(["--backbone", tiny_folder] if semantic else ["--no-semantic"]))
    header, *rows = csv.reader(io.StringIO(done.stdout))
    assert header == [
        "left_row",
        "right_row",
        "score",
        "left.country",
        "left.year",
        "right.area",
        "right.period",
    ]
    assert [row[:2] + row[3:] for row in rows] == [
        ["0", "2", "Germny", "2020.0", "Germany", "2020"],
        ["3", "0", "FRANCE ", "2021", "France", "2021"],
        ["4", "2", "Germny", "2020", "Germany", "2020"],
    ]
    assert 0.5 < float(rows[0][2]) < float(rows[1][2]) == 1
    assert "Matched 3 of 5 left rows, 2 of them loosely" in done.stderr


def test_a_score_of_one_keeps_equal_keys_only(files):
    rows = json.loads(match(*files, "--no-semantic", "--min-score", 1, "--format", "json").stdout)
    assert rows == [
        {"left_row": 3, "right_row": 0, "score": 1, "left": ["FRANCE ", "2021"], "right": ["France", "2021"]}
    ]


def test_it_works_without_the_encoder_extra(files, monkeypatch):
    def missing():
        raise MissingExtra("The encoder", "encoder")

    monkeypatch.setattr("datahub_joins.encoder.sidecar.client.require_extra", missing)
    done = match(*files)
    assert len(done.stdout.splitlines()) == 4
    assert "'encoder' extra" in done.stderr


def test_text_stays_text(tmp_path):
    cells = ["=SUM(A1)", "@home", "-1.5", 'say "hi",\nthen go', "+cmd|x"]
    file = write(tmp_path / "cells.csv", ["n", "cell"], enumerate(cells))
    done = match(file, file, "--left-on", "cell", "--right-on", "cell", "--no-semantic")
    written = [row["left.cell"] for row in csv.DictReader(io.StringIO(done.stdout))]
    assert written == ["'=SUM(A1)", "'@home", "-1.5", cells[3], "'+cmd|x"]


def test_two_columns_meet_one_that_holds_both(tmp_path):
    left = write(
        tmp_path / "l.csv", ["song", "artist"], [("Blue Moon", "Ella Fitz"), ("Blue Moon", "Ray Cole")]
    )
    right = write(
        tmp_path / "r.csv", ["n", "track"], [(1, "Blue Moon - Ray Cole"), (2, "Blue Moon - Ella Fitz")]
    )
    done = match(left, right, "--left-on=song", "--left-on=artist", "--right-on=track", "--no-semantic")
    assert [line[:3] for line in done.stdout.splitlines()[1:]] == ["0,1", "1,0"]


def test_a_file_without_rows_matches_nothing(files, tmp_path):
    done = match(write(tmp_path / "none.csv", ["country", "year"], []), *files[1:], "--no-semantic")
    assert (done.exit_code, len(done.stdout.splitlines())) == (0, 1)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--left-on=nation --right-on=area", 1, "has no column 'nation'. Its columns are: country, year"),
        ("--left-on=a --left-on=b --right-on=a --right-on=b --right-on=c", 2, "Name as many on both sides"),
        ("--left-on=year --left-on=year --right-on=area", 2, "each column once"),
    ],
)
def test_bad_input_is_explained(files, options, status, message):
    done = match(*files[:2], *options.split())
    assert (done.exit_code, done.stdout) == (status, "")
    assert message in done.stderr


def test_a_header_that_the_user_types_is_no_secret(tmp_path):
    people = ["Ann Berg", "Bob Khan", "Eva Novak", "Mia Rossi"]
    pivot = write(tmp_path / "pivot.csv", ["week", *people], [(1, 5, 31, 7, 8), (2, 6, 32, 9, 4)])
    shifts = write(tmp_path / "shifts.csv", ["code"], [(32,), (31,)])
    done = match(
        pivot, shifts, "--left-on", "Bob Khan", "--right-on", "code", "--no-semantic", "--format", "json"
    )
    assert [(row["left_row"], row["right_row"]) for row in json.loads(done.stdout)] == [(0, 1), (1, 0)]
