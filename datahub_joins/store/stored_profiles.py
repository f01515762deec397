"""A store's profiles, for one who needs only a few of a large lake's."""

from collections.abc import Iterator, Mapping

from datahub_joins.errors import JoinsError
from datahub_joins.records.profiles import TableProfile
from datahub_joins.store.database import Store


class StoredProfiles(Mapping[str, TableProfile]):
    """Each is read when it is first asked for."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._read: dict[str, TableProfile | None] = dict.fromkeys(sorted(store.fingerprints()))

    def __getitem__(self, name: str) -> TableProfile:
        if (profile := self._read.get(name) or self._store.profile(name)) is None:
            raise JoinsError(f"Another run has just removed {name} from the store. Try again.")
        self._read[name] = profile
        return profile

    def __contains__(self, name: object) -> bool:
        return name in self._read

    def __iter__(self) -> Iterator[str]:
        return iter(self._read)

    def __len__(self) -> int:
        return len(self._read)
