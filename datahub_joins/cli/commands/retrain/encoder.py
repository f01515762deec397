import os
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from datahub_joins.cli.encoder_options import backbone_option, device_option
from datahub_joins.cli.options import models_option, store_option
from datahub_joins.encoder.training.settings import Settings

if TYPE_CHECKING:
    from datahub_joins.encoder.training.retrain import Retrained

_TOKEN_VARIABLE = "DATAHUB_JOINS_DESCRIBE_TOKEN"


@click.command()
@click.option("--catalog", is_flag=True, help="Read column descriptions and glossary terms from DataHub.")
@click.option(
    "--describe-with",
    metavar="MODEL",
    help="An instruction model that writes the missing descriptions, here unless an endpoint is named.",
)
@click.option(
    "--describe-endpoint",
    metavar="URL",
    help=f"An OpenAI-style API that runs that model, with its key in {_TOKEN_VARIABLE}. "
    "It is sent the names of tables and columns.",
)
@click.option("--send-values", is_flag=True, help="Also send that endpoint five values of each column.")
@click.option("--epochs", type=click.IntRange(min=1), default=Settings.epochs, help="Passes over the tables.")
@click.option(
    "--keys-per-epoch", type=click.IntRange(min=1), help="[default: one for each table, and at least 512]"
)
@click.option(
    "--learning-rate",
    type=click.FloatRange(min=0, max=1, min_open=True),
    default=Settings.learning_rate,
    help="AdamW's, at its peak.",
)
@click.option("--rollback", is_flag=True, help="Go back to the weights that the last retraining replaced.")
@device_option
@backbone_option
@models_option
@store_option
def encoder(
    catalog: bool,
    describe_with: str | None,
    describe_endpoint: str | None,
    send_values: bool,
    epochs: int,
    keys_per_epoch: int | None,
    learning_rate: float,
    rollback: bool,
    device: str,
    backbone: str | None,
    models: str | None,
    store_dir: Path,
) -> None:
    """Train the encoder on your lake, with no labels.

    It learns from the samples that `profile` or `scan` left in the store. A fifth of the tables is held
    back, and the new weights are installed only if they score better there. If a run is stopped, the same
    command goes on from its last checkpoint. A column with no description is described by its name.
    The fuzzy matcher is recalibrated for the new weights, and installed with them.

    \b
    Examples:
      datahub-joins profile ./lake && datahub-joins retrain encoder
      datahub-joins retrain encoder --catalog --describe-with HuggingFaceTB/SmolLM2-135M-Instruct
    """
    if describe_endpoint and not describe_with:
        raise click.UsageError("--describe-endpoint needs the model's name in --describe-with.")
    if send_values and not describe_endpoint:
        raise click.UsageError("--send-values needs --describe-endpoint.")

    from datahub_joins.cli.console import progress_bars
    from datahub_joins.encoder.weights import ADAPTER_FILE, require_modules
    from datahub_joins.store import Store
    from datahub_joins.store.model_shelf import ModelShelf

    if rollback:
        if models is None:
            with Store(store_dir, create=False) as store:
                models = store.models_location()
        earlier = ModelShelf(models).roll_back(ADAPTER_FILE)
        click.echo(f"The {'earlier retrained' if earlier else 'shipped'} encoder is in use again.")
        return

    require_modules("Training the encoder", "sklearn", "transformers")
    from datahub_joins.encoder.hardware import choose_device
    from datahub_joins.encoder.sidecar.chat import ChatDescriber
    from datahub_joins.encoder.training.descriptions import LocalDescriber, describe_missing
    from datahub_joins.encoder.training.key_corpus import choose_tables, read_samples
    from datahub_joins.encoder.training.retrain import retrain_encoder
    from datahub_joins.models.loading import import_lightgbm, matcher_file
    from datahub_joins.train.recalibration import install_matcher

    import_lightgbm()  # Recalibrating needs it. If it cannot load, say so before hours of training.
    chosen = choose_device(device)
    with Store(store_dir, create=False) as store, progress_bars() as progress:
        profiles = choose_tables(store.profiles())
        descriptions = {}
        if catalog:
            from datahub_joins.catalog.admin.column_descriptions import column_descriptions

            descriptions = column_descriptions(profiles)
        tables = read_samples(store, profiles, descriptions)
        if describe_with and describe_endpoint:
            token = os.environ.get(_TOKEN_VARIABLE)
            with closing(
                ChatDescriber(describe_endpoint, describe_with, token=token, sees_values=send_values)
            ) as chat:
                tables = describe_missing(store, tables, chat, progress)
        elif describe_with:
            tables = describe_missing(store, tables, LocalDescriber(describe_with, chosen.type), progress)
        described = [column.description is not None for table in tables for column in table.columns]
        click.echo(f"{sum(described)} of {len(described)} columns have a description.", err=True)
        location = store.models_location(models)
        shelf = ModelShelf(location)
        result = retrain_encoder(
            tables,
            location,
            Settings(epochs=epochs, keys_per_epoch=keys_per_epoch, learning_rate=learning_rate),
            chosen,
            backbone=backbone,
            checkpoint_file=store.folder / "encoder-checkpoint.safetensors",
            progress=progress,
            before_install=lambda weights: install_matcher(shelf, weights, tables, chosen),
        )
    _report(result, location)
    if result.installed and shelf.current(matcher_file(result.installed)):
        click.echo("The fuzzy matcher is recalibrated for it.")
    elif result.installed:
        click.echo("The lake has too few names to recalibrate the fuzzy matcher, so the shipped one stays.")


def _report(result: "Retrained", location: str) -> None:
    old, new = result.old, result.new
    click.echo(f"Trained on {result.trained_on} tables, and scored on {result.held_back} others.")
    if old.cells is not None:
        click.echo(f"Cells found from another spelling: {old.cells:.1%} before, {new.cells:.1%} after")
    click.echo(f"Keys found from their other rows:  {old.keys:.1%} before, {new.keys:.1%} after")
    if result.installed:
        click.echo(f"Installed {result.installed} in {location}. Restart any running sidecar to use it.")
    else:
        click.echo("The new weights are no better, so the old ones stay.")
