"""What people read of a join. DataHub renders it as Markdown with HTML, so every name is escaped."""

import functools
import re
import string
from collections import defaultdict
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from msgspec.structs import replace

from datahub_joins.catalog.state.catalog_records import End, JoinRecord, KeyColumn, env_in
from datahub_joins.records.joins import derivation_of
from datahub_joins.records.specs import JoinSpec
from datahub_joins.wording import JoinWords, pairs_of, title_of

ACCEPT_TAG, REJECT_TAG = "join-accepted", "join-rejected"
_ESCAPES = str.maketrans({mark: f"\\{mark}" for mark in string.punctuation} | dict.fromkeys("\r\n", " "))
_NAME_LENGTH = 36
_DERIVATION_LENGTH = 240


def escape(text: str) -> str:
    return text.translate(_ESCAPES)


def shorten(text: str, length: int = _NAME_LENGTH) -> str:
    """Cut in the middle, since the names in a lake differ at either end."""
    if len(text) <= length:
        return text
    return f"{text[: length // 3]}…{text[length // 3 + 1 - length :]}"


@functools.lru_cache(maxsize=4096)  # Each join of a table links to it several times.
def link(label: str, urn: str, tab: str = "") -> str:
    # The UI decodes a URN twice unless its own percent signs are masked like this.
    target = quote(urn.replace("%", "{{encoded_percent}}"), safe="")
    return f"[{escape(label)}](dataset/{target}{tab})"


def _environment(join: JoinRecord, end: End) -> str:
    return f" in {env_in(end.table)}" if join.crosses_environments else ""


def _table_link(join: JoinRecord, end: End) -> str:
    return link(shorten(end.name), end.table) + escape(_environment(join, end))


def words(join: JoinRecord, table: str | None = None) -> JoinWords:
    """As the table with this URN sees the join, or else its left table."""
    subject = join.subject
    left, right = (
        replace(side, table=end.name + _environment(join, end))
        for side, end in ((subject.left, join.left), (subject.right, join.right))
    )
    return JoinWords(
        join, JoinSpec(left, right, join.crosswalk), table == join.right.table != join.left.table
    )


def titles(joins: Iterable[JoinRecord]) -> dict[str, str]:
    """By id, the names of the pages. Joins of one child that would share a name add the key that differs."""
    namesakes = defaultdict(list)
    for join in joins:
        left, right = (shorten(end.name) + _environment(join, end) for end in (join.left, join.right))
        namesakes[join.left.table, left, right].append(join)
    named = {}
    for (_, left, right), group in namesakes.items():
        keys = zip(_differences(group, 0), _differences(group, 1), strict=True)
        names = [f"{left}{ours} ⋈ {right}{theirs}" for ours, theirs in keys]
        for join, name in zip(group, names, strict=True):
            named[join.id] = name if names.count(name) == 1 else f"{name} #{join.id[:6]}"
    return named


def _differences(joins: Sequence[JoinRecord], side: int) -> list[str]:
    """For each join, the parts of that side's key that not all of them have."""
    keys = [[pair[side] for pair in pairs_of(join.subject)] for join in joins]
    own = [", ".join(part for part in key if any(part not in other for other in keys)) for key in keys]
    return [part and f" ({shorten(part)})" for part in own]


def badge(join: JoinRecord) -> str:
    """What a card shows beside the page's name."""
    said = words(join)
    return f"doubtful, {said.brief}" if said.standing == "doubtful" else said.brief


def describe(join: JoinRecord) -> str:
    """One line of plain text, for a terminal."""
    said = words(join)
    return f"{title_of(said.spec)}: {', '.join(said.facts)}"


def column_label(join: JoinRecord, targets: Sequence[KeyColumn]) -> str:
    """What a child's column points to, as plain text."""
    target = f"{join.right.name.rpartition('/')[2]}.{' + '.join(column.name for column in targets)}"
    how = f" ({shorten(derivation_of(join.spec), _DERIVATION_LENGTH)})" if join.spec else ""
    return shorten(target, 100) + how


def statement(join: JoinRecord) -> str:
    """The SQL for the Queries tab. It shows only two short lines, so these name the tables and the columns."""
    on = " AND ".join(words(join).pairs)
    summary = [f"{shorten(join.left.name, 30)} JOIN {shorten(join.right.name, 30)}", f"ON {on}"]
    # A line break in a name would end the comment.
    return "".join(f"-- {' '.join(line.split())}\n" for line in summary) + join.sql


def _pairs(said: JoinWords) -> list[str]:
    return [escape(shorten(pair, _DERIVATION_LENGTH)) for pair in said.pairs]


def entry(join: JoinRecord, table: str, page: str | None) -> str:
    """A join in this table's property. DataHub shows about three lines of it, so all that warns is in the first two."""
    said = words(join, table)
    partner = _table_link(join, join.left if said.from_right else join.right)
    headline = link(said.headline, page, "/Documentation") if page else escape(said.headline)
    lines = [
        [f"{said.verb} {partner}", said.standing],
        [headline, said.cardinality, "" if said.from_right else said.growth],
        *([pair] for pair in _pairs(said)),
        [said.usage],
    ]
    return "\n".join(" · ".join(filter(None, line)) for line in lines if any(line))


def documentation(join: JoinRecord) -> str:
    """The join's page. Its first sentence stands alone, since the sidebar shows little more."""
    said = words(join)
    left, right = (_table_link(join, end) for end in (join.left, join.right))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", join.sql))])
    outer = join.evidence.left_keyless and "LEFT JOIN" in join.sql  # A comment may stand in for the SQL.
    parts = [
        f"{left} {said.verb} {right} on {' and '.join(_pairs(said))}: {said.headline}.",
        *(f"**{escape(caution)}**" for caution in said.cautions),
        "\n".join(f"- {escape(reason)}" for reason in join.evidence.reasons),
        f"The SQL is a left join, which keeps every row of {escape(said.table)}." if outer else "",
        f"{fence}sql\n{join.sql}\n{fence}",
        "\n".join(f"- {escape(label)}: {figure}" for label, figure in said.figures),
        f"To review this join, tag this page `{ACCEPT_TAG}` or `{REJECT_TAG}`, "
        f"or run `datahub-joins review accept {join.id}`.",
    ]
    return "\n\n".join(filter(None, parts))
