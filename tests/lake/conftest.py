import logging
import ssl
import threading
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field

import boto3
import pytest
from moto.server import create_backend_app
from werkzeug.serving import make_server

from datahub_joins.lake import Access
from tests.lake.certificates import write_certificates


@dataclass
class Server:
    """moto's S3 on loopback, behind a front that can throttle and deny."""

    url: str = ""
    throttles: int = 0
    denied: set = field(default_factory=set)
    requests: Counter = field(default_factory=Counter)
    sent: Counter = field(default_factory=Counter)
    signers: set = field(default_factory=set)
    verify: str | None = None
    """The CA bundle, if the server speaks TLS."""
    intercept: object = None
    """Given each request, it may return a status, headers and a body to answer with."""

    def __post_init__(self):
        self._moto = create_backend_app("s3")

    def __call__(self, request, respond):
        self.requests[request["PATH_INFO"]] += 1
        self.signers.add(request.get("HTTP_AUTHORIZATION", "").partition("Credential=")[2].split("/")[0])
        if self.intercept and (answer := self.intercept(request)):
            respond(*answer[:2])
            return [answer[2]]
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

        boto3.client("s3", "us-east-1", endpoint_url=self.url, verify=self.verify).create_bucket(Bucket=name)
        for key, content in dict(objects).items():
            s3_backends[DEFAULT_ACCOUNT_ID]["aws"].put_object(name, key, content)
        return f"s3://{name}"


@contextmanager
def serving(front, tls=None):
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, front, threaded=True, ssl_context=tls)
    front.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield front
    server.shutdown()


@pytest.fixture(scope="session")
def s3():
    with serving(Server()) as front:
        yield front


@pytest.fixture(scope="session")
def private_s3(tmp_path_factory):
    """The same buckets, behind a certificate from a private authority."""
    bundle, identity = write_certificates(tmp_path_factory.mktemp("tls"))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(identity)
    with serving(Server(verify=str(bundle)), tls) as front:
        yield front
