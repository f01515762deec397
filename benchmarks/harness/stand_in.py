"""The tests' stand-in for DataHub's server, on loopback, and recipes that publish to it."""

import json
import os
import time
from pathlib import Path

import msgspec

from datahub_joins.catalog.state.catalog_records import from_aspect, record_kind
from tests.catalog import gms

gms.PAGE_SIZE = 1000  # As a real server gives, where the tests want many pages.


class Server(gms.Gms):
    """The commands that this process starts find it through the environment."""

    def __init__(self, latency: float = 0) -> None:
        """Each request waits `latency` seconds, as over a network."""
        super().__init__()
        self.requests = 0

        class Distant(self._http.RequestHandlerClass):
            def parse_request(self) -> bool:
                time.sleep(latency)
                return super().parse_request()

        self._http.RequestHandlerClass = Distant
        os.environ.update(
            DATAHUB_GMS_URL=self.url,
            DATAHUB_GMS_TOKEN=gms.TOKEN,
            DATAHUB_JOINS_SECRET="for this benchmark alone",
        )

    def answer(self, *request: object) -> object:
        self.requests += 1
        return super().answer(*request)

    def joins(self) -> list[dict]:
        """The records of the joins that are published."""
        return [
            msgspec.to_builtins(from_aspect(urn, aspects["platformResourceInfo"]))
            for urn, aspects in self.entities.items()
            if record_kind(urn) == "join" and not gms.removed(aspects)
        ]

    def recipe(self, path: Path, **config: object) -> Path:
        source = {"type": "lake-joins", "config": {"create_missing_tables": True, **config}}
        sink = {"type": "datahub-rest", "config": {"server": self.url, "token": gms.TOKEN}}
        path.write_text(json.dumps({"pipeline_name": path.stem, "source": source, "sink": sink}, default=str))
        return path
