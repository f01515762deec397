"""Small lakes with planted joins, and the check that a join's SQL gives its figures."""

import csv

import duckdb
import pytest

from datahub_joins.lake import find_tables
from datahub_joins.matching.row_matcher import KeySet
from datahub_joins.pipeline.profiling import profile_lake
from datahub_joins.workspace import Workspace

ALIKE = [
    "France",
    "Germany",
    "Spain",
    "Portugal",
    "Canada",
    "Mexico",
    "Brazil",
    "Argentina",
    "Japan",
    "Thailand",
    "Kenya",
    "Morocco",
    "Sweden",
    "Norway",
    "Poland",
    "Ukraine",
    "Australia",
    "Nigeria",
    "Pakistan",
    "Uruguay",
]
RESPELLED = {
    "Côte d'Ivoire": "Cote dIvoire",
    "Trinidad & Tobago": "Trinidad and Tobago",
    "Bahamas, The": "Bahamas",
    "Gambia (the)": "Gambia",
    "St. Lucia": "Saint Lucia",
    "Tanzania, United Republic of": "United Republic of Tanzania",
    "Phillippines": "Philippines",
    "Viet Nam": "Vietnam",
}
OURS = [*ALIKE, *RESPELLED, "Austria", "Niger"]
THEIRS = [*ALIKE, *RESPELLED.values(), "Mongolia"]


def matched(matcher, left, right):
    """Each row is a value or a tuple of them. The result is in lower case."""

    def keys(rows):
        return KeySet(tuple(c.lower() for c in ((row,) if isinstance(row, str) else row)) for row in rows)

    return {" | ".join(k): " | ".join(m.right) for k, m in matcher.match(keys(left), keys(right)).items()}


def write(path, header, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def write_panels(lake, years=12):
    """Two statistics by country and year, longer than their samples, with unlike column names and order."""
    span = range(2000, 2000 + years)
    write(
        lake / "trade.csv", ["country", "year", "exports"], [(c, y, y % 7 + 0.5) for c in OURS for y in span]
    )
    write(
        lake / "health.csv", ["period", "rate", "area"], [(y, y % 5 + 0.25, c) for y in span for c in THEIRS]
    )


def profiled(store, lake):
    return profile_lake(Workspace(store), find_tables(str(lake))).profiles()


def assert_sql_confirms(join):
    ((rows,),) = duckdb.sql(f"SELECT count(*) FROM ({join.sql})").fetchall()
    assert join.measured
    assert rows == join.evidence.joined_rows
    assert rows == pytest.approx(join.evidence.left_rows * join.match_rate * join.row_growth)
