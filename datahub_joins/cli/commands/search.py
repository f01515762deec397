from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click

from datahub_joins.cli.console import warn
from datahub_joins.cli.encoder_options import backbone_option, endpoint_option
from datahub_joins.cli.options import format_option, models_option, no_semantic_option, store_option
from datahub_joins.cli.output import print_joins, printable
from datahub_joins.cli.scanning import optional_encoder
from datahub_joins.cli.startup import import_lightgbm_alone
from datahub_joins.errors import JoinsError

if TYPE_CHECKING:
    from datahub_joins.scan.searching import Method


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
@format_option
@endpoint_option
@backbone_option
@models_option
@store_option
def search(
    table: str | None,
    columns: tuple[str, ...],
    queries: TextIO | None,
    k: int,
    method: "Method",
    measure: bool,
    no_semantic: bool,
    output: str,
    endpoints: tuple[str, ...],
    backbone: str | None,
    models: str | None,
    store_dir: Path,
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

    from datahub_joins.scan.searching import StoreSearch
    from datahub_joins.store import Store

    import_lightgbm_alone()
    failures = []
    semantic = method == "best" and not no_semantic
    with (
        Store(store_dir, create=False) as store,
        optional_encoder(semantic, endpoints, store.models_location(models), backbone) as encoder,
    ):
        searcher = StoreSearch(store, models=models, encoder=encoder)
        for number, (name, key) in enumerate(asked, 1):
            try:
                found = searcher.search(name, key, k, method=method, measure=measure)
            except JoinsError as error:
                if not queries:
                    raise
                # An empty answer keeps the later lines in step with their queries.
                print_joins([], output)
                failures.append(f"query {number}: {error}")
                continue
            if measure and not all(join.measured for join in found):
                warn(
                    "some tables could not be read whole, or have changed or moved, so their figures are estimates"
                )
            print_joins(found, output)
            if not found:
                click.echo(
                    printable(f"No other table has a key that shares values with {name} ({', '.join(key)})."),
                    err=True,
                )
    if failures:
        raise JoinsError("\n".join(failures))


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
