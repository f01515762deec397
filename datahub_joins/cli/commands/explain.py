from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from datahub_joins.cli.options import dialect_option, format_option, store_option
from datahub_joins.cli.output import print_json, print_sql, print_summary, print_wrapped

if TYPE_CHECKING:
    from datahub_joins.records.joins import Join


@click.command()
@click.argument("left")
@click.argument("right")
@format_option
@dialect_option
@store_option
def explain(left: str, right: str, output: str, dialect: str | None, store_dir: Path) -> None:
    """Say why two tables were, or were not, suggested to each other.

    Gives each suggested join with its evidence and SQL, then the joins that came closest and what ruled them out.

    \b
    Example:
      datahub-joins explain sales/orders ref/stores
    """
    from datahub_joins.api import JoinFinder
    from datahub_joins.wording import percent, title_of

    found = JoinFinder(store_dir).explain(left, right, dialect=dialect)
    if output == "json":
        print_json(found)
        return
    if not found.suggested:
        _say(f"No join of {found.left} and {found.right} is suggested.")
    for join in found.suggested:
        _explain_join(join)
    for decision in found.rejected:
        _say(f"Rejected in review: {title_of(decision.subject)}", decision.id)
    for miss in found.turned_down:
        rate = f"{percent(miss.match_rate)} of rows with a key match"
        _say(f"Not suggested: {miss.left} → {miss.right}", rate, [miss.objection])
    if found.remarks:
        _say("Other columns:", reasons=found.remarks)


def _explain_join(join: "Join") -> None:
    from datahub_joins.wording import in_words

    said = in_words(join)
    print_summary(join, "Suggested: ")
    for caution in said.cautions:
        print_wrapped(caution, "  ! ")
    if join.evidence.left_keyless:
        print_wrapped(f"This SQL drops the keyless rows of {said.table}. `path --left` keeps them.", "  ! ")
    for reason in join.evidence.reasons:
        print_wrapped(reason, "  - ")
    click.echo()
    print_sql(join.sql)
    click.echo()
    for label, figure in said.figures:
        if label not in ("Cardinality", "Confidence"):  # The summary has them.
            print_wrapped(f"{label}: {figure}", "  ")
    click.echo()


def _say(heading: str, figure: str = "", reasons: Sequence[str] = ()) -> None:
    print_wrapped(heading, bold=True)
    if figure:
        print_wrapped(figure, "    ")
    for reason in reasons:
        print_wrapped(reason, "  - ")
    click.echo()
