from datahub_joins.api import Join, JoinFinder, JoinsError, Key

__all__ = ["Join", "JoinFinder", "JoinsError", "Key"]
