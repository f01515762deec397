"""A join has one id in a store, and another on its page in DataHub. Commands take either."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

_ID = re.compile("[0-9a-f]{20}")


def with_store_ids(arguments: Sequence[str], folder: Path) -> list[str]:
    """Each id of a page becomes the store's. The catalog is asked only about an id that the store does not know."""
    from datahub_joins.pipeline.verdicts import UnknownJoin, specs_by_id
    from datahub_joins.store import Store

    ids = set(filter(_ID.fullmatch, arguments))
    if not ids or not Store.exists(folder):
        return list(arguments)
    found = {}
    with Store(folder) as store:
        if unknown := ids - specs_by_id(store).keys():
            from datahub_joins.catalog.admin.review import Review
            from datahub_joins.catalog.server.graph_client import Catalog, NoServer, find_server

            with contextlib.suppress(NoServer):
                review = Review(store, Catalog(find_server()))
                for id_ in unknown:
                    with contextlib.suppress(UnknownJoin):  # The command says so in its own words.
                        found[id_] = review.by_id(id_).spec.id
    return [found.get(each, each) for each in arguments]
