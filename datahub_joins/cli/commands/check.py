from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from datahub_joins.cli.budget_options import budget_options
from datahub_joins.cli.console import progress_bars, warn
from datahub_joins.cli.join_ids import with_store_ids
from datahub_joins.cli.options import dialect_option, format_option, store_option
from datahub_joins.cli.output import print_json, print_sql, printable

if TYPE_CHECKING:
    from datahub_joins.api import JoinFinder
    from datahub_joins.records.levels import Check

_COLOURS = {"holds": "green", "broken": "red", "unchecked": "yellow"}


@click.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--accept", is_flag=True, help="Take today's figures of these joins as their new level.")
@click.option("--local", is_flag=True, help="With --accept: leave the catalog alone.")
@click.option(
    "--tolerance",
    type=click.FloatRange(0, 1),
    default=0,
    metavar="SHARE",
    help="Let this share of rows be worse than when the join was accepted, such as 0.001.",
)
@format_option
@dialect_option
@budget_options
@store_option
def check(
    ids: tuple[str, ...],
    accept: bool,
    local: bool,
    tolerance: float,
    output: str,
    dialect: str | None,
    store_dir: Path,
    **settings: Any,
) -> None:
    """Measure the accepted and declared joins on today's data.

    A join is broken if it matches fewer rows than when it was accepted, has begun to multiply rows, or has lost a
    table or a column. It then comes with the SQL that lists the orphans or the repeated keys. The exit status is 1
    if any join is broken or cannot be measured. No scan is needed first, and none makes a broken join pass.

    \b
    Examples:
      datahub-joins check
      datahub-joins check --accept 5d41402abc4b2a76b971
    """
    from datahub_joins.api import JoinFinder

    if accept and not ids:
        raise click.UsageError("--accept needs the id of each join whose level is to change.")
    with progress_bars() as progress:
        finder = JoinFinder(store_dir, progress=progress, warn=warn, **settings)
        if accept:
            checks = _accept(finder, ids, local)
        else:
            checks = finder.check(with_store_ids(ids, store_dir), tolerance=tolerance, dialect=dialect)
    if output == "json":
        print_json(checks)
    else:
        _print(checks)
    click.echo(f"New levels accepted: {len(checks):,}." if accept else _summary(checks), err=True)
    if any(each.status != "holds" for each in checks):
        raise SystemExit(1)


def _accept(finder: "JoinFinder", ids: Sequence[str], local: bool) -> list["Check"]:
    if local:
        return finder.accept_level(ids)
    from datahub_joins.catalog.admin.new_levels import accept_levels

    return accept_levels(ids, finder.store, finder.accept_level)


def _print(checks: Sequence["Check"]) -> None:
    from datahub_joins.wording.level_words import level_in_words

    for each in checks:
        label = click.style(f"{each.status:10}", fg=_COLOURS[each.status])
        now = f": {level_in_words(each.now)}" if each.now else ""
        click.echo(f"{label}{each.id}  {printable(f'{each.left} → {each.right}')}{now}")
        if each.status != "holds":
            was = f" As {each.origin}: {level_in_words(each.accepted)}." if each.accepted else ""
            click.echo(f"    {printable(each.message)}{was}")
            if each.sql:
                print_sql(each.sql)


def _summary(checks: Sequence["Check"]) -> str:
    if not checks:
        return (
            "No join is accepted or declared, so none was checked. `datahub-joins review accept ID` adds one."
        )
    counts = Counter(each.status for each in checks)
    advice = " If a change is meant, `check --accept ID` takes the new level, and `review reject ID` gives the join up."
    return (
        f"Joins: {counts['holds']:,} hold, {counts['broken']:,} broken, {counts['unchecked']:,} unchecked."
        + advice * bool(counts["broken"])
    )
