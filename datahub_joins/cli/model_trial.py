"""What `retrain freyja` and `retrain ranker` share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from datahub_joins.cli.console import progress_bars

if TYPE_CHECKING:
    from datahub_joins.discover.index.lake_index import LakeIndex
    from datahub_joins.measure.measurement import Measurer
    from datahub_joins.models.loading import Models
    from datahub_joins.store.model_shelf import ModelShelf
    from datahub_joins.train.retraining import Outcome
    from datahub_joins.workspace import Workspace

_NEXT_STEPS = {
    "ranker": "It learns most from its mistakes: reject wrong suggestions, `review add` missed joins, and try "
    "again. Decisions take effect without retraining.",
    "freyja": "Nothing needs doing. Try again once the lake holds other kinds of tables.",
}

rollback_option = click.option(
    "--rollback", is_flag=True, help="Go back to the model before the last retraining."
)


def roll_back(name: str, store_dir: Path, models: str | None) -> None:
    from datahub_joins.store import Store
    from datahub_joins.store.model_shelf import ModelShelf

    with Store(store_dir, create=False) as store:
        earlier = ModelShelf(store.models_location(models)).roll_back(f"{name}.txt")
    click.echo(f"The {'earlier retrained' if earlier else 'shipped'} {name} model is in use again.")


def try_model(
    train: "Callable[[Workspace, LakeIndex, Models, Measurer], Outcome]", store_dir: Path, models: str | None
) -> None:
    from datahub_joins.api import JoinFinder
    from datahub_joins.discover.index.lake_index import LakeIndex
    from datahub_joins.measure.measuring import CachedMeasurer
    from datahub_joins.models.loading import import_lightgbm

    import_lightgbm()  # If it cannot load, say so before the lake is read.
    with (
        progress_bars() as progress,
        JoinFinder(store_dir, models=models, progress=progress).workspace() as workspace,
    ):
        profiles = workspace.store.profiles()
        outcome = train(workspace, LakeIndex(profiles), workspace.models, CachedMeasurer(workspace, profiles))
        _conclude(workspace.model_shelf, outcome)


def _conclude(shelf: "ModelShelf", outcome: "Outcome") -> None:
    click.echo(
        f"On held-back tables, {outcome.measure}: old model {outcome.old:.3f}, new model {outcome.new:.3f}."
    )
    if not outcome.better:
        click.echo(f"The new model is no better, so the old one stays. {_NEXT_STEPS[outcome.model.name]}")
        return
    shelf.install(f"{outcome.model.name}.txt", outcome.model.content())
    click.echo(f"The new model is in {shelf.location}. The next scan uses it; --rollback undoes this.")
