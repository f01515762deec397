"""Join discovery for data lakes, as a DataHub plugin. `JoinFinder` does from Python what the commands do."""

import importlib

__all__ = ["Join", "JoinFinder", "JoinsError", "Key"]


def __getattr__(name: str) -> object:
    """Imported on first use, since every command and every worker process imports this package."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("datahub_joins.api"), name)
