"""What `retrain freyja` and `retrain ranker` share."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from datahub_joins.store.models import ModelShelf
    from datahub_joins.train.retraining import Outcome

rollback_option = click.option(
    "--rollback", is_flag=True, help="Go back to the model before the last retraining."
)


def roll_back(shelf: "ModelShelf", name: str) -> None:
    earlier = shelf.roll_back(f"{name}.txt")
    click.echo(f"The {'earlier retrained' if earlier else 'shipped'} {name} model is in use again.")


def conclude(shelf: "ModelShelf", outcome: "Outcome") -> None:
    click.echo(
        f"On held-back tables, {outcome.measure}: old model {outcome.old:.3f}, new model {outcome.new:.3f}."
    )
    if not outcome.better:
        click.echo("The new model is no better, so the old one stays.")
        return
    shelf.install(f"{outcome.model.name}.txt", outcome.model.content())
    click.echo(f"The new model is in {shelf.location}. The next scan uses it; --rollback undoes this.")
