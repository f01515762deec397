"""The local cache of profiles, vectors, joins and review decisions."""

from datahub_joins.store.database import Store

__all__ = ["Store"]
