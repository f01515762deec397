"""The Python API. Each method imports what it needs, so that reading a store stays quick."""

from datahub_joins.api.checks import Checks
from datahub_joins.api.join_lists import JoinLists
from datahub_joins.api.join_queries import JoinQueries
from datahub_joins.api.outputs import Outputs
from datahub_joins.api.reviews import Reviews
from datahub_joins.api.scans import Scans
from datahub_joins.api.searches import Searches
from datahub_joins.errors import JoinsError
from datahub_joins.records.joins import Join
from datahub_joins.records.specs import Key

__all__ = ["Join", "JoinFinder", "JoinsError", "Key"]


class JoinFinder(Scans, JoinLists, Searches, JoinQueries, Outputs, Reviews, Checks):
    """Finds joins and keeps them in `store`, a folder that the commands can use too.

    It holds nothing open between calls, and never writes to a catalog. The methods that give SQL take a
    `dialect`, such as `"trino"`; by default it is DuckDB's, or that of the database that holds a join's tables.
    """
