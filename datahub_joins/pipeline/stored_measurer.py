"""Measurements that last for as long as both tables are unchanged."""

import shutil
from collections.abc import Callable, Sequence

import msgspec

from datahub_joins.budget import Resources
from datahub_joins.lake import Access
from datahub_joins.measure.key_counts import folder_name
from datahub_joins.measure.measuring import KeyPair, Measurement, cache_key, measure
from datahub_joins.progress import Progress, silent
from datahub_joins.records.profiles import TableProfile
from datahub_joins.store import Store


class StoredMeasurer:
    """Reads the data only for pairs that the store does not know and whose tables `may_read` allows.

    With `whole_lake`, `profiles` are all that there are, and the counts of tables of many files are kept.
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
        whole_lake: bool = False,
    ) -> None:
        self._store = store
        self._profiles = {profile.name: profile for profile in profiles}
        self._access = access
        self._may_read = may_read
        self._progress = progress
        self._resources = resources
        self._counts = store.folder / "counts" if whole_lake else None
        self._latest: dict[str, bytes] = {}
        self.complete = True
        """False if one of the last pairs was left unmeasured, though neither of its tables is only sampled."""

    def __call__(self, pairs: Sequence[KeyPair]) -> dict[KeyPair, Measurement]:
        keys = {pair: cache_key(pair, self._profiles) for pair in pairs}
        stored = self._store.get("measurements", keys.values())
        found = {
            pair: self._store.decode(stored[key], Measurement) for pair, key in keys.items() if key in stored
        }
        missing = [
            pair for pair in keys if pair not in found and self._may_read(pair[0].table, pair[1].table)
        ]
        fresh = measure(missing, self._profiles, self._access, self._resources, self._counts, self._progress)
        added = {keys[pair]: msgspec.msgpack.encode(measurement) for pair, measurement in fresh.items()}
        self._store.put("measurements", added)
        self._latest = stored | added
        unmeasured = keys.keys() - found.keys() - fresh.keys()
        self.complete = all(
            any(self._profiles[key.table].share_read < 1 for key in pair) for pair in unmeasured
        )
        return found | fresh

    def forget_others(self) -> None:
        """Drop what the store holds of any pairs but the last that were asked for, and of tables that are gone."""
        self._store.put("measurements", self._latest, replace_all=True)
        live = {folder_name(profile) for profile in self._profiles.values() if profile.parts > 1}
        for folder in self._counts.glob("[!.]*") if self._counts else ():
            if folder.name not in live:
                shutil.rmtree(folder, ignore_errors=True)
