"""Whether words read as a column's name or as one of its values, where no numbers tell them apart."""

import re
from collections.abc import Callable, Sequence

_NAME_WORDS = frozenset(
    """id key code no number name title label type kind class category group status value description text
    note comment date day month year time country state region county city town place address location email
    phone url user customer client account person employee manager owner author company team order product
    item total amount invoice price left right source target from to iso nr nummer bezeichnung datum land
    ort stadt kunde nom libellé numéro pays ville nombre código codigo fecha país ciudad nome codice naam
    namn navn nazwa kod код имя название""".split()
)
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+").findall
_EMAIL = re.compile(r"\s*[^@\s]+@[^@\s]+\.\w+\s*").fullmatch
_MOST = 0.7
_FEWEST_ROWS = 3

Form = Callable[[str], object]

_VALUE_FORMS: tuple[Form, ...] = (
    re.compile(r"[A-Za-z]{0,5}[-_]?\d{3,}|[0-9a-fA-F-]{32,36}|https?://\S+").fullmatch,
    re.compile(r"(?:[^\d\s]*\d){6}\S*").fullmatch,  # An account or an invoice number.
    re.compile(r"(?:[ ()+.-]*\d){7,}").fullmatch,  # A phone number.
    re.compile(r"\d{1,4}[a-z]? [A-Z][a-z]+ [A-Z]\w+.*").fullmatch,  # A street address.
    re.compile(r"\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d\d?, \d{4}").fullmatch,
)
# A header may have one of these forms too, so they count only in a row where nothing speaks against them.
_WEAK_FORMS: tuple[Form, ...] = (
    re.compile(r"[A-Z]{2}").fullmatch,
    re.compile(r"[A-Z]{3}").fullmatch,
    lambda cell: cell.istitle() and len(cell.split()) == 2,
)


def is_name(cell: str) -> bool:
    """Whether a cell is made of the words that often name columns. `Kansas City` is not."""
    words = _WORDS(cell)
    return bool(words) and _NAME_WORDS.issuperset(map(str.lower, words))


def is_email(cell: str) -> bool:
    return "@" in cell and bool(_EMAIL(cell))


def is_value(cell: str, below: Sequence[str]) -> bool:
    """Whether a cell has a form that names do not have, and shares it with the cells below."""
    return _shares_form(cell, below, _VALUE_FORMS) or below.count(cell) > 1


def reads_as_values(row: Sequence[str], columns: Sequence[Sequence[str]]) -> bool:
    """Whether a row of words is like the columns below it, and unlike a header."""
    words = [word.lower() for cell in row for word in _WORDS(cell)]
    repeats = len(set(words)) < len(words)  # Home Club, Away Club.
    if repeats or not _NAME_WORDS.isdisjoint([*words, *(word.removesuffix("s") for word in words)]):
        return False
    pairs = list(zip(row, columns, strict=True))
    for cell, below in pairs:
        if not cell or len(below) < _FEWEST_ROWS:
            return False
        other_case = all(_case(other) != _case(cell) for other in below)
        new_category = cell not in below and 2 * len(set(below)) <= len(below)
        if other_case or new_category:
            return False
    return any(_shares_form(cell, below, _WEAK_FORMS) for cell, below in pairs)


def _shares_form(cell: str, below: Sequence[str], forms: Sequence[Form]) -> bool:
    return any(form(cell) and sum(map(bool, map(form, below))) > _MOST * len(below) for form in forms)


def _case(cell: str) -> tuple[bool, bool, bool]:
    return cell.isupper(), cell[:1].isupper(), "_" in cell
