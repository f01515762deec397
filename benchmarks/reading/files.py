"""How much of a folder of real CSV files is read, and whether the row counts are right.

python -m benchmarks reading files FOLDER [--sql]

`datahub-joins profile` reads the folder into an empty store. Each table's rows, plus the rows that its notes
say were skipped, are compared with the count from Python's csv module, which knows nothing of our reader and
assumes commas and one header row. With --sql, each table's SQL is counted in DuckDB too.
"""

import csv
import subprocess
import sys
import tempfile
import time

import click
import duckdb

from datahub_joins.errors import UnreadableTable
from datahub_joins.lake import find_tables, open_table
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.tables import Table
from datahub_joins.store import Store


def independent_count(path: str) -> int:
    csv.field_size_limit(2**30)
    with open(path, encoding="latin-1", newline="") as stream:
        return sum(1 for _ in csv.reader(stream)) - 1


def accounted_rows(profile: TableProfile) -> int:
    """The rows read and those counted as skipped, less the first row of a file that has no header."""
    counts = [note.rpartition(": ")[::2] for note in profile.notes]
    skipped = sum(int(count.replace(",", "")) for label, count in counts if " skipped" in label)
    return profile.rows + skipped - sum("no header" in label for label, _ in counts)


def time_reader(tables: list[Table]) -> tuple[float, dict[str, str]]:
    """CPU seconds to open the tables and read every column, and the cause of each refusal."""
    refused = {}
    start = time.process_time()
    for table in tables:
        try:
            reader = open_table(table)
            for _ in reader.batches([column.name for column in reader.columns]):
                pass
        except UnreadableTable as error:
            refused[table.name] = str(error)
    return time.process_time() - start, refused


@click.command(help=__doc__)
@click.argument("lake", metavar="FOLDER", type=click.Path(exists=True, file_okay=False))
@click.option("--sql", is_flag=True, help="Also count each table's SQL in DuckDB.")
def main(lake: str, sql: bool) -> None:
    tables = [table for table in find_tables(lake).tables if table.uri.lower().endswith(".csv")]
    if not tables:
        raise click.UsageError(f"{lake} holds no CSV file")
    seconds, refused = time_reader(tables)
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "datahub_joins", "profile", lake, "--store", folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        with Store(folder) as store:
            stored = {profile.name: profile for profile in store.profiles()}
        profiles = [stored[table.name] for table in tables if table.name in stored]
        database = duckdb.connect(config={"autoinstall_known_extensions": False})
        wrong_sql = [
            profile.name
            for profile in profiles
            if sql
            and database.sql(f"SELECT count(*) FROM {profile.relation}").fetchall() != [(profile.rows,)]
        ]

    counts = {profile.name: independent_count(profile.table.uri) for profile in profiles}
    agreeing = [profile for profile in profiles if accounted_rows(profile) == counts[profile.name]]
    print(f"{len(tables):,} files, {sum(table.size for table in tables) / 1e6:,.0f} MB")
    print(f"reader alone: {seconds:.2f} CPU seconds")
    print(f"read: {len(profiles):,} ({len(profiles) / len(tables):.2%})")
    print(f"row counts agree: {len(agreeing):,} ({len(agreeing) / len(tables):.2%})")
    print(f"  of which after counted skips: {sum(each.rows != counts[each.name] for each in agreeing):,}")
    print(f"SQL reads a clean copy: {sum('clean copy' in ' '.join(each.notes) for each in profiles):,}")
    if sql:
        print(f"SQL gives another count: {len(wrong_sql):,}", *wrong_sql)
    for table in tables:
        if table.name not in stored:
            print(f"not read: {table.name}: {refused.get(table.name, 'see the warnings above')}")
        elif (rows := accounted_rows(stored[table.name])) != counts[table.name]:
            print(f"disagrees: {table.name}: {rows:,} against {counts[table.name]:,}")


if __name__ == "__main__":
    main()
