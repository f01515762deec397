from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from datahub_joins.cli.console import warn
from datahub_joins.cli.encoder_options import backbone_option, endpoint_option
from datahub_joins.cli.options import (
    dialect_option,
    encoding_option,
    format_option,
    models_option,
    no_semantic_option,
    store_option,
)
from datahub_joins.cli.output import print_joins, printable
from datahub_joins.errors import JoinsError

if TYPE_CHECKING:
    from datahub_joins.search.searcher import Method


@click.command()
@click.argument("table", required=False)
@click.option(
    "--on", "columns", multiple=True, metavar="COLUMN", help="A column of the key. Repeat for up to four."
)
@click.option(
    "--queries",
    type=click.File(encoding="utf-8-sig", errors="replace"),
    help='A file with one {"table": …, "columns": […]} a line, in place of TABLE. JSON gives one array a line.',
)
@click.option("-k", type=click.IntRange(1), default=10, help="How many keys to list.")
@click.option(
    "--method",
    type=click.Choice(["best", "exact", "freyja"]),
    default="best",
    help="exact: no differently spelled keys. freyja: FREYJA's predicted quality alone, for one column.",
)
@click.option("--measure", is_flag=True, help="Read the tables found, and give measured figures for all.")
@no_semantic_option
@encoding_option
@format_option
@endpoint_option
@backbone_option
@models_option
@dialect_option
@store_option
def search(
    table: str | None,
    columns: tuple[str, ...],
    queries: TextIO | None,
    k: int,
    method: "Method",
    measure: bool,
    output: str,
    dialect: str | None,
    store_dir: Path,
    **settings: Any,
) -> None:
    """Rank other tables' keys for one key.

    TABLE is a table of the profiled lake, or any file. Unlike `joins`, this lists the nearest keys even where
    they are unlikely, so read the confidence.

    \b
    Examples:
      datahub-joins search sales/orders --on customer_id
      datahub-joins search ~/survey.csv --on country --on year -k 5 --measure
    """
    if (queries is None) != bool(table and columns) or (queries and (table or columns)):
        raise click.UsageError("Give a TABLE with --on, or --queries alone.")
    asked = _read_queries(queries) if queries else [(str(table), list(columns))]

    from datahub_joins.api import JoinFinder

    finder = JoinFinder(store_dir, warn=warn, **settings)
    failures: dict[int, JoinsError] = {}
    answers = finder.search_many(
        asked, k, method=method, measure=measure, dialect=dialect, failures=failures if queries else None
    )
    for number, (found, (name, key)) in enumerate(zip(answers, asked, strict=True)):
        print_joins(found, output, with_sql=bool(dialect))
        if not found and number not in failures:
            click.echo(
                printable(f"No other table has a key that shares values with {name} ({', '.join(key)})."),
                err=True,
            )
    if failures:
        raise JoinsError("\n".join(f"query {number + 1}: {error}" for number, error in failures.items()))


def _read_queries(file: TextIO) -> list[tuple[str, list[str]]]:
    import msgspec

    class Query(msgspec.Struct):
        table: str
        columns: list[str]

    queries = []
    for number, line in enumerate(file, 1):
        try:
            if line.strip():
                query = msgspec.json.decode(line, type=Query)
                queries.append((query.table, query.columns))
        except msgspec.DecodeError as error:
            raise click.ClickException(f"{file.name}, line {number}: {error}.") from error
    return queries
