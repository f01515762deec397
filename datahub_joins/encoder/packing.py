"""The forward pass on CUDA: all the texts of a batch end to end, and one kernel for each step.

Blocks of one length, which suit a CPU, would launch the attention kernel once for each length in the batch.
"""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple, TypeGuard

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from datahub_joins.encoder.network import Bert, Network, Tokens

# Under these sizes a batch is no faster.
_FEWEST_TOKENS = 256
_ATTENTION_TILE = 64


class Shape(NamedTuple):
    """The sizes of a batch, rounded up so that few shapes occur: each one costs a CUDA graph."""

    tokens: int
    texts: int
    longest: int


def can_pack(network: Network) -> TypeGuard[Bert]:
    """The attention kernel reads a head eight numbers at a time."""
    return isinstance(network, Bert) and network.words.is_cuda and network.head_size % 8 == 0


def pack(texts: Sequence[Tokens]) -> tuple[Tensor, Shape]:
    """The token ids, their positions and the start of each text, in one array that is sent in one copy."""
    lengths = np.fromiter(map(len, texts), np.int32, len(texts))
    ends = lengths.cumsum()
    used = int(ends[-1])
    step = max(_FEWEST_TOKENS, 2 ** (used.bit_length() - 3))
    tokens = -(-used // step) * step
    longest = max(_ATTENTION_TILE, 2 ** int(lengths.max() - 1).bit_length())
    # The padding counts as texts too. Attention would leave its rows unwritten, and a NaN spoils a gradient.
    starts = np.concatenate([ends - lengths, np.arange(used, tokens, longest)])
    shape = Shape(tokens, 2 ** len(starts).bit_length() - 1, longest)
    packed = np.zeros(2 * tokens + shape.texts + 1, np.int32)
    packed[:used] = np.fromiter(chain.from_iterable(texts), np.int32, used)
    packed[tokens : tokens + used] = np.arange(used) - np.repeat(ends - lengths, lengths)
    packed[2 * tokens :] = tokens
    packed[2 * tokens : 2 * tokens + len(starts)] = starts
    return torch.from_numpy(packed), shape


def encode_packed(network: Bert, pooling: str, shape: Shape, packed: Tensor) -> Tensor:
    """`shape.texts` unit vectors, of which the first are those of the texts. It never waits for the device."""
    ids, positions, starts = packed.split([shape.tokens, shape.tokens, shape.texts + 1])
    inputs = functional.embedding(ids, network.words) + functional.embedding(positions, network.positions)
    hidden = network.transform(inputs, partial(_attend, starts, shape.longest))
    if pooling == "cls":
        return functional.normalize(hidden[starts[:-1].clamp_max(shape.tokens - 1)].float())
    return functional.normalize(torch.segment_reduce(hidden.float(), "sum", offsets=starts, unsafe=True))


def _attend(starts: Tensor, longest: int, qkv: Tensor) -> Tensor:
    """The kernel behind torch's nested tensors. Unlike `varlen_attn`, it takes float32, and cards before Ampere."""
    query, key, value = qkv[None].unbind(2)
    attended, *_ = torch.ops.aten._efficient_attention_forward(
        query, key, value, None, starts, starts, longest, longest, 0.0, 0, qkv.requires_grad
    )
    return attended[0].flatten(1)
