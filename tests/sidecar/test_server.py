import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
import torch
from click.testing import CliRunner

from datahub_joins.cli import main
from datahub_joins.encoder.model import KeyEncoder
from datahub_joins.encoder.sidecar import wire
from datahub_joins.encoder.sidecar.batcher import Batcher
from datahub_joins.encoder.sidecar.metrics import Metrics
from tests.sidecar.servers import sidecar, wait_until

TEXTS = ["united states", "", "uk", "São Paulo 東京 \x00", "spain [SEP] madrid", "uk", "x " * 5000]


@pytest.fixture(scope="module")
def http(backbone):
    with sidecar(backbone, batch_tokens=40) as url, httpx.Client(base_url=url, trust_env=False) as client:
        yield client


def metric(client, name):
    lines = client.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


def test_json_and_binary_replies_hold_the_models_vectors_in_order(http, reference):
    plain = http.post("/embed", json={"inputs": TEXTS})
    binary = http.post("/embed", json={"inputs": TEXTS}, headers={"accept": wire.BINARY_TYPE})
    expected = np.concatenate([reference.embed([text]) for text in TEXTS])
    np.testing.assert_allclose(plain.json(), expected, atol=1e-5)
    np.testing.assert_allclose(
        np.frombuffer(binary.content, "<f2").reshape(len(TEXTS), -1), expected, atol=1e-3
    )
    assert plain.headers[wire.VERSION_HEADER] == http.get("/info").json()["model_version"]


def test_one_string_is_one_input_and_is_counted(http):
    before = metric(http, "te_embed_count_total")
    assert len(http.post("/embed", json={"inputs": "usa"}).json()) == 1
    assert metric(http, "te_embed_count_total") == before + 1


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b'{"inputs": []}', 400),
        (b'{"inputs": ["planted", 1]}', 422),
        (b'{"inputs": ["planted"', 422),
        (b'{"inputs": ["planted \xff"]}', 422),
        (b'{"inputs": ["planted"], "normalize": false}', 422),
        (b'{"inputs": ["' + b"planted " * 100 + b'"], "truncate": false}', 422),
        (b'{"inputs": [' + b'"planted",' * wire.MAX_INPUTS + b'"a"]}', 422),
        (b'{"inputs": ["' + b"planted " * (wire.MAX_BODY_BYTES // 8) + b'"]}', 413),
    ],
    ids=["empty", "number", "cut", "not utf-8", "normalize", "long", "many", "large"],
)
@pytest.mark.parametrize("chunked", [False, True])
def test_bad_requests_are_refused_without_quoting_them(http, body, status, chunked):
    reply = http.post("/embed", content=iter([body]) if chunked else body)
    assert (reply.status_code, set(reply.json())) == (status, {"error", "error_type"})
    assert "planted" not in reply.text


def test_a_token_guards_all_but_health(backbone):
    with sidecar(backbone, token="right") as url, httpx.Client(base_url=url, trust_env=False) as client:
        for header, status in [("", 401), ("Bearer wrong", 401), ("Bearer right", 200)]:
            client.headers["authorization"] = header
            replies = client.get("/info"), client.get("/metrics"), client.post("/embed", json={"inputs": "a"})
            assert [reply.status_code for reply in replies] == [status] * 3
            assert client.get("/health").status_code == 200


@pytest.mark.parametrize("host", ["0.0.0.0", "", "::"])
def test_other_addresses_than_loopback_need_a_token(host, monkeypatch):
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("It was bound."))
    result = CliRunner().invoke(main, ["serve", "--host", host], env={wire.TOKEN_VARIABLE: ""})
    assert result.exit_code == 1
    assert f"needs a token. Set {wire.TOKEN_VARIABLE}" in result.output


def test_a_port_in_use_is_named(http):
    result = CliRunner().invoke(main, ["serve", "--port", str(http.base_url.port)])
    assert result.exit_code == 1
    assert f"cannot listen on 127.0.0.1 port {http.base_url.port}" in result.output


@pytest.fixture
def gate(monkeypatch):
    """Holds every batch until it is set, and records the batches."""
    gate, forward = threading.Event(), KeyEncoder.forward
    gate.batches = []

    def held(self, texts):
        gate.batches.append(texts)
        assert gate.wait(60)
        return forward(self, texts)

    monkeypatch.setattr(KeyEncoder, "forward", held)
    return gate


def test_overload_is_refused_while_the_model_is_still_busy(backbone, gate):
    with (
        sidecar(backbone, max_queued=3) as url,
        httpx.Client(base_url=url, trust_env=False, timeout=60) as client,
        ThreadPoolExecutor() as pool,
    ):
        first = pool.submit(client.post, "/embed", json={"inputs": ["a", "b", "c"]})
        wait_until(lambda: gate.batches)
        refused, health = client.post("/embed", json={"inputs": "d"}), client.get("/health")
        gate.set()
        assert (refused.status_code, refused.json()["error_type"]) == (429, "Overloaded")
        assert "retry-after" in refused.headers
        assert health.status_code == first.result().status_code == 200
        assert client.post("/embed", json={"inputs": "d"}).status_code == 200


def test_the_texts_of_a_client_that_left_do_not_run(backbone, gate):
    with sidecar(backbone, batch_tokens=1) as url, httpx.Client(base_url=url, trust_env=False) as client:
        with pytest.raises(httpx.ReadTimeout):
            client.post("/embed", json={"inputs": ["a"] * 1000}, timeout=0.3)
        wait_until(lambda: metric(client, 'te_request_failure_total{err="abandoned"}'))
        gate.set()
        assert client.post("/embed", json={"inputs": "b"}).status_code == 200
    assert len(gate.batches) < 1000


def test_waiting_requests_share_batches_up_to_the_token_limit(reference, gate):
    batcher = Batcher(reference, Metrics(), batch_tokens=12, workers=1)
    words = ["first", "ab", "cd", "ef", "gh"]
    replies = [batcher.submit(reference.tokenize(words[:1]))]
    wait_until(lambda: gate.batches)
    replies += [batcher.submit(reference.tokenize([word])) for word in words[1:]]
    gate.set()
    vectors = np.concatenate([reply.result(60) for reply in replies])
    batcher.close()
    assert [len(batch) for batch in gate.batches] == [1, 3, 1]
    np.testing.assert_allclose(vectors, reference.embed(words), atol=1e-5)


@pytest.mark.parametrize(("count", "batches"), [(5, 1), (200, 2)])
def test_idle_workers_share_a_request_unless_it_is_tiny(reference, gate, count, batches):
    gate.set()
    batcher = Batcher(reference, Metrics(), batch_tokens=1024, workers=2)
    assert len(batcher.submit(reference.tokenize(["ab"] * count)).result(60)) == count
    batcher.close()
    assert len(gate.batches) == batches


@pytest.mark.parametrize(
    "error",
    [torch.cuda.OutOfMemoryError("CUDA"), RuntimeError("MPS backend out of memory"), MemoryError()],
    ids=["cuda", "mps", "cpu"],
)
def test_a_batch_that_does_not_fit_is_split_and_later_ones_are_smaller(reference, monkeypatch, error):
    words = [f"cell {number}" for number in range(200)]
    expected, forward, failures = reference.embed(words), KeyEncoder.forward, []

    def small_device(self, texts):
        if sum(map(len, texts)) > 100:
            failures.append(len(texts))
            raise error
        return forward(self, texts)

    monkeypatch.setattr(KeyEncoder, "forward", small_device)
    batcher = Batcher(reference, Metrics(), batch_tokens=4096, workers=1)
    np.testing.assert_allclose(batcher.submit(reference.tokenize(words)).result(60), expected, atol=1e-5)
    assert failures
    failures.clear()
    batcher.submit(reference.tokenize(words)).result(60)
    assert not failures
    assert isinstance(batcher.submit(reference.tokenize(["x" * 99 + " y"])).exception(60), type(error))
    batcher.close()


def test_a_failing_model_gives_424_and_then_fails_the_health_check(http, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(KeyEncoder, "forward", lambda self, texts: torch.full((len(texts), 32), torch.nan))
        assert [http.post("/embed", json={"inputs": "a"}).status_code for _ in range(3)] == [424] * 3
        assert http.get("/health").status_code == 503
    assert http.post("/embed", json={"inputs": "a"}).status_code == 200
    wait_until(lambda: http.get("/health").status_code == 200)
