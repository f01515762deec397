"""Options that several commands share."""

from pathlib import Path

import click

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
    is_flag=True,
    help="Leave the encoder out, and with it keys that are spelled quite differently.",
)
