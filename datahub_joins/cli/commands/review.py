from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from datahub_joins.cli.options import store_option
from datahub_joins.cli.output import printable
from datahub_joins.errors import JoinsError

if TYPE_CHECKING:
    from datahub_joins.catalog.admin.review import Review, Subject, Verdict
    from datahub_joins.store import Store


def _review_options(command: Callable) -> Callable:
    local = click.option(
        "--local", is_flag=True, help="Leave the catalog alone, even if a server is configured."
    )
    return store_option(local(command))


@contextmanager
def _open(store_dir: Path, local: bool) -> Iterator[tuple["Review", "Store | None"]]:
    from datahub_joins.catalog.admin.review import Review
    from datahub_joins.catalog.server.graph_client import Catalog, NoServer, find_server
    from datahub_joins.store import Store

    try:
        catalog = Catalog(None if local else find_server())
    except NoServer:
        catalog = Catalog(None)
    except JoinsError as error:
        raise JoinsError(f"{error}\nWith --local, the decision goes to the store alone.") from None
    with ExitStack() as stack:
        wanted = store_dir.exists() or not catalog.online
        store = stack.enter_context(Store(store_dir, create=False)) if wanted else None
        yield Review(store, catalog), store


def _report(subject: "Subject", verdict: "Verdict") -> None:
    places = [
        place for place, keys in (("the store", subject.local), ("the catalog", subject.published)) if keys
    ]
    keys = subject.local or subject.published
    assert keys
    click.echo(printable(f"{keys[0]} → {keys[1]}: {verdict}, in {' and '.join(places)}."))


def _decide(ids: tuple[str, ...], verdict: "Verdict", store_dir: Path, local: bool) -> None:
    with _open(store_dir, local) as (session, _):
        subjects = [session.by_id(id_) for id_ in ids]
        session.decide(subjects, verdict)
    for subject in subjects:
        _report(subject, verdict)


@click.group()
def review() -> None:
    """Accept, reject or add a join.

    A decision goes to the store, and to the catalog if the `datahub` command has a server. It outlives
    rescans and retraining, and `retrain ranker` learns from it. In DataHub's UI, tag a join's page
    join-accepted or join-rejected instead.

    \b
    Examples:
      datahub-joins review reject 5d41402abc4b2a76b971
      datahub-joins review add sales/orders ref/stores --left-on store_no --right-on store_number
    """


@review.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@_review_options
def accept(ids: tuple[str, ...], store_dir: Path, local: bool) -> None:
    """Rank a join first, and keep it. ID is from `joins`, or from the join's page."""
    _decide(ids, "accepted", store_dir, local)


@review.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@_review_options
def reject(ids: tuple[str, ...], store_dir: Path, local: bool) -> None:
    """Never suggest a join again. ID is from `joins`, or from the join's page; `accept` undoes it."""
    _decide(ids, "rejected", store_dir, local)


@review.command()
@click.argument("left")
@click.argument("right")
@click.option(
    "--left-on", multiple=True, required=True, metavar="COL", help="A key column of LEFT. Repeat for more."
)
@click.option(
    "--right-on", multiple=True, required=True, metavar="COL", help="Its partner in RIGHT, in that order."
)
@_review_options
def add(
    left: str, right: str, left_on: tuple[str, ...], right_on: tuple[str, ...], store_dir: Path, local: bool
) -> None:
    """Accept a join that was not suggested. LEFT is the child; a table is a name or a dataset's URN.

    The next run of its recipe, or of `backfill`, measures the join and publishes it.
    """
    from datahub_joins.records.joins import Key, join_id, percent

    if not len(left_on) == len(right_on) == len(set(left_on)) == len(set(right_on)) <= 4:
        raise click.UsageError("--left-on and --right-on must pair 1 to 4 different columns of each table.")
    with _open(store_dir, local) as (session, store):
        subject = session.by_keys(Key(left, left_on), Key(right, right_on))
        session.decide([subject], "accepted")
        if store and (keys := subject.local):
            (join,) = (join for join in store.joins(keys[0].table) if join.id == join_id(*keys))
            click.echo(f"{join.id}: {percent(join.match_rate)} of rows match, {join.cardinality}.")
    _report(subject, "accepted")
