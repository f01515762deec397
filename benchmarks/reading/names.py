"""How often real headers keep their names, and how often values pass for names.

python -m benchmarks reading names FOLDER [--left-out]

Every CSV file under FOLDER is taken to have a header. Its first 60 rows are read in three forms:

\b
- as they are, to count the files that lose their header or any name;
- without the header, to count the files whose first row is then shown as names;
- as a pivot, whose header is up to six values of the first column of text, to count the values that are shown.
"""

import csv
import tempfile
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import click

from datahub_joins.errors import UnreadableTable
from datahub_joins.lake import open_table, table_at

Rows = Sequence[Sequence[str]]


def shown_cells(rows: Rows, scratch: Path) -> list[str]:
    """The cells of the first row that become names."""
    with scratch.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows(rows)
    try:
        names = {column.path[0].strip() for column in open_table(table_at(str(scratch))).columns}
    except UnreadableTable:
        return []
    return [cell for cell in rows[0] if cell.strip() and cell.strip() in names]


def pivot(rows: Rows) -> Rows | None:
    for column in zip(*rows, strict=False):
        values = [cell for cell in dict.fromkeys(column) if sum(map(str.isalpha, cell)) > 2][:6]
        if len(values) > 3:
            return [["week", *values], *([week, *["3.5"] * len(values)] for week in "123")]
    return None


@click.command(help=__doc__)
@click.argument("lake", metavar="FOLDER", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--left-out", is_flag=True, help="Only the R packages that the model never learned from.")
@click.option("--list", "list_misses", is_flag=True, help="Print each miss.")
def main(lake: Path, left_out: bool, list_misses: bool) -> None:
    paths = sorted(lake.rglob("*.csv"))
    if left_out:
        from datahub_joins.train.names.labelled_cells import is_left_out

        paths = [path for path in paths if "rdatasets" in path.parts and is_left_out(path.parent.name)]

    tried: Counter[str] = Counter()
    missed: Counter[str] = Counter()

    def count(label: str, path: Path, cells: Sequence[str]) -> None:
        tried[label] += 1
        missed[label] += bool(cells)
        if cells and list_misses:
            print(f"{label}: {path.relative_to(lake)}: {len(cells)} {cells[:6]}")

    csv.field_size_limit(2**30)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder, "table.csv")
        for path in paths:
            with path.open(encoding="utf-8-sig", errors="replace", newline="") as stream:
                rows = list(islice(csv.reader(stream), 60))
            if len(rows) < 2:
                continue
            shown = shown_cells(rows, scratch)
            lost = [cell for cell in rows[0] if cell.strip() and cell not in shown]
            count("header lost", path, [] if shown else lost)
            count("some names withheld", path, lost if shown else [])
            count("first row of data shown", path, shown_cells(rows[1:], scratch))
            if wide := pivot(rows[1:]):
                count("pivot's values shown", path, shown_cells(wide, scratch)[1:])
    for label, files in tried.items():
        print(f"{label}: {missed[label]:,} of {files:,} files ({missed[label] / files:.2%})")


if __name__ == "__main__":
    main()
