"""The backbone's forward pass, with no padding.

A batch is a list of blocks, each holding token ids of one length, so no position is wasted and no mask is
needed. (CUDA has its own form, in `packing`.) BERT and RoBERTa run on the modules here, which saves the
seconds that importing transformers takes; other encoders run on transformers.
"""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from datahub_joins.errors import JoinsError

Tokens = Sequence[int]
Attend = Callable[[Tensor], Tensor]
"""From [tokens, 3, heads, head size] to [tokens, dimensions]. It alone knows where each text ends."""

_ROBERTAS = ("roberta", "xlm-roberta", "camembert")
_SHORT_TOKENS = 48


class Network(nn.Module):
    """Maps blocks of shape [texts, length] to blocks of shape [texts, length, dimensions]."""

    dimensions: int
    max_tokens: int


def load_network(folder: Path) -> Network:
    try:
        config = json.loads((folder / "config.json").read_bytes())
        if (
            config.get("model_type") in ("bert", *_ROBERTAS)
            and config.get("hidden_act") == "gelu"
            and config.get("position_embedding_type", "absolute") == "absolute"
        ):
            return Bert(config, load_file(folder / "model.safetensors")).eval()
        return _AnyEncoder(folder).eval()
    except (SafetensorError, KeyError, ValueError) as error:
        raise JoinsError(f"{folder} does not hold a text encoder that can be loaded: {error!r}.") from error


def _frozen(tensor: Tensor) -> nn.Parameter:
    return nn.Parameter(tensor.float(), requires_grad=False)


def _linear(state: dict[str, Tensor], *names: str) -> nn.Linear:
    """The named layers side by side, as one."""
    weights, biases = ([state[f"{name}.{part}"] for name in names] for part in ("weight", "bias"))
    linear = nn.Linear(1, 1)
    linear.weight = _frozen(torch.cat(weights) if len(names) > 1 else weights[0])
    linear.bias = _frozen(torch.cat(biases))
    linear.out_features, linear.in_features = linear.weight.shape
    return linear


def _norm(state: dict[str, Tensor], name: str, epsilon: float) -> nn.LayerNorm:
    norm = nn.LayerNorm(len(state[f"{name}.weight"]), epsilon)
    norm.weight, norm.bias = _frozen(state[f"{name}.weight"]), _frozen(state[f"{name}.bias"])
    return norm


def _unpack(packed: Tensor, blocks: Sequence[Tensor]) -> list[Tensor]:
    parts = packed.split([block.numel() for block in blocks])
    return [part.unflatten(0, block.shape) for part, block in zip(parts, blocks, strict=True)]


class _Layer(nn.Module):
    def __init__(self, config: dict[str, Any], state: dict[str, Tensor], name: str) -> None:
        super().__init__()
        self.heads = config["num_attention_heads"]
        self.qkv = _linear(state, *(f"{name}.attention.self.{part}" for part in ("query", "key", "value")))
        self.mix = _linear(state, f"{name}.attention.output.dense")
        self.mix_norm = _norm(state, f"{name}.attention.output.LayerNorm", config["layer_norm_eps"])
        self.up = _linear(state, f"{name}.intermediate.dense")
        self.down = _linear(state, f"{name}.output.dense")
        self.down_norm = _norm(state, f"{name}.output.LayerNorm", config["layer_norm_eps"])

    def forward(self, hidden: Tensor, attend: Attend) -> Tensor:
        attended = attend(self.qkv(hidden).unflatten(1, (3, self.heads, -1)))
        hidden = self.mix_norm(hidden + self.mix(attended))
        return self.down_norm(hidden + self.down(functional.gelu(self.up(hidden))))


def _attend_in_block(qkv: Tensor) -> Tensor:
    query, key, value = qkv.permute(2, 0, 3, 1, 4)
    if qkv.device.type != "cpu" or qkv.shape[1] > _SHORT_TOKENS:
        attended = functional.scaled_dot_product_attention(query, key, value)
    else:
        # The CPU's kernels vectorise along the last axis, and a cell's few tokens leave it idle.
        # Transposing the scores so that the long axis is last halves the time of this step.
        scores = query @ key.mT * query.shape[-1] ** -0.5
        weights = scores.flatten(0, 2).T.contiguous().softmax(0).T.contiguous()
        attended = weights.view(scores.shape) @ value
    return attended.transpose(1, 2).flatten(2).flatten(0, 1)


class Bert(Network):
    def __init__(self, config: dict[str, Any], saved: dict[str, Tensor]) -> None:
        super().__init__()
        state = {_current_name(name): tensor for name, tensor in saved.items()}
        first = config["pad_token_id"] + 1 if config["model_type"] in _ROBERTAS else 0
        self.words = _frozen(state["embeddings.word_embeddings.weight"])
        self.positions = _frozen(
            state["embeddings.position_embeddings.weight"][first:]
            + state["embeddings.token_type_embeddings.weight"][0]
        )
        self.norm = _norm(state, "embeddings.LayerNorm", config["layer_norm_eps"])
        self.layers = nn.ModuleList(
            _Layer(config, state, f"encoder.layer.{index}") for index in range(config["num_hidden_layers"])
        )
        self.max_tokens, self.dimensions = self.positions.shape
        self.head_size = self.dimensions // config["num_attention_heads"]

    def forward(self, blocks: Sequence[Tensor]) -> list[Tensor]:
        inputs = [(self.words[block] + self.positions[: block.shape[1]]).flatten(0, 1) for block in blocks]

        def attend(qkv: Tensor) -> Tensor:
            return torch.cat([_attend_in_block(part) for part in _unpack(qkv, blocks)])

        return _unpack(self.transform(torch.cat(inputs), attend), blocks)

    def transform(self, inputs: Tensor, attend: Attend) -> Tensor:
        """From each token's word and position to its last hidden state."""
        hidden = self.norm(inputs)
        for layer in self.layers:
            hidden = layer(hidden, attend)
        return hidden


def _current_name(name: str) -> str:
    """Checkpoints with a task head prefix their names, and the first BERTs had TensorFlow's."""
    name = name.removeprefix("bert.").removeprefix("roberta.")
    return name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")


class _AnyEncoder(Network):
    def __init__(self, folder: Path) -> None:
        from transformers import AutoModel

        super().__init__()
        self.model = AutoModel.from_pretrained(folder, use_safetensors=True).float().requires_grad_(False)
        self.dimensions = self.model.config.hidden_size
        # RoBERTa's relatives reserve two of their positions.
        self.max_tokens = min(512, self.model.config.max_position_embeddings - 2)

    def forward(self, blocks: Sequence[Tensor]) -> list[Tensor]:
        return [self.model(input_ids=block).last_hidden_state for block in blocks]
