"""Options of the commands that use the encoder."""

import click

from datahub_joins.encoder.sidecar.wire import BACKBONE_VARIABLE, TOKEN_VARIABLE

endpoint_option = click.option(
    "--endpoint",
    "endpoints",
    multiple=True,
    metavar="URL",
    help=f"A running sidecar, with its token in {TOKEN_VARIABLE}. Repeat to spread the work.  "
    "[default: the encoder runs on this machine]",
)
backbone_option = click.option(
    "--backbone",
    envvar=BACKBONE_VARIABLE,
    show_envvar=True,
    metavar="NAME_OR_FOLDER",
    help="A BERT- or RoBERTa-like encoder, on the model hub or in a folder.  [default: the adapter's own]",
)
device_option = click.option(
    "--device",
    type=click.Choice(["auto", "cuda", "mps", "cpu"]),
    default="auto",
    help="Where the encoder runs.",
)
