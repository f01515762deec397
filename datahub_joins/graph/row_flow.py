"""What becomes of the first table's rows in a query over several tables."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from datahub_joins.graph.hops import Hop
from datahub_joins.wording import count_of


class StepRows(Struct, frozen=True):
    table: str
    rows: int
    """Those of the query up to and including this table."""
    unmatched: int
    """The first table's rows that an inner join loses here, or for which a left join finds no row of this table."""


class RowFlow(Struct, frozen=True):
    table: str
    rows_in: int
    rows_out: int
    rows_kept: int
    """How many of the first table's rows are in the result."""
    steps: tuple[StepRows, ...]
    measured: bool
    note: str = ""
    """Why the figures are estimates."""

    @classmethod
    def of(cls, table: str, rows: int, steps: Sequence[StepRows], left: bool, note: str = "") -> "RowFlow":
        kept = rows if left else max(rows - sum(step.unmatched for step in steps), 0)
        return cls(table, rows, steps[-1].rows, kept, tuple(steps), not note, note)

    def lines(self) -> Iterator[str]:
        about = "" if self.measured else "about "
        fate = "find no row in it" if self.rows_kept == self.rows_in else "are lost here"
        yield f"Rows in: {about}{self.rows_in:,} of {self.table}"
        for step in self.steps:
            missed = f"; {about}{step.unmatched:,} of {self.table} {fate}" * bool(step.unmatched)
            yield f"  With {step.table}: {about}{count_of(step.rows, 'row')}{missed}"
        yield f"Rows out: {about}{self.rows_out:,}, from {about}{count_of(self.rows_kept, 'row')} of {self.table}"
        if self.note:
            yield self.note


def estimated_flow(hops: Sequence[Hop], rows_in: int, left: bool, cause: str) -> RowFlow:
    """From each join's own figures, as if the joins were independent."""
    first = hops[0].source.table
    rows, kept, steps = float(rows_in), float(rows_in), []
    reaching = {first: 1.0}  # The share of the first table's rows that have a row of each table.
    for hop in hops:
        matched = hop.rows[0] / max(sum(hop.rows), 1)
        share = reaching[hop.source.table] * matched
        reaching.setdefault(hop.target.table, share)
        rows *= 1 + share * (hop.row_growth - 1) if left else matched * hop.row_growth
        unmatched = rows_in * (1 - share) if left else kept * (1 - matched)
        kept -= unmatched
        steps.append(StepRows(hop.target.table, round(rows), round(unmatched)))
    return RowFlow.of(
        first, rows_in, steps, left, f"These are estimated from each join's own figures, because {cause}."
    )
