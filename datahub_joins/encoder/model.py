"""Texts to unit vectors: the tokenizer, the network and the pooling."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from datahub_joins.encoder.adapter import merge_adapter
from datahub_joins.encoder.network import Tokens, load_network
from datahub_joins.encoder.packing import can_pack, encode_packed, pack
from datahub_joins.encoder.protocol import Vectors
from datahub_joins.encoder.serialise import SEPARATOR
from datahub_joins.encoder.weights import Weights, read_card
from datahub_joins.errors import JoinsError

# Longer than any text that fits the network, so cutting here only bounds the tokenizer's work.
_CHARACTERS_PER_TOKEN = 20
_BATCH_TOKENS = 2048
_LONGEST_INITIALS = 3


class KeyEncoder(nn.Module):
    """One network embeds cells, serialised keys and descriptions."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.network = load_network(weights.folder)
        self.tokenizer = Tokenizer.from_file(str(weights.folder / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(self.network.max_tokens)
        self._separator = self.tokenizer.encode("").tokens[-1]
        self.pooling = "cls" if weights.pools_first_token else "mean"

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        longest = self.network.max_tokens * _CHARACTERS_PER_TOKEN
        texts = [self._separator.join(map(_capitalised, text[:longest].split(SEPARATOR))) for text in texts]
        return [encoding.ids for encoding in self.tokenizer.encode_batch_fast(texts)]

    def forward(self, texts: Sequence[Tokens]) -> Tensor:
        """One batch, of any lengths in any order."""
        if can_pack(self.network):
            packed, shape = pack(texts)
            return encode_packed(self.network, self.pooling, shape, packed.to(self.device))[: len(texts)]
        order = sorted(range(len(texts)), key=lambda index: len(texts[index]))
        blocks = [
            torch.from_numpy(np.array(list(alike), dtype=np.int64)).to(self.device)
            for _, alike in groupby((texts[index] for index in order), key=len)
        ]
        pooled = [
            hidden[:, 0].float() if self.pooling == "cls" else hidden.mean(1, dtype=torch.float32)
            for hidden in self.network(blocks)
        ]
        return functional.normalize(torch.cat(pooled))[torch.from_numpy(np.argsort(order))]

    @torch.no_grad()
    def embed(self, texts: Sequence[str]) -> Vectors:
        tokens = self.tokenize(texts)
        vectors = np.empty((len(texts), self.network.dimensions), np.float32)
        for batch in batches_by_tokens(tokens, _BATCH_TOKENS):
            vectors[batch] = self([tokens[index] for index in batch]).cpu().numpy()
        return vectors


def _capitalised(text: str) -> str:
    """Canonical values are in lower case, but a cased backbone knows `Alemania` and `USA` only with capitals."""
    return text.upper() if len(text) <= _LONGEST_INITIALS else text.title()


def batches_by_tokens(texts: Sequence[Tokens], limit: int) -> Iterator[list[int]]:
    """Indexes of texts of like length, with at most `limit` tokens a batch unless one text has more."""
    batch: list[int] = []
    tokens = 0
    lengths = list(map(len, texts))
    for index in sorted(range(len(texts)), key=lengths.__getitem__):
        if batch and tokens + lengths[index] > limit:
            yield batch
            batch, tokens = [], 0
        batch.append(index)
        tokens += lengths[index]
    if batch:
        yield batch


def load_backbone(weights: Weights) -> KeyEncoder:
    """The backbone alone, once it is known to be the one that the adapter was trained on."""
    if weights.adapter and read_card(weights.adapter).digest != weights.digest:
        raise JoinsError(
            f"The weights of {weights.backbone} are not those that the encoder's adapter was trained on. "
            "Restore them, or name the backbone in DATAHUB_JOINS_BACKBONE to run it without the adapter."
        )
    return KeyEncoder(weights)


def load_encoder(weights: Weights) -> KeyEncoder:
    """The encoder with its adapter merged, on the CPU in full precision."""
    encoder = load_backbone(weights)
    if weights.adapter:
        merge_adapter(encoder.network, weights.adapter)
    return encoder
