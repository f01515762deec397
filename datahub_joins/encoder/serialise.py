"""A key of one to four columns as one text: equation 1 of the PolyJoin paper."""

from collections.abc import Sequence

MAX_KEY_COLUMNS = 4
SEPARATOR = "[SEP]"
"""The encoder reads this as its backbone's own separator token."""

# The encoder's cost grows with the text, and the kind of a column shows in its first few cells.
_COLUMN_CHARACTERS = 80
_KEY_CHARACTERS = 200
_CELL_CHARACTERS = 40


def serialise_key(columns: Sequence[Sequence[str]]) -> str:
    """Each column gets an equal share of the text, filled with its first distinct cells."""
    if not 1 <= len(columns) <= MAX_KEY_COLUMNS:
        raise ValueError(f"A key has 1 to {MAX_KEY_COLUMNS} columns, not {len(columns)}.")
    share = min(_COLUMN_CHARACTERS, _KEY_CHARACTERS // len(columns))
    return separated([_serialise_column(cells, share) for cells in columns])


def separated(parts: Sequence[str]) -> str:
    """The parts with separators between them, and none within them."""
    return f" {SEPARATOR} ".join(part.replace(SEPARATOR, SEPARATOR.lower()) for part in parts)


def _serialise_column(cells: Sequence[str], characters: int) -> str:
    kept: list[str] = []
    for whole in cells:
        cell = " ".join(whole.split())[:_CELL_CHARACTERS]
        if not cell or cell in kept:
            continue
        if len(", ".join([*kept, cell])) > characters:
            break
        kept.append(cell)
    return ", ".join(kept)
