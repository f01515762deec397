"""Short lines and comments, for SQL that people read."""

from collections.abc import Iterable

_WIDTH = 88


def filled(pieces: Iterable[str], indent: str = "    ") -> str:
    """The pieces with spaces between them, or a line break where the next would not fit."""
    lines: list[str] = []
    for piece in pieces:
        if lines and len(indent) + len(lines[-1]) + len(piece) < _WIDTH:
            lines[-1] += f" {piece}"
        else:
            lines.append(piece)
    return f"\n{indent}".join(lines)


def listed(items: Iterable[str]) -> str:
    """The same, with commas."""
    return filled(f"{item}," for item in items).removesuffix(",")


def comment(text: str, mark: str = "--") -> str:
    """Whole lines of comment. A line break in a name cannot end it."""
    return f"{mark} " + filled(text.split(), f"{mark} ") + "\n"
