"""The forms that the API's arguments may take."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from datahub_joins.errors import JoinsError
from datahub_joins.sql.engines import engine_for

Location = str | os.PathLike[str]
Roots = Location | Iterable[Location]
Names = str | Sequence[str]


def as_names(given: Names) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def known_dialect(dialect: str) -> str:
    try:
        return engine_for(dialect).dialect
    except ValueError as error:
        raise JoinsError(str(error)) from None
