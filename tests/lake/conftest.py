import logging
import threading
from collections import Counter
from dataclasses import dataclass, field

import boto3
import pytest
from moto.server import create_backend_app
from werkzeug.serving import make_server

from datahub_joins.lake import Access


@dataclass
class Server:
    """moto's S3 on loopback, behind a front that can throttle and deny."""

    url: str = ""
    throttles: int = 0
    denied: set = field(default_factory=set)
    requests: Counter = field(default_factory=Counter)
    sent: Counter = field(default_factory=Counter)
    signers: set = field(default_factory=set)

    def __post_init__(self):
        self._moto = create_backend_app("s3")

    def __call__(self, request, respond):
        self.requests[request["PATH_INFO"]] += 1
        self.signers.add(request.get("HTTP_AUTHORIZATION", "").partition("Credential=")[2].split("/")[0])
        if self.throttles:
            self.throttles -= 1
            respond("503 Slow Down", [])
            return [b"<Error><Code>SlowDown</Code></Error>"]
        if request["PATH_INFO"] in self.denied:
            respond("403 Forbidden", [])
            return [b"<Error><Code>AccessDenied</Code></Error>"]
        body = b"".join(self._moto(request, respond))
        self.sent[request["PATH_INFO"]] += len(body)
        return [body]

    @property
    def options(self):
        return {"endpoint_url": self.url, "region": "us-east-1", "key": "testing", "secret": "testing"}

    @property
    def access(self):
        return Access({"s3": self.options})

    def bucket(self, name, objects=()):
        """Objects go straight into moto's backend, which is far quicker than a request for each."""
        from moto.core import DEFAULT_ACCOUNT_ID
        from moto.s3.models import s3_backends

        boto3.client("s3", "us-east-1", endpoint_url=self.url).create_bucket(Bucket=name)
        for key, content in dict(objects).items():
            s3_backends[DEFAULT_ACCOUNT_ID]["aws"].put_object(name, key, content)
        return f"s3://{name}"


@pytest.fixture(scope="session")
def s3():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    front = Server()
    server = make_server("127.0.0.1", 0, front, threaded=True)
    front.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield front
    server.shutdown()
