"""Train on a lake's own tables, and install the adapter only if it beats the one in use."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import torch

from datahub_joins.encoder.hardware import load_on
from datahub_joins.encoder.training.key_corpus import SampledTable, hold_back
from datahub_joins.encoder.training.loop import train_adapter
from datahub_joins.encoder.training.settings import Settings
from datahub_joins.encoder.training.validation import Scores, score_encoder
from datahub_joins.encoder.weights import ADAPTER_FILE, Weights, choose_weights
from datahub_joins.errors import JoinsError
from datahub_joins.progress import Progress, silent
from datahub_joins.store.model_shelf import ModelShelf


@dataclass(frozen=True)
class Retrained:
    trained_on: int
    held_back: int
    old: Scores
    new: Scores
    installed: str | None
    """The new version, or None if the old weights stay."""


def score_weights(weights: Weights, tables: Sequence[SampledTable], device: torch.device) -> Scores:
    """In the precision that the sidecar would choose."""
    encoder, _ = load_on(device, weights)
    return score_encoder(encoder.embed, tables)


def retrain_encoder(
    tables: Sequence[SampledTable],
    models: str,
    settings: Settings,
    device: torch.device,
    *,
    backbone: str | None = None,
    checkpoint_file: Path,
    progress: Progress = silent,
    before_install: Callable[[Weights], None] = lambda _: None,
) -> Retrained:
    """If `before_install` fails, the old weights stay, and so does the checkpoint."""
    training, held_back = hold_back(tables)
    start, in_use = choose_weights(models, backbone), choose_weights(models)
    progress("Scoring", 0, 2)
    old = None
    if in_use.version != start.version:
        # An adapter for another backbone replaces the one in use, so that is the one to beat, unless its
        # backbone cannot be had here.
        with suppress(JoinsError):
            old = score_weights(in_use, held_back, device)
    old = old or score_weights(start, held_back, device)
    progress("Scoring", 1, 2)
    trained = train_adapter(
        start, training, settings, device, checkpoint_file=checkpoint_file, progress=progress
    )
    new = score_weights(trained, held_back, device)
    progress("Scoring", 2, 2)
    if better := new.beats(old):
        assert trained.adapter
        before_install(trained)
        ModelShelf(models).install(ADAPTER_FILE, trained.adapter)
    checkpoint_file.unlink(missing_ok=True)
    return Retrained(len(training), len(held_back), old, new, trained.version if better else None)
