"""The sidecar on a CUDA device, with the shipped encoder."""

from concurrent.futures import ThreadPoolExecutor
from random import Random

import psutil
import pytest
import torch

from datahub_joins.encoder.model import load_encoder
from datahub_joins.encoder.sidecar.batcher import Batcher
from datahub_joins.encoder.sidecar.client import connect
from datahub_joins.encoder.sidecar.metrics import Metrics
from datahub_joins.encoder.weights import choose_weights
from tests.encoder.devices import needs_cuda

pytestmark = needs_cuda

WORDS = ["united states", "São Paulo", "東京", "INV-2024/0017", "[SEP]", "smith & sons", "4.5", "\x00", "uk"]
_random = Random(0)
TEXTS = ["", " ", "x " * 5000, "long " * 509] + [
    " ".join(_random.choices(WORDS, k=_random.choice((1, 2, 3, 5, 20, 60)))) for _ in range(400)
]


@pytest.fixture(scope="module")
def exact():
    return load_encoder(choose_weights()).embed(TEXTS)


def test_the_child_takes_the_gpu_and_gives_each_of_many_callers_its_own_vectors(exact):
    def least_cosine(rows):
        return (encoder.embed([TEXTS[row] for row in rows]) * exact[rows]).sum(1).min()

    calls = [[0], [1], [2], [3]] + [_random.sample(range(len(TEXTS)), n) for n in (1, 7, 60, len(TEXTS)) * 10]
    with connect() as encoder, ThreadPoolExecutor(8) as pool:
        assert min(map(least_cosine, calls[:8])) > 0.999
        assert min(pool.map(least_cosine, calls)) > 0.999
        files = [file.path for child in psutil.Process().children() for file in child.memory_maps()]
        assert any(path.startswith("/dev/nvidia") for path in files)


def test_a_card_with_little_memory_gets_smaller_batches(exact):
    encoder = load_encoder(choose_weights()).cuda().half()
    batcher = Batcher(encoder, Metrics(), batch_tokens=65_536, workers=1)
    tokens = encoder.tokenize(TEXTS)
    batcher.submit(tokens[:1]).result(60)
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + (150 << 20)
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        for copies in (6, 1, 6):
            vectors = batcher.submit(tokens * copies).result(60).reshape(copies, *exact.shape)
            assert (vectors * exact).sum(2).min() > 0.999
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
        batcher.close()
    assert 1000 < batcher.batch_tokens < 32_768
    assert not batcher.failing
