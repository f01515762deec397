"""Plain identifiers for tables, where a format takes no others or reads better with them."""

import re
from collections import Counter
from collections.abc import Collection
from functools import lru_cache


def plain_names(tables: Collection[str]) -> dict[str, str]:
    """Unique, of `a-z`, digits and `_`. A table's folders are part of its name only where they are needed."""
    short = {table: _plain(table.rpartition("/")[2]) for table in tables}
    if len(set(short.values())) == len(short):
        return short
    uses = Counter(short.values())
    names: dict[str, str] = {}
    taken: set[str] = set()
    for table in sorted(tables, key=lambda table: (uses[short[table]] > 1, table)):
        name = base = short[table] if uses[short[table]] == 1 else _plain(table)
        number = 1
        while name in taken:
            number += 1
            name = f"{base}_{number}"
        taken.add(name)
        names[table] = name
    return names


@lru_cache(maxsize=4096)
def _plain(text: str) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")
    return name if name[:1].isalpha() else f"table_{name}".rstrip("_")
