"""A run asks for many objects at once, so a store that throttles it may be refusing only the crowd."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from datahub_joins.storage.refusals import is_throttling

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_answered = 0
"""How many of this process's requests have succeeded. Only its growth matters, so it needs no lock."""


def despite_throttling(request: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A request that is throttled through all its retries starts again, if others were answered meanwhile."""

    @functools.wraps(request)
    def patiently(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        global _answered
        while True:
            before = _answered
            try:
                result = request(*arguments, **keywords)
            except Exception as error:
                if _answered == before or not is_throttling(error):
                    raise
            else:
                _answered += 1
                return result

    return patiently
