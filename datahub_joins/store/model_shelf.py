"""Retrained models, in a folder or at a URI that recipes, commands and the sidecar share."""

import uuid
from contextlib import suppress

from datahub_joins.errors import JoinsError
from datahub_joins.lake import Access, filesystem
from datahub_joins.lake.read_errors import reaching


class ModelShelf:
    """Each model is one file, with the one it replaced beside it. Without a file, the shipped model serves."""

    def __init__(self, location: str, access: Access | None = None) -> None:
        self.location = location
        self._files, self._root = filesystem(location, access or Access())

    def current(self, name: str) -> bytes | None:
        with reaching("Models cannot be read from", self.location), suppress(FileNotFoundError):
            return self._files.cat_file(f"{self._root}/{name}")
        return None

    def install(self, name: str, content: bytes) -> None:
        with reaching("Models cannot be written to", self.location):
            self._files.makedirs(self._root, exist_ok=True)
            if (replaced := self.current(name)) is not None:
                self._write(f"{name}.previous", replaced)
            self._write(name, content)

    def roll_back(self, name: str) -> bool:
        """Undo the last install. True if an earlier retrained model serves now, False if the shipped one does."""
        if self.current(name) is None:
            raise JoinsError(f"There is no retrained {name} in {self.location}: the shipped model is in use.")
        previous = self.current(f"{name}.previous")
        with reaching("Models cannot be written to", self.location):
            if previous is not None:
                self._write(name, previous)
            self._files.rm_file(f"{self._root}/{name}{'' if previous is None else '.previous'}")
        return previous is not None

    def _write(self, name: str, content: bytes) -> None:
        draft = f"{self._root}/.{name}.{uuid.uuid4().hex}"
        self._files.pipe_file(draft, content)
        self._files.mv(draft, f"{self._root}/{name}")
