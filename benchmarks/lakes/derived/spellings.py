"""What a spelling of each kind of key says.

Names are given in snake case, and are written in the style of the schema. In a name or a template, `{column}` is the
key's own name, `{table}` the parent's, `{entity}` that in the singular, `{Entity}` that as a class, and `{abbr}` its
first three letters. Capitals, as in `{ABBR}`, give capitals.
"""

from typing import Literal, NamedTuple

Side = Literal["child", "parent"]
Format = Literal["csv", "jsonl", "parquet"]


class Affix(NamedTuple):
    """One side writes `{id}` inside a template, padded with zeros to a width."""

    side: Side
    template: str = "{id}"
    width: int = 0
    name: str = "{column}"
    format: Format = "csv"
    """The format of the other side, where a typed one holds the key as a number."""


class LostZeros(NamedTuple):
    """Codes of one width, of which one in `every` starts with a zero. One side has lost those zeros."""

    side: Side
    width: int
    every: int
    format: Format = "csv"


class Punctuated(NamedTuple):
    """Each `#` is a character of the key, and each `^` is one in capitals."""

    child: str
    parent: str
    child_name: str = "{column}"
    parent_name: str = "{column}"
    format: Format = "csv"


class Split(NamedTuple):
    """One side has the parts as columns. A part is a width in digits, or its choices with spaces between them."""

    side: Side
    parts: dict[str, int | str]
    separator: str = ""
    padded_parts: bool = True
    format: Format = "csv"


class Nested(NamedTuple):
    """The child's key goes into a column of this name.

    In a struct or in JSON text it lies at `path`, beside the fields in `others`. In a delimited list, `text` has the
    opening, the separator and the closing.
    """

    name: str
    format: Format = "csv"
    path: tuple[str, ...] = ("{column}",)
    others: tuple[str, ...] = ()
    text: tuple[str, str, str] = ("", ",", "")
    quoted: bool = False
    """Whether ids that are numbers are written as strings."""
    absent: float = 0.0
    """The share of rows with no id."""


class Calendar(NamedTuple):
    """A child's time, and a table of days or months. Patterns are `strftime`'s, and None is a typed timestamp."""

    name: str
    pattern: str | None
    table: str
    key: dict[str, str]
    others: tuple[str, ...] = ()
    format: Format = "csv"


class Versions(NamedTuple):
    start: str
    end: str
    no_end: str | None
    """What the current row has for an end."""
    pattern: str = "%Y-%m-%d"
    event: str = ""
    event_pattern: str = "%Y-%m-%d"
    flag: tuple[str, str, str] | None = None
    """The column that marks the current row, with its yes and its no."""
    surrogate: str = ""
    loaded: str = ""
    """A second time in the child, which says when the row was loaded and picks no version."""
    format: Format = "csv"


class Polymorphic(NamedTuple):
    table: str
    type: str
    id: str
    label: str
    parents: int = 2
    format: Format = "csv"


class Unrelated(NamedTuple):
    """A counter in disguise: the id of a table of its own or, with no table, a repeating column in a real one."""

    table: str | None
    name: str
    template: str
