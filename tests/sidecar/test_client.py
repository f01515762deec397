import socket
import threading
import time
from contextlib import ExitStack
from random import Random

import httpx
import numpy as np
import pytest

from datahub_joins.encoder.sidecar import client
from datahub_joins.encoder.sidecar.client import SidecarError, connect
from datahub_joins.errors import JoinsError
from tests.encoder.tiny import tiny_backbone
from tests.sidecar.servers import scripted, sidecar

WORDS = [f"word {'x' * (number % 17)}{number}" for number in Random(0).choices(range(300), k=500)]
TEI_INFO = {"model_id": "some/model", "model_sha": "abc", "max_client_batch_size": 32}


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(client, "_FIRST_PAUSE_SECONDS", 0.001)
    monkeypatch.setattr(client, "_REQUEST_TEXTS", 40)


@pytest.fixture
def dead_url():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def tei(embed):
    return scripted(lambda path, body: (200, TEI_INFO) if path == "/info" else embed(body["inputs"]))


def by_length(texts):
    return 200, [[len(text), 1] for text in texts]


def lengths(vectors):
    return np.rint(vectors[:, 0] / vectors[:, 1]).tolist()


def embedded(url):
    lines = httpx.get(f"{url}/metrics", trust_env=False).text.splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith("te_embed_count_total"))


def test_distinct_texts_are_spread_over_the_sidecars_that_answer(backbone, reference, dead_url):
    with sidecar(backbone) as one, sidecar(backbone) as two, connect([dead_url, one, two]) as encoder:
        vectors = encoder.embed(WORDS)
        counts = embedded(one), embedded(two)
        assert encoder.embed([]).shape == (0, vectors.shape[1])
    np.testing.assert_allclose(vectors, reference.embed(WORDS), atol=1e-3)
    assert vectors.dtype == np.float32
    assert min(counts) > 0
    assert sum(counts) == len(set(WORDS))


def test_a_sidecar_that_fails_midway_loses_nothing():
    served = []

    def fails_after_one(texts):
        served.append(texts)
        return by_length(texts) if len(served) == 1 else (503, {})

    with tei(fails_after_one) as failing, tei(by_length) as sound, connect([failing, sound]) as encoder:
        assert lengths(encoder.embed(WORDS)) == [len(word) for word in WORDS]
    assert len(served) > 1


def test_a_single_request_moves_on_from_a_sidecar_that_is_slow_to_fail():
    def fails_slowly(texts):
        time.sleep(0.05)
        return 503, {}

    with tei(fails_slowly) as failing, tei(by_length) as sound, connect([failing, sound]) as encoder:
        assert lengths(encoder.embed(["abc"])) == [3]


@pytest.mark.parametrize("statuses", [(500,), (500, 503), (429,), (429, 500), (500, 429)])
@pytest.mark.parametrize("texts", [1, 8])
def test_one_try_reaches_the_sound_sidecar_without_waiting(statuses, texts):
    refusals = []

    def refusing(status):
        return tei(lambda _: refusals.append(status) or (status, {}))

    with ExitStack() as stack:
        urls = [stack.enter_context(server) for server in (*map(refusing, statuses), tei(by_length))]
        encoder = stack.enter_context(connect(urls, retries=0, timeout=5))
        assert lengths(encoder.embed(WORDS[:texts])) == list(map(len, WORDS[:texts]))
    assert len(refusals) <= 10


def test_vectors_of_two_models_are_never_mixed(backbone, tmp_path):
    other = tiny_backbone(tmp_path, seed=1)
    with (
        sidecar(backbone) as one,
        sidecar(other) as two,
        connect([one, two]) as encoder,
        pytest.raises(SidecarError, match="cannot be compared"),
    ):
        encoder.embed(WORDS)


def test_a_sidecar_that_restarts_with_another_model_is_noticed(backbone, tmp_path):
    with ExitStack() as first_run:
        url = first_run.enter_context(sidecar(backbone))
        with connect([url]) as encoder:
            encoder.embed(["a"])
            first_run.close()
            with (
                sidecar(tiny_backbone(tmp_path, seed=1), port=httpx.URL(url).port),
                pytest.raises(SidecarError, match="cannot be compared"),
            ):
                encoder.embed(["a"])


@pytest.mark.parametrize("status", [413, 422])
def test_requests_that_another_server_finds_too_large_are_split(status):
    with (
        tei(lambda texts: by_length(texts) if len(texts) <= 7 else (status, {})) as url,
        connect([url]) as encoder,
    ):
        assert lengths(encoder.embed(WORDS[:50])) == [len(word) for word in WORDS[:50]]
        assert encoder.version == "some/model@abc"


@pytest.mark.parametrize(("status", "times"), [(429, 7), (503, 2), (424, 2)])
def test_passing_faults_are_retried_and_overload_costs_no_retry(status, times):
    faults = [(status, {})] * times
    with (
        tei(lambda texts: faults.pop() if faults else by_length(texts)) as url,
        connect([url], retries=2) as encoder,
    ):
        assert lengths(encoder.embed(["abc"])) == [3]
    assert not faults


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((500, {"error": "planted"}), "answered 500 .* Gave up after 3 tries"),
        ((422, {"error": "planted"}), "answered 422"),
        ((401, {}), "DATAHUB_JOINS_SIDECAR_TOKEN"),
        ((200, [[1, 0], [0, 1]]), "one vector for each text"),
        ((200, [[0, 0]]), "one vector for each text"),
        ((200, "planted"), "one vector for each text"),
    ],
)
def test_failures_name_their_cause_and_no_value(reply, message):
    with (
        tei(lambda texts: reply) as url,
        connect([url], retries=2) as encoder,
        pytest.raises(SidecarError, match=message) as raised,
    ):
        encoder.embed(["planted"])
    assert "planted" not in str(raised.value)


def test_a_dead_sidecar_is_reported_without_its_password(dead_url):
    with (
        connect([dead_url.replace("//", "//user:hunter2@")]) as encoder,
        pytest.raises(SidecarError, match=f"{dead_url} did not answer .* after 5 tries"),
    ):
        encoder.embed(["a"])


def test_a_stalled_sidecar_times_out():
    released = threading.Event()

    def stalled(texts):
        released.wait(60)
        return by_length(texts)

    with tei(stalled) as url, connect([url], timeout=0.1, retries=1) as encoder:
        with pytest.raises(SidecarError, match="ReadTimeout"):
            encoder.embed(["a"])
        released.set()


def test_the_token_comes_from_the_environment_and_loopback_skips_the_proxy(backbone, monkeypatch, dead_url):
    monkeypatch.setenv("DATAHUB_JOINS_SIDECAR_TOKEN", "right\n")
    monkeypatch.setenv("http_proxy", dead_url)
    monkeypatch.setenv("no_proxy", "")
    with sidecar(backbone, token="right") as url, connect([url]) as encoder:
        assert len(encoder.embed(["a"])) == 1


@pytest.mark.parametrize("url", ["localhost:8731", "", "ftp://localhost", "http://localhost:port"])
def test_an_endpoint_must_be_a_url(url):
    with pytest.raises(JoinsError, match="http or https URL"), connect([url]):
        pass


def test_empty_and_long_texts_suit_a_server_that_refuses_them_by_default():
    def strict(path, body):
        if path == "/info":
            return 200, TEI_INFO
        if "" in body["inputs"]:
            return 400, {}
        if max(map(len, body["inputs"])) > 8 and not body.get("truncate"):
            return 413, {}
        return by_length([text[:8] for text in body["inputs"]])

    with scripted(strict) as url, connect([url]) as encoder:
        assert encoder.embed([]).shape == (0, 2)
        assert lengths(encoder.embed(["abc", "", "a much longer text"])) == [3, 1, 8]
