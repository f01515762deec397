"""Whether a table's first row is a header. Each cell is weighed against its column, and in doubt the row is data."""

import math
import re
from collections.abc import Callable, Collection, Sequence
from operator import mul
from statistics import fmean
from typing import NamedTuple

from datahub_joins.sources.name_evidence import (
    holds_identifier,
    is_day,
    is_name,
    is_number,
    is_period,
    is_personal,
    is_question,
    name_model,
    name_odds,
    shape,
    wording_odds,
)

Row = Sequence[str]
MISSING = frozenset(("", "na", "n/a", "nan", "null", "none", "unknown", "\\n", "-", "?"))

# All of these are log-odds. A cell's vote is bounded, so that one odd cell cannot outweigh the others.
_MOST_FOR, _MOST_AGAINST = 4.0, -6.0
_NEEDED = 0.5
_PLAIN_HEADER = 2.0
_KNOWN = 6.0
_BEYOND_DOUBT = 15.0
_COMPARED_CELLS = 8
_WORDED_CELLS = 4
_FEW_WORDS = re.compile(r"\D{1,20}").fullmatch


class KnownNames(NamedTuple):
    """What a table's columns are said to be called."""

    hinted: Collection[str] = ()
    """These only tip a doubt, since a catalog may have taken any first row for a header."""
    typed: Collection[str] = ()
    """The row that holds a name that the user asks for is the header."""


NO_NAMES = KnownNames()


def is_header(first: Row, body: Sequence[Row], known: KnownNames = NO_NAMES) -> bool:
    cells = [cell.strip() for cell in first]
    if {name.lower() for name in known.typed} & {cell.lower() for cell in cells if cell}:
        return True
    worded = [name_odds(cell) for cell in cells if cell]
    if len(worded) > 1 and min(worded) > 0 and sum(worded) > _PLAIN_HEADER * (len(worded) + 1):
        return True
    body = [row for row in body if row != first]
    counting = _counting_cells(cells)
    stems = [{name.lower().removesuffix("s") for name in names if name} for names in (cells, known.hinted)]
    odds = _KNOWN if stems[0] <= stems[1] else 0.0
    for at, cell in enumerate(cells):
        if cell.lower() in MISSING:
            continue
        below = filled_cells(body, at)
        if _heads_a_period(cell, below):
            odds += _MOST_FOR / 2
        elif at not in counting:
            vote = _vote(cell, below)
            # A column that is empty but for its first cell is no sign of data, unless that cell is a person.
            odds += vote if below or len(body) < 3 or is_personal(cell) else max(vote, 0.0)
        elif not cells[0]:  # pandas numbers unnamed columns, and leaves the cell above its index blank.
            odds += _NEEDED
        if abs(odds) > _BEYOND_DOUBT:
            break
    return odds > _NEEDED or _is_plainer_than_its_columns(cells, body)


def _is_plainer_than_its_columns(cells: Row, body: Sequence[Row]) -> bool:
    """Whether each cell is a far more ordinary word than those below it, as `Lake,Island` is above proper names.

    A row of data is as likely to be the least plain as the plainest, so it seldom leads in all its columns.
    """
    leads = []
    for at, cell in enumerate(cells):
        below = list(dict.fromkeys(filled_cells(body, at)))
        if not _FEW_WORDS(cell) or is_personal(cell) or cell in below or len(below) < 3:
            return False
        leads.append(_plainness(cell) - fmean(map(_plainness, below[:_COMPARED_CELLS])))
    plain = len(cells) > 1 and fmean(map(_plainness, cells)) > _PLAIN_HEADER
    return plain and min(leads) > 0 and fmean(leads) > _MOST_FOR


def _plainness(text: str) -> float:
    as_name, as_person = wording_odds(text)
    return as_name - as_person


def filled_cells(body: Sequence[Row], column: int) -> list[str]:
    cells = (row[column].strip() for row in body if column < len(row))
    return [cell for cell in cells if cell.lower() not in MISSING]


def _counting_cells(cells: Row) -> range:
    """The positions of a 0, 1, 2, ... or 1, 2, 3, ... that ends the row. They may be names as well as values."""
    last = int(cells[-1]) if cells[-1].isdecimal() and len(cells[-1]) < 5 else len(cells)
    for lowest in (0, 1):
        start = len(cells) - (last - lowest + 1)
        if 0 <= start < len(cells) - 1 and cells[start:] == list(map(str, range(lowest, last + 1))):
            return range(start, len(cells))
    return range(0)


def _heads_a_period(cell: str, below: Row) -> bool:
    """Whether this is a year or a day above values of another kind, as in a wide table."""
    return any(form(cell) and below and _share(form, below) == 0 for form in (is_period, is_day))


def _vote(cell: str, below: Row) -> float:
    if holds_identifier(cell) and (not below or any(map(holds_identifier, below))):
        return _MOST_AGAINST
    model = name_model()
    inputs = [*cell_features(cell, below, wording_odds), 1.0]
    hidden = [max(sum(map(mul, unit, inputs)), 0.0) for unit in model.hidden]
    odds = sum(map(mul, model.output, [*hidden, 1.0]))
    return _MOST_FOR if odds >= _MOST_FOR else max(odds, _least_vote(cell, below))


def _least_vote(cell: str, below: Row) -> float:
    if len(cell) == 1 and cell.isascii() and cell.isalpha() and cell not in below:
        return _NEEDED * (2 if cell.islower() else 1)  # A lone letter has no wording, and tells no secret.
    if below and is_name(cell) and all(name_odds(other) < 0 for other in below[:_WORDED_CELLS]):
        return 2 * _NEEDED  # A plain name above words that are not names, even if they are spelled alike.
    if len(below) > _COMPARED_CELLS and is_name(cell):
        own, *forms = (shape(text).rstrip("0") for text in (cell, *below))
        if len(set(forms)) == 1 and own not in forms:
            return (
                2 * _NEEDED
            )  # A plain name above codes of one form, which may each read as a name: `r1`, `r2`.
    if is_question(cell) and 2 * len(set(below)) <= len(below) > 0 and not any(map(is_question, below)):
        return _MOST_FOR  # A survey's question above its few answers.
    if below and not is_number(cell) and all(map(is_number, below)):
        return 0.0  # Text above numbers may be a value, but it does not make the row like the others.
    return _MOST_AGAINST


def cell_features(cell: str, below: Row, odds: Callable[[str], tuple[float, float]]) -> list[float]:
    """What the network knows of a cell: how it reads as a name and as a person, and how like the cells below it is."""
    alone = [*(each / 5 for each in odds(cell)), float(bool(is_number(cell))), 1 / (1 + len(below))]
    if not below:
        return alone + [0.0] * 12
    others = below[:_COMPARED_CELLS]
    names, people = zip(*map(odds, list(dict.fromkeys(below))[:_WORDED_CELLS]), strict=True)
    form, forms = shape(cell), list(map(shape, others))
    lengths = list(map(len, others))
    pairs = [cell[at : at + 2] for at in range(min(len(cell), 20) - 1)] or [cell]
    return [
        *alone,
        sum(names) / len(names) / 5,
        max(names) / 5,
        sum(people) / len(people) / 5,
        _share(form.__eq__, forms),
        _share(lambda other: other[0] == form[0], forms),
        _share(lambda other: ("0" in other) == ("0" in form), forms),
        _share(forms[0].__eq__, forms),
        _share(is_number, others),
        float(cell in below),
        len(set(below)) / len(below),
        math.log(len(cell) / min(max(len(cell), min(lengths)), max(lengths))),
        _share(" ".join(others).__contains__, pairs),
    ]


def _share(test: Callable[[str], object], cells: Row) -> float:
    return sum(map(bool, map(test, cells))) / len(cells)
