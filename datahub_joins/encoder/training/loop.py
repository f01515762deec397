"""Training: section 3.3 of the PolyJoin paper, plus a loss on cells.

Each draw is seeded by its epoch or its step, so a resumed run ends with the weights of an unbroken one.
"""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

import msgspec
import torch
from torch import Tensor

from datahub_joins.encoder.adapter import adapter_parameters, attach_adapter, save_adapter
from datahub_joins.encoder.graphs import Loss, runner_for
from datahub_joins.encoder.hardware import has_fast_bfloat16
from datahub_joins.encoder.model import load_backbone
from datahub_joins.encoder.training.batches import CellPairs, draw_keys
from datahub_joins.encoder.training.checkpoint import Checkpoint
from datahub_joins.encoder.training.clustering import cluster_in_layers
from datahub_joins.encoder.training.key_corpus import SampledTable
from datahub_joins.encoder.training.losses import cell_loss, centroid_loss, key_loss
from datahub_joins.encoder.training.settings import Settings
from datahub_joins.encoder.training.synonyms import Pair
from datahub_joins.encoder.weights import Weights
from datahub_joins.errors import JoinsError
from datahub_joins.progress import Progress, silent

_CHECKPOINT_SECONDS = 60
_WARM_UP_SHARE = 0.05


@dataclass(frozen=True)
class _Epoch:
    """The keys of an epoch and their targets, which are fixed until it ends."""

    keys: list[str]
    own: list[int]
    """Each key's row in `descriptions`."""
    descriptions: Tensor
    layers: list[tuple[Tensor, Tensor]]


def train_adapter(
    start: Weights,
    tables: Sequence[SampledTable],
    settings: Settings,
    device: torch.device,
    *,
    synonyms: Sequence[Sequence[Pair]] = (),
    checkpoint_file: Path | None = None,
    progress: Progress = silent,
) -> Weights:
    """`start` with its adapter trained further, or with a new one if it had none."""
    trainer = Trainer(start, tables, settings, device, synonyms)
    run = hashlib.sha256(msgspec.msgpack.encode((start.version, settings, tables, synonyms))).hexdigest()
    checkpoint = Checkpoint(checkpoint_file, run) if checkpoint_file else None
    if checkpoint and (saved := checkpoint.load()):
        trainer.restore(*saved)
    saved_at = time.monotonic()
    while trainer.step < trainer.steps:
        progress("Training", trainer.step, trainer.steps)
        trainer.advance()
        if checkpoint and (trainer.between_epochs or time.monotonic() - saved_at > _CHECKPOINT_SECONDS):
            checkpoint.save(trainer.step, trainer.state())
            saved_at = time.monotonic()
    progress("Training", trainer.steps, trainer.steps)
    return Weights(start.backbone, start.revision, save_adapter(trainer.blended(), start.card()))


class Trainer:
    """The key encoder and the momentum encoder are one backbone under two adapters."""

    def __init__(
        self,
        start: Weights,
        tables: Sequence[SampledTable],
        settings: Settings,
        device: torch.device,
        synonyms: Sequence[Sequence[Pair]] = (),
    ) -> None:
        self._tables, self._settings, self._device = tables, settings, device
        self._cells = CellPairs(tables, synonyms, hard_negatives=settings.hard_negatives)
        torch.manual_seed(settings.seed)
        self._encoder = load_backbone(start)
        if has_fast_bfloat16(device):
            self._encoder.to(torch.bfloat16)
        attach_adapter(self._encoder.network, start.adapter, settings.rank)
        self.parameters = adapter_parameters(self._encoder.to(device).network)
        self._start = {name: parameter.detach().clone() for name, parameter in self.parameters.items()}
        self.momentum = {name: tensor.clone() for name, tensor in self._start.items()}
        self._runner = runner_for(self._encoder)
        self._optimizer = torch.optim.AdamW(self.parameters.values(), fused=device.type == "cuda")
        # The paper's rate is for all of a layer's weights. To move the layer's output as far, a step on
        # an adapter must be longer by as much as the adapter is thinner.
        self._rate = settings.learning_rate * self._encoder.network.dimensions / settings.rank
        keys = settings.keys_per_epoch or max(len(tables), settings.descriptions_per_key)
        self._steps_per_epoch = -(-keys // settings.keys_per_step)
        self.step, self.steps = 0, settings.epochs * self._steps_per_epoch
        self._epoch: _Epoch | None = None

    @property
    def between_epochs(self) -> bool:
        return self.step % self._steps_per_epoch == 0

    def advance(self) -> None:
        self._epoch = self._epoch or self._plan_epoch()
        self._optimizer.zero_grad(set_to_none=False)
        random = Random(f"{self._settings.seed} step {self.step}")
        self._learn_keys(self._epoch, random)
        if self._settings.cell_weight and (pairs := self._cells.draw(self._settings.cells_per_step, random)):
            self._learn([text for pair in pairs for text in pair], self._loss_on_cells)
        if not torch.nn.utils.clip_grad_norm_(self.parameters.values(), 1.0).isfinite():
            raise JoinsError("Training diverged, and the old weights stay. Lower --learning-rate.")
        warm_up = (self.step + 1) / (_WARM_UP_SHARE * self.steps)
        self._optimizer.param_groups[0]["lr"] = self._rate * min(warm_up, 1 - self.step / self.steps)
        self._optimizer.step()
        self.step += 1
        if self.between_epochs:
            for name, parameter in self.parameters.items():  # Equation 8.
                self.momentum[name].lerp_(parameter.detach(), 1 - self._settings.momentum)
            self._epoch = None

    def _learn(self, texts: Sequence[str], loss: Loss) -> None:
        self._runner.backpropagate(self._encoder.tokenize(texts), loss)

    def _swap_adapters(self) -> None:
        for name, parameter in self.parameters.items():
            parameter.data, self.momentum[name] = self.momentum[name], parameter.data

    def _plan_epoch(self) -> _Epoch:
        settings = self._settings
        random = Random(f"{settings.seed} epoch {self.step // self._steps_per_epoch}")
        count = self._steps_per_epoch * settings.keys_per_step
        keys = draw_keys(self._tables, count, range(1, settings.max_key_columns + 1), random)
        # Keys with the same description share a row, or each would be the other's negative.
        rows = {text: row for row, text in enumerate(dict.fromkeys(key.description for key in keys))}
        self._swap_adapters()
        vectors = self._encoder.embed(list(rows))
        self._swap_adapters()
        layers = []
        if settings.centroid_weight:
            layers = cluster_in_layers(
                vectors, settings.layers, settings.clustering_iterations, settings.seed
            )
        return _Epoch(
            keys=[key.text(key.shuffled_rows(random)) for key in keys],
            own=[rows[key.description] for key in keys],
            descriptions=self._tensor(vectors),
            layers=[(self._tensor(layer.centroids), self._tensor(layer.labels)) for layer in layers],
        )

    def _tensor(self, values: object) -> Tensor:
        return torch.as_tensor(values, device=self._device)

    def _learn_keys(self, epoch: _Epoch, random: Random) -> None:
        settings = self._settings
        first = self.step % self._steps_per_epoch * settings.keys_per_step
        batch = slice(first, first + settings.keys_per_step)
        own, rows = epoch.own[batch], range(len(epoch.descriptions))
        drawn = list(dict.fromkeys([*own, *random.sample(rows, len(rows))]))
        drawn = drawn[: max(settings.descriptions_per_key, len(own))]
        descriptions, targets = epoch.descriptions[drawn], self._tensor([drawn.index(row) for row in own])
        layers = [(centroids, labels[own]) for centroids, labels in epoch.layers]

        def loss(keys: Tensor) -> Tensor:
            total = settings.key_weight * key_loss(keys, descriptions, targets, settings.temperature)
            if layers:
                total = total + settings.centroid_weight * centroid_loss(keys, layers, settings.temperature)
            return total

        self._learn(epoch.keys[batch], loss)

    def _loss_on_cells(self, vectors: Tensor) -> Tensor:
        return self._settings.cell_weight * cell_loss(vectors[::2], vectors[1::2], self._settings.temperature)

    def blended(self) -> dict[str, Tensor]:
        """The weighted mean of the starting adapter and the trained one."""
        return {name: self._start[name].lerp(p, self._settings.blend) for name, p in self.parameters.items()}

    def state(self) -> dict[str, Tensor]:
        tensors: dict[str, Tensor] = {}
        for name, parameter in self.parameters.items():
            parts = {"value": parameter, "momentum": self.momentum[name], **self._optimizer.state[parameter]}
            tensors.update({f"{name}/{part}": tensor for part, tensor in parts.items()})
        return tensors

    def restore(self, step: int, tensors: dict[str, Tensor]) -> None:
        moments = {}
        for index, (name, parameter) in enumerate(self.parameters.items()):
            parts = {key.partition("/")[2]: t for key, t in tensors.items() if key.startswith(f"{name}/")}
            parameter.data.copy_(parts.pop("value"))
            self.momentum[name].copy_(parts.pop("momentum"))
            moments[index] = parts
        self._optimizer.load_state_dict({**self._optimizer.state_dict(), "state": moments})
        self.step = step
