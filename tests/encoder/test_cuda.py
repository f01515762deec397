"""Packed batches and their graphs, against the CPU's blocks."""

from itertools import pairwise
from random import Random

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from datahub_joins.encoder.adapter import adapter_parameters
from datahub_joins.encoder.graphs import runner_for
from datahub_joins.encoder.hardware import choose_device, load_on
from datahub_joins.encoder.model import load_encoder
from datahub_joins.encoder.packing import pack
from datahub_joins.encoder.training.key_corpus import sampled_table
from datahub_joins.encoder.training.loop import train_adapter
from datahub_joins.encoder.training.settings import Settings
from datahub_joins.encoder.weights import Weights, choose_weights
from datahub_joins.errors import JoinsError
from tests.encoder.adapters import adapted
from tests.encoder.devices import needs_cuda
from tests.encoder.lakes import invented_columns
from tests.encoder.tiny import VOCABULARY, write_tokenizer


def batches(encoder):
    """Each shape comes back with other texts, so that graphs are replayed among each other."""
    draw = Random(0)
    sizes = [(1, 0), (1, 300), (3, 10), (40, 60), (700, 3), (30, 300)] * 3
    return [
        encoder.tokenize(
            ["".join(draw.choices("abc 12", k=draw.randint(most // 2, most))) for _ in range(count)]
        )
        for count, most in sizes
    ]


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(1, 512), min_size=1, max_size=70))
def test_packing_keeps_each_text_and_leaves_no_token_outside_one(lengths):
    texts = [list(range(row + 1, row + 1 + length)) for row, length in enumerate(lengths)]
    packed, shape = pack(texts)
    ids, positions, starts = (p.tolist() for p in packed.split([shape.tokens, shape.tokens, shape.texts + 1]))
    spans = list(pairwise(starts))
    assert [ids[start:end] for start, end in spans[: len(texts)]] == texts
    assert positions[: sum(lengths)] == [place for length in lengths for place in range(length)]
    assert (starts[0], starts[-1]) == (0, shape.tokens)
    assert all(0 <= end - start <= shape.longest for start, end in spans)
    assert shape.tokens <= max(sum(lengths) + 256, 1.25 * sum(lengths))


@needs_cuda
@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_vectors_are_those_of_the_cpu(backbone, pooling):
    cpu, cuda = load_encoder(Weights(backbone)), load_encoder(Weights(backbone)).cuda()
    cpu.pooling = cuda.pooling = pooling
    runner = runner_for(cuda)
    for texts in batches(cpu):
        np.testing.assert_allclose(cuda(texts).cpu(), cpu(texts), atol=1e-4)
        np.testing.assert_allclose(runner.encode(texts), cpu(texts), atol=1e-4)


@needs_cuda
def test_gradients_are_those_of_the_cpu_and_add_up_while_the_weights_change(backbone):
    cpu, cuda = adapted(backbone)[0], adapted(backbone)[0].cuda()
    runners = runner_for(cpu), runner_for(cuda)
    for step, texts in enumerate(batches(cpu)):
        aims = torch.randn(len(texts), cpu.network.dimensions) / len(texts)
        for runner in runners:
            runner.backpropagate(texts, lambda vectors, aims=aims: (vectors.cpu() - aims).pow(3).sum())
        for ours, theirs in zip(*(adapter_parameters(e).values() for e in (cuda, cpu)), strict=True):
            assert (ours.grad.cpu() - theirs.grad).norm() < 2e-3 * theirs.grad.norm()
            for parameter in (ours, theirs) * (step % 2):
                parameter.grad.zero_()
                parameter.data.mul_(0.9)


@needs_cuda
@pytest.mark.parametrize(("family", "width"), [("distilbert", 64), ("bert", 52)])
def test_a_backbone_that_cannot_be_packed_trains_and_runs_in_blocks(tmp_path, family, width):
    import transformers

    sizes = {"hidden_size": width, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(family, vocab_size=len(VOCABULARY), **sizes)
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path)
    write_tokenizer(tmp_path)
    tables = [sampled_table(f"t{seed}", invented_columns(seed).items(), {}) for seed in range(5)]
    device, texts = choose_device("cuda"), ["", "usa", "long " * 200]
    trained = train_adapter(Weights(str(tmp_path)), tables, Settings(epochs=1, keys_per_epoch=160), device)
    vectors = load_on(device, trained)[0].embed(texts)
    assert (vectors * load_encoder(trained).embed(texts)).sum(1).min() > 0.999


@needs_cuda
def test_a_full_card_is_named_with_the_way_to_the_cpu():
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(0.0)
    try:
        with pytest.raises(JoinsError, match=r"out of memory.*CUDA_VISIBLE_DEVICES"):
            load_on(choose_device("cuda"), choose_weights())
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
