import os
from importlib.util import find_spec
from pathlib import Path

import click
from click.core import ParameterSource

from datahub_joins.cli.options import dialect_option, store_option
from datahub_joins.errors import MissingExtra


@click.command()
@click.option(
    "--catalog", is_flag=True, help="Answer from DataHub, at the server that the `datahub` command uses."
)
@click.option(
    "--refresh",
    type=click.FloatRange(min=0),
    default=300,
    metavar="SECONDS",
    help="With --catalog, read the catalog again once the last reading is this old.",
)
@dialect_option
@store_option
@click.pass_context
def mcp(context: click.Context, catalog: bool, refresh: float, dialect: str | None, store_dir: Path) -> None:
    """Serve the joins to agents, over standard input and output.

    This is a Model Context Protocol server, which an agent's client starts. Its tools list a table's joins, write a
    query over several tables, explain a missing join and check the joins in SQL. They read no table and change nothing.

    \b
    Examples:
      datahub-joins mcp --store /data/.datahub-joins
      datahub-joins mcp --catalog --dialect trino
    """
    if context.get_parameter_source("store_dir" if catalog else "refresh") is ParameterSource.COMMANDLINE:
        raise click.UsageError(
            "Give --catalog or --store, not both." if catalog else "--refresh goes with --catalog."
        )
    if not find_spec("mcp"):
        raise MissingExtra("Serving agents", "mcp")
    from datahub_joins.agents.mcp_server import serve

    if catalog:
        from datahub_joins.agents.catalog_origin import CatalogOrigin
        from datahub_joins.catalog.server.graph_client import find_server
        from datahub_joins.catalog.state.sealing import SECRET_VARIABLE

        serve(CatalogOrigin(find_server(), os.environ.get(SECRET_VARIABLE, ""), refresh), dialect)
    else:
        from datahub_joins.agents.store_origin import StoreOrigin

        serve(StoreOrigin(store_dir), dialect)
