"""Give a retrained encoder a fuzzy matcher of its own, since the shipped one knows the shipped encoder's distances."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from datahub_joins.encoder.hardware import load_on
from datahub_joins.encoder.protocol import Vectors
from datahub_joins.encoder.training.key_corpus import SampledTable
from datahub_joins.encoder.weights import Weights
from datahub_joins.models.loading import matcher_file
from datahub_joins.store.model_shelf import ModelShelf
from datahub_joins.train.matcher import recalibrate_matcher


@dataclass(frozen=True)
class _InProcess:
    version: str
    embed: Callable[[Sequence[str]], Vectors]


def install_matcher(
    shelf: ModelShelf, weights: Weights, tables: Sequence[SampledTable], device: torch.device
) -> None:
    """Nothing is installed if the tables hold too few names."""
    encoder = _InProcess(weights.version, load_on(device, weights)[0].embed)
    if matcher := recalibrate_matcher((c.cells for table in tables for c in table.columns), encoder):
        shelf.install(matcher_file(weights.version), matcher.content())
