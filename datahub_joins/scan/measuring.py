"""Measurements that last for as long as both tables are unchanged."""

import shutil
from collections.abc import Callable, Sequence

import msgspec

from datahub_joins.discover.key_counts import folder_name
from datahub_joins.discover.measure import KeyPair, Measurement, cache_key, measure
from datahub_joins.lake import Access
from datahub_joins.profile.resources import Resources
from datahub_joins.progress import Progress, silent
from datahub_joins.records.profiles import TableProfile
from datahub_joins.store import Store


class StoredMeasurer:
    """Reads the data only for pairs that the store does not know and whose tables `may_read` allows.

    With `prune`, these are all the pairs that matter, and what the store holds of others is dropped.
    """

    def __init__(
        self,
        store: Store,
        profiles: Sequence[TableProfile],
        access: Access,
        may_read: Callable[[str, str], bool] = lambda left, right: True,
        progress: Progress = silent,
        *,
        resources: Resources | None = None,
        prune: bool = True,
    ) -> None:
        self._store = store
        self._profiles = {profile.name: profile for profile in profiles}
        self._access = access
        self._may_read = may_read
        self._progress = progress
        self._resources = resources
        self._prune = prune
        self.complete = True
        """False once a pair had to be left unmeasured."""

    def __call__(self, pairs: Sequence[KeyPair]) -> dict[KeyPair, Measurement]:
        keys = {pair: cache_key(pair, self._profiles) for pair in pairs}
        stored = self._store.get("measurements", keys.values())
        decode = msgspec.msgpack.Decoder(Measurement).decode
        found = {pair: decode(stored[key]) for pair, key in keys.items() if key in stored}
        missing = [
            pair for pair in keys if pair not in found and self._may_read(pair[0].table, pair[1].table)
        ]
        counts = self._store.folder / "counts" if self._prune else None
        fresh = measure(missing, self._profiles, self._access, self._resources, counts, self._progress)
        if counts:
            live = {folder_name(profile) for profile in self._profiles.values() if profile.parts > 1}
            for folder in (folder for folder in counts.glob("*") if folder.name not in live):
                shutil.rmtree(folder, ignore_errors=True)
        added = {keys[pair]: msgspec.msgpack.encode(measurement) for pair, measurement in fresh.items()}
        self._store.put("measurements", stored | added if self._prune else added, replace_all=self._prune)
        self.complete &= len(found) + len(fresh) == len(keys)
        return found | fresh
