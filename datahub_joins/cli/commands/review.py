from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from datahub_joins.cli.console import warn
from datahub_joins.cli.options import format_option, store_option
from datahub_joins.cli.output import print_json, printable
from datahub_joins.errors import ESTIMATED, JoinsError
from datahub_joins.pipeline.typed_joins import STEP_FORMS, BadJoin, typed_condition, typed_join
from datahub_joins.records.specs import Key
from datahub_joins.wording import count_of, in_words, title_of

if TYPE_CHECKING:
    from datahub_joins.catalog.admin.review import Review, Subject
    from datahub_joins.pipeline.verdicts import Verdict


def _review_options(command: Callable) -> Callable:
    local = click.option(
        "--local", is_flag=True, help="Leave the catalog alone, even if a server is configured."
    )
    return store_option(local(command))


def _side_options(side: str) -> Callable[[Callable], Callable]:
    steps = click.option(
        f"--{side}-step",
        f"{side}_steps",
        multiple=True,
        metavar="[COL=]STEP",
        help=f"A step on a column of {side.upper()}. Repeat for more, in order."
        + (f" The steps: {STEP_FORMS}." if side == "left" else ""),
    )
    where = click.option(
        f"--{side}-where", multiple=True, metavar="COL=VALUE", help=f"Only these rows of {side.upper()}."
    )
    null = click.option(f"--{side}-where-null", multiple=True, metavar="COL", help="Only those without COL.")
    return lambda command: steps(where(null(command)))


@contextmanager
def _open(store_dir: Path, local: bool) -> Iterator["Review"]:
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
        yield Review(store, catalog)


def _report(subject: "Subject", verdict: "Verdict") -> None:
    places = [
        place for place, known in (("the store", subject.local), ("the catalog", subject.published)) if known
    ]
    click.echo(printable(f"{title_of(subject.spec)}: {verdict}, in {' and '.join(places)}."))


def _decide(ids: tuple[str, ...], verdict: "Verdict", store_dir: Path, local: bool) -> None:
    with _open(store_dir, local) as session:
        known = {each.pattern.id: each.pattern for each in session.patterns()}
        patterns = [known[id_] for id_ in ids if id_ in known]
        subjects = [session.by_id(id_) for id_ in ids if id_ not in known]
        session.decide(subjects, verdict)
        session.decide_patterns(patterns, in_use=verdict == "rejected")
    for subject in subjects:
        _report(subject, verdict)
    for pattern in patterns:
        effect = "in force" if verdict == "rejected" else "lifted. Its joins return with the next run"
        click.echo(printable(f"The pattern {pattern} is {effect}."))


@click.group()
def review() -> None:
    """Accept, reject or add joins, and keep these decisions in a file.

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
    """Rank a join first, and keep it. ID is from `joins`, or from the join's page. A pattern's id lifts it."""
    _decide(ids, "accepted", store_dir, local)


@review.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option(
    "--table", metavar="GLOB", help="In place of ids: the joins of these tables, or of this folder."
)
@click.option("--column", metavar="GLOB", help="The joins whose key, in those tables, has only such columns.")
@click.option("--to", metavar="GLOB", help="The joins with such a table on the other side.")
@click.option("--dry-run", is_flag=True, help="List what the pattern fits today, and change nothing.")
@_review_options
def reject(ids: tuple[str, ...], dry_run: bool, store_dir: Path, local: bool, **globs: str | None) -> None:
    """Never suggest a join again. ID is from `joins`, or from the join's page; `accept` undoes it.

    A pattern rejects the suggestions of later scans too, but no join that is accepted or declared.

    \b
    Examples:
      datahub-joins review reject --column 'etl_*' --dry-run
      datahub-joins review reject --table 'sandbox/*' --to 'finance/*'
    """
    given = {name: glob for name, glob in globs.items() if glob is not None}
    if bool(ids) == bool(given) or (ids and dry_run):
        raise click.UsageError("Give either ids, or a pattern with --table, --column, --to and --dry-run.")
    if ids:
        _decide(ids, "rejected", store_dir, local)
        return
    from datahub_joins.store.join_patterns import JoinPattern

    pattern = JoinPattern(**given)
    with _open(store_dir, local) as session:
        fitting = session.suggestions_that_fit(pattern)
        if not dry_run:
            session.decide_patterns([pattern], in_use=True)
    for spec in fitting:
        click.echo(printable(title_of(spec)))
    undo = "Nothing was changed." if dry_run else f"`review accept {pattern.id}` lifts it."
    click.echo(printable(f"The pattern {pattern} fits {count_of(len(fitting), 'suggestion')} today. {undo}"))


@review.command("list")
@format_option
@_review_options
def list_(output: str, store_dir: Path, local: bool) -> None:
    """List the decisions and the patterns, oldest first, with the declared keys."""
    from datahub_joins.pipeline.verdicts import listed

    with _open(store_dir, local) as session:
        entries = listed(session.decisions(), session.patterns())
    if output == "json":
        print_json(entries)
    elif not entries:
        click.echo("Nothing has been decided. `joins` lists the suggestions to review.", err=True)
    for each in entries if output != "json" else ():
        day = date.fromtimestamp(each.decided_at).isoformat() if each.decided_at else ""
        subject = title_of(each.spec) if each.spec else f"every join like {each.pattern}"
        click.echo(f"{each.id}  {each.verdict}  {day:10}  {printable(subject)}")


@review.command()
@_review_options
def export(store_dir: Path, local: bool) -> None:
    """Print the decisions as a YAML file to keep in git."""
    from datahub_joins.pipeline.decision_files import decisions_text

    with _open(store_dir, local) as session:
        text = decisions_text(session.decisions(), session.patterns(), session.baselines(), warn)
    click.echo(text.encode(), nl=False)  # UTF-8, whatever the terminal's encoding is.


@review.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@_review_options
def import_(file: Path, store_dir: Path, local: bool) -> None:
    """Record the decisions of a file like the one that `review export` prints. Other decisions stay."""
    from datahub_joins.catalog.admin.decision_import import import_decisions

    with _open(store_dir, local) as session:
        click.echo(f"{count_of(import_decisions(session, file, warn), 'new decision')} recorded.")


@review.command()
@click.argument("left")
@click.argument("right")
@click.option(
    "--left-on", multiple=True, required=True, metavar="COL", help="A key column of LEFT. Repeat for more."
)
@click.option(
    "--right-on", multiple=True, required=True, metavar="COL", help="Its partner in RIGHT, in that order."
)
@_side_options("left")
@_side_options("right")
@click.option(
    "--glue", metavar="TEXT", help="What goes between the parts of a split key.  [default: nothing]"
)
@click.option("--at", metavar="COL", help="A time in LEFT, which picks the version of the row in RIGHT.")
@click.option("--valid-from", metavar="COL", help="When a version in RIGHT starts.")
@click.option("--valid-to", metavar="COL", help="When it ends. A null leaves either end open.")
@click.option("--end-included", is_flag=True, help="A version is still valid at its end.")
@_review_options
def add(
    left: str,
    right: str,
    left_on: tuple[str, ...],
    right_on: tuple[str, ...],
    store_dir: Path,
    local: bool,
    **how: Any,
) -> None:
    """Accept a join that was not suggested. LEFT is the child; a table is a name or a dataset's URN.

    The next run of its recipe, or of `backfill`, measures the join and publishes it. The values, prefixes and
    field names that you type are published as typed, so give none that is private.

    Where one side has a single column and the other several, those are put together. In COL=…, a column whose
    name holds = or : goes in double quotes.

    \b
    Examples:
      datahub-joins review add invoices customers --left-on customer --right-on id --left-step drop-prefix:cus_
      datahub-joins review add sites zones --left-on code --right-on area --right-on no --glue -
      datahub-joins review add notes tickets --left-on about_id --right-on id --left-where about=Ticket
      datahub-joins review add sales reps --left-on rep --right-on rep \\
          --at sold_on --valid-from since --valid-to until
    """
    try:
        for side in ("left", "right"):
            how[f"{side}_where"] = _condition(how[f"{side}_where"], how.pop(f"{side}_where_null"))
        spec = typed_join(Key(left, left_on), Key(right, right_on), **how)
    except BadJoin as error:
        raise click.UsageError(printable(error)) from None
    with _open(store_dir, local) as session:
        subject = session.by_spec(spec)
        session.decide([subject], "accepted")
        if session.store and (own := subject.local):
            (join,) = (join for join in session.store.joins(own.left.table) if join.id == own.id)
            click.echo(f"{join.id}: {' · '.join(in_words(join).facts)}")
            if not join.measured:
                warn(ESTIMATED)
    _report(subject, "accepted")


def _condition(values: tuple[str, ...], nulls: tuple[str, ...]) -> tuple[str, str | None] | None:
    conditions = [*map(typed_condition, values), *((column, None) for column in nulls)]
    if len(conditions) > 1:
        raise BadJoin("Each side takes one condition at most.")
    return conditions[0] if conditions else None
