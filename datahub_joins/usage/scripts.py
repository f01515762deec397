"""From a script or a dbt model to its statements."""

import re
from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from datahub_joins.usage.knowledge import Query

_COMMENT = r"--[^\n]*|/\*.*?\*/"
# A quotation ends with its statement's line at the latest, so that an unclosed one spoils no other statement.
_QUOTATION = r"""'(?:[^';]|;(?!\r?\n)|(?<=\\)'(?=\w))*'(?!\w)|"[^"\n]*"|`[^`\n]*`"""
_TOKEN = re.compile(rf"{_COMMENT}|{_QUOTATION}|(?P<end>;|^[ \t]*GO[ \t\r]*$)", re.S | re.M)
_BLANK = re.compile(rf"(?:\s|{_COMMENT.replace('.*?', '(?:[^*]|[*](?!/))*')})*")
_OURS = re.compile(r"(--|/\*)\s*datahub[-_]joins\b")
_REFERENCE = re.compile(r"""\b(ref|source)\(\s*['"]([^'"]+)['"](?:\s*,\s*['"]([^'"]+)['"])?""")
_UNRENDERED = re.compile(
    r"\{#.*?#\}|\{\{-?\s*config\s*\(.*?\)\s*-?\}\}|\{%-?\s*el(?:se|if)\b.*?endif\s*-?%\}|\{%[-+]?\s*[a-z].*?%\}",
    re.S,
)
_EXPRESSION = re.compile(r"\{\{.*?\}\}", re.S)


def statements_of(script: str) -> list[str]:
    """Without those that carry our own label, which a database's log of queries may hand back."""
    return [statement for statement in split(without_jinja(script)) if not _OURS.search(statement)]


def without_jinja(script: str) -> str:
    return _EXPRESSION.sub(lambda found: referenced(found[0]) or "unrendered", _UNRENDERED.sub(" ", script))


def split(script: str) -> list[str]:
    text = script.encode(errors="replace").decode()  # JSON can hold half of a surrogate pair.
    cuts = [0, *(at for token in _TOKEN.finditer(text) if token["end"] for at in token.span()), len(text)]
    pieces = (text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))
    return [piece.strip() for piece in pieces if after_comments(piece)]


def after_comments(statement: str) -> str:
    return _BLANK.sub("", statement, count=1)


def referenced(jinja: str) -> str | None:
    """The name, as SQL, of the first model or source that dbt's `ref` or `source` names. A model's is `ref.NAME`."""
    if not (found := _REFERENCE.search(jinja)):
        return None
    return quoted(found[2] if found[1] == "source" else "ref", found[3] or found[2])


def quoted(*parts: str) -> str:
    """A name that needs no quotes gets none, since dialects disagree on them."""
    return ".".join(part if part.isidentifier() else '"' + part.replace('"', '""') + '"' for part in parts)


def merged(queries: Iterable[Query]) -> list[Query]:
    """Each different query once, with all of its runs, in an order that does not depend on where it was found."""
    runs: Counter[Query] = Counter()
    for query in queries:
        runs[replace(query, runs=0)] += query.runs
    return [replace(query, runs=count) for query, count in sorted(runs.items())]
