import json

import numpy as np
import pytest
import torch

from datahub_joins.encoder import hardware
from datahub_joins.encoder.adapter import save_adapter
from datahub_joins.encoder.model import load_encoder
from datahub_joins.encoder.weights import ADAPTER_FILE, AdapterCard, Weights, choose_weights
from datahub_joins.errors import JoinsError
from datahub_joins.store.model_shelf import ModelShelf
from tests.encoder.adapters import adapted
from tests.encoder.tiny import VOCABULARY, tiny_backbone, write_tokenizer

TEXTS = [
    "usa",
    "united states",
    "uk",
    "",
    "spain, chile [SEP] madrid",
    "national museum of aleppo",
    "long " * 100,
]


@pytest.mark.parametrize(
    ("family", "head"),
    [
        ("bert", "AutoModel"),
        ("bert", "AutoModelForMaskedLM"),
        ("roberta", "AutoModelForMaskedLM"),
        ("distilbert", "AutoModel"),
    ],
)
def test_vectors_are_those_of_transformers_with_or_without_an_adapter_file(tmp_path, family, head):
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
    config = transformers.AutoConfig.for_model(
        family, vocab_size=len(VOCABULARY), max_position_embeddings=64, initializer_range=0.3, **sizes
    )
    model = getattr(transformers, head).from_config(config).eval()
    model.save_pretrained(tmp_path)
    write_tokenizer(tmp_path, separator="</s>" if family == "roberta" else "[SEP]")
    encoder = load_encoder(Weights(str(tmp_path)))
    tokens = encoder.tokenize(TEXTS)
    assert tokens[4].count(VOCABULARY.index("[SEP]")) == 2
    with torch.no_grad():
        hidden = [model.base_model(torch.tensor([ids])).last_hidden_state[0] for ids in tokens]
    expected = torch.nn.functional.normalize(torch.stack([states.mean(0) for states in hidden]))
    np.testing.assert_allclose(encoder.embed(TEXTS), expected, atol=1e-5)

    attached, adapter = adapted(str(tmp_path))
    merged = load_encoder(Weights(str(tmp_path), adapter=adapter)).embed(TEXTS)
    np.testing.assert_allclose(merged, attached.embed(TEXTS), atol=5e-3)
    assert np.abs(merged - expected.numpy()).max() > 0.05

    by_mean = Weights(str(tmp_path)).version
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling" / "config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    first = torch.nn.functional.normalize(torch.stack([states[0] for states in hidden]))
    np.testing.assert_allclose(load_encoder(Weights(str(tmp_path))).embed(TEXTS), first, atol=1e-5)
    assert Weights(str(tmp_path)).version != by_mean


@pytest.fixture(scope="module")
def shipped():
    return load_encoder(choose_weights())


def test_the_shipped_encoder_tells_the_papers_example_apart(shipped):
    assert 0 < len(choose_weights().adapter) < 10_000_000
    for query, right, wrong in [("usa", "united states", "uk"), ("birmingam", "birmingham", "nottingham")]:
        asked, *answers = shipped.embed([query, right, wrong])
        assert answers[0] @ asked > answers[1] @ asked + 0.05


@pytest.mark.parametrize("precision", ["float16", "bfloat16", "int8"])
def test_each_precision_keeps_the_shipped_vectors(shipped, precision):
    if precision == "int8" and not hardware.has_int8():
        pytest.skip("int8 needs an x86 CPU.")
    exact = shipped.embed(TEXTS[:-1])
    converted, chosen = hardware.fastest_faithful(shipped, [precision])
    fast = converted.embed(TEXTS[:-1])
    assert chosen == precision
    assert (exact * fast).sum(1).min() > 0.99
    assert not np.array_equal(exact, fast)
    np.testing.assert_array_equal(shipped.embed(TEXTS[:-1]), exact)


@pytest.mark.parametrize(
    ("capability", "formats"), [((7, 5), ["float16"]), ((9, 0), ["float16", "bfloat16"])]
)
def test_a_gpu_is_preferred_and_gets_half_precision(monkeypatch, capability, formats):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    device = hardware.choose_device()
    assert (device.type, hardware.fast_precisions(device)) == ("cuda", formats)


def test_a_missing_device_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(JoinsError, match="no cuda device"):
        hardware.choose_device("cuda")


def test_a_backbone_that_overflows_float16_gets_another_format(backbone):
    encoder = load_encoder(Weights(backbone))
    assert hardware.fastest_faithful(encoder, ["float16", "bfloat16"])[1] == "float16"
    encoder.network.words.data *= 1e6
    assert hardware.fastest_faithful(encoder, ["float16", "bfloat16"])[1] == "bfloat16"
    assert hardware.fastest_faithful(encoder, ["float16"]) == (encoder, "float32")


def test_a_retrained_adapter_brings_its_backbone_and_fits_any_copy_of_it(backbone, tmp_path):
    models, (_, adapter) = str(tmp_path / "models"), adapted(backbone)
    assert choose_weights(models).version == choose_weights().version
    ModelShelf(models).install(ADAPTER_FILE, adapter)
    retrained = choose_weights(models)
    assert (retrained.backbone, retrained.adapter) == (backbone, adapter)
    assert choose_weights(models, tiny_backbone(tmp_path / "copy")).version == retrained.version
    other = choose_weights(models, tiny_backbone(tmp_path / "other", seed=1))
    assert other.adapter is None
    assert len({other.version, retrained.version, Weights(backbone).version, choose_weights().version}) == 4
    with pytest.raises(JoinsError, match="not those that the encoder's adapter was trained on"):
        load_encoder(Weights(other.backbone, adapter=adapter))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda adapter: b"", "not an encoder adapter"),
        (lambda adapter: b"\xff" * 100, "not an encoder adapter"),
        (lambda adapter: adapter[:-10], "is damaged"),
        (lambda adapter: save_adapter({"a": torch.ones(1)}, AdapterCard(2, "b", None, "d")), "has format 2"),
    ],
)
def test_a_bad_adapter_says_what_to_do(backbone, tmp_path, damage, message):
    (tmp_path / ADAPTER_FILE).write_bytes(damage(adapted(backbone)[1]))
    with pytest.raises(JoinsError, match=message):
        load_encoder(choose_weights(str(tmp_path)))


def test_a_backbone_that_cannot_be_had_says_what_is_missing(tmp_path):
    with pytest.raises(JoinsError, match=r"has no config\.json"):
        choose_weights(backbone=str(tmp_path))
    with pytest.raises(JoinsError, match="is not a folder, and the model hub did not give it"):
        choose_weights(backbone=str(tmp_path / "absent"))
