"""Tiny backbones with seeded random weights, in the files that the model hub would give."""

import string

import numpy as np
from msgspec import json
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

CHARACTERS = string.ascii_lowercase + string.digits + string.punctuation
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *CHARACTERS, *(f"##{c}" for c in CHARACTERS)]
WIDTH = 32


def write_tokenizer(folder, separator="[SEP]"):
    """One token a character, so that texts which are spelled alike get like vectors."""
    words = [separator if word == "[SEP]" else word for word in VOCABULARY]
    tokenizer = Tokenizer(models.WordPiece({word: i for i, word in enumerate(words)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing((separator, 3), ("[CLS]", 2))
    tokenizer.add_special_tokens(words[:4])
    tokenizer.save(str(folder / "tokenizer.json"))


def tiny_backbone(folder, seed=0):
    """A BERT of two layers, written without importing torch. Returns the folder as `backbone` takes it."""
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(seed)
    state = {
        "embeddings.word_embeddings.weight": random.normal(0, 1, (len(VOCABULARY), WIDTH)),
        "embeddings.position_embeddings.weight": random.normal(0, 0.1, (256, WIDTH)),
        "embeddings.token_type_embeddings.weight": np.zeros((2, WIDTH)),
    }
    norms = ["embeddings"]
    for layer in ("encoder.layer.0", "encoder.layer.1"):
        norms += [f"{layer}.attention.output", f"{layer}.output"]
        attention = ("attention.self.query", "attention.self.key", "attention.self.value")
        for name in (*attention, "attention.output.dense", "intermediate.dense", "output.dense"):
            state[f"{layer}.{name}.weight"] = random.normal(0, 0.1, (WIDTH, WIDTH))
            state[f"{layer}.{name}.bias"] = np.zeros(WIDTH)
    for name in norms:
        state[f"{name}.LayerNorm.weight"], state[f"{name}.LayerNorm.bias"] = np.ones(WIDTH), np.zeros(WIDTH)
    save_file({name: value.astype(np.float32) for name, value in state.items()}, folder / "model.safetensors")
    config = {
        "model_type": "bert",
        "hidden_act": "gelu",
        "layer_norm_eps": 1e-12,
        "num_attention_heads": 2,
        "num_hidden_layers": 2,
    }
    (folder / "config.json").write_bytes(json.encode(config))
    write_tokenizer(folder)
    return str(folder)
