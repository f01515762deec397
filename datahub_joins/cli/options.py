"""Options that several commands share.

Those that set up a `JoinFinder` are named as its fields, so a command passes them on as `**settings`.
"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from datahub_joins.errors import JoinsError
from datahub_joins.records.joins import MIN_CONFIDENCE

if TYPE_CHECKING:
    from datahub_joins.storage.access import Access

store_option = click.option(
    "--store",
    "store_dir",
    type=click.Path(file_okay=False, path_type=Path),
    default=".datahub-joins",
    help="Folder that keeps profiles, joins and decisions.",
)
models_option = click.option(
    "--models",
    envvar="DATAHUB_JOINS_MODELS",
    show_envvar=True,
    metavar="FOLDER_OR_URI",
    help="Where retrained models are kept.  [default: the store's models folder]",
)
format_option = click.option(
    "--format",
    "output",
    type=click.Choice(["table", "json"]),
    default="table",
    help="How to print the result.",
)
no_semantic_option = click.option(
    "--no-semantic",
    "semantic",
    is_flag=True,
    callback=lambda _context, _option, given: not given,
    help="Leave the encoder out, so that a scan finds no fuzzy joins.",
)
min_confidence_option = click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    default=MIN_CONFIDENCE,
    help="Suggest nothing less likely.",
)
crosswalks_option = click.option(
    "--crosswalks", metavar="FOLDER_OR_URI", help="Where fuzzy joins' crosswalks go.  [default: in the store]"
)
access_option = click.option(
    "--access",
    "recipe",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="RECIPE",
    help="Reach the files and databases with this recipe's credentials.  [default: those of the environment]",
)


def _encodings(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if not given:
        return {}
    from datahub_joins.lake.formats.encodings import encoding_rules

    rules = (rule.rpartition("=") for rule in given)
    try:
        return encoding_rules({pattern or "*": name for pattern, _, name in rules})
    except JoinsError as error:
        raise click.BadParameter(str(error)) from None


encoding_option = click.option(
    "--encoding",
    multiple=True,
    callback=_encodings,
    metavar="[PATTERN=]NAME",
    help="The encoding of text that is not UTF-8, for all tables or for some: cp1250, 'pl/*=cp1250'.  "
    "[default: a guess]",
)


def _dialect(_context: click.Context, _option: click.Parameter, given: str | None) -> str | None:
    from datahub_joins.sql.engines import engine_for

    try:
        return engine_for(given).dialect if given else None
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


dialect_option = click.option(
    "--dialect",
    callback=_dialect,
    metavar="NAME",
    help="Write the SQL for this engine: duckdb, postgres, trino, athena, spark, databricks, or another of "
    "sqlglot's dialects.  [default: duckdb]",
)


def access_of(recipe: Path | None) -> "Access":
    from datahub_joins.storage.access import Access

    if not recipe:
        return Access()
    from datahub_joins.catalog.admin.recipe_files import lake_config

    return lake_config(recipe).access()
