"""The report: one HTML page that loads nothing and singles out no row."""

import base64
import gzip
import hashlib
from importlib.resources import files
from pathlib import Path
from string import Template

import msgspec

from datahub_joins.graph.join_graph import Findings
from datahub_joins.report.contents import contents_of

_STYLES = ("page.css", "graph.css", "panel.css")
_SCRIPTS = (
    *("elements.js", "lake.js", "address.js"),
    *("scenes.js", "layout.js", "viewport.js", "graph.js", "overview.js"),
    *("lists.js", "search.js", "evidence.js"),
    *("memory.js", "page.js"),
)
"""They become one module, in this order: the data, the drawing, the panel, and what ties them together."""
_MOST_PLAIN_BYTES = 2_000_000
"""Larger contents are compressed. Smaller ones stay text that can be searched and compared."""


def report_page(findings: Findings, store: str | Path) -> str:
    """`store` is the folder that the page's review commands name."""
    style, script = _assets(*_STYLES), _assets(*_SCRIPTS)
    library = f"/*\n{_assets('vendor/dagre-LICENSE.txt')}*/\n{_assets('vendor/dagre-3.1.5.min.js')}"
    contents = msgspec.json.encode(contents_of(findings, store))
    if len(contents) <= _MOST_PLAIN_BYTES:
        # No name can end the element that holds it.
        contents_type, contents = "application/json", contents.replace(b"<", b"\\u003c")
    else:
        contents_type, contents = "application/gzip", base64.b64encode(gzip.compress(contents, 6, mtime=0))
    scripts = f"{_digest(library)} {_digest(script)}"
    return Template(_assets("page.html")).substitute(
        policy=f"default-src 'none'; img-src data:; style-src {_digest(style)}; script-src {scripts}",
        style=style,
        library=library,
        script=script,
        contents_type=contents_type,
        contents=contents.decode(),
    )


def _assets(*names: str) -> str:
    folder = files("datahub_joins.report") / "assets"
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in names)


def _digest(content: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"
