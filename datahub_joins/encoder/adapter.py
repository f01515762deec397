"""Low-rank adapters: the only weights that training changes, and the only ones that are stored."""

from collections.abc import Mapping

import msgspec
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn
from torch.nn import functional

from datahub_joins.encoder.weights import ADAPTER_FILE, AdapterCard
from datahub_joins.errors import JoinsError


class AdaptedLinear(nn.Module):
    """A frozen layer plus the product of two thin matrices, which are kept in float32 for the optimizer."""

    def __init__(self, base: nn.Linear, down: Tensor, up: Tensor) -> None:
        super().__init__()
        self.base, self.down, self.up = base, nn.Parameter(down), nn.Parameter(up)

    def forward(self, inputs: Tensor) -> Tensor:
        down, up = self.down.to(inputs.dtype), self.up.to(inputs.dtype)
        return self.base(inputs) + functional.linear(functional.linear(inputs, down), up)


def linear_layers(network: nn.Module) -> dict[str, nn.Linear]:
    return {name: module for name, module in network.named_modules() if isinstance(module, nn.Linear)}


def replace_layer(network: nn.Module, name: str, layer: nn.Module) -> None:
    parent, _, child = name.rpartition(".")
    setattr(network.get_submodule(parent), child, layer)


def attach_adapter(network: nn.Module, adapter: bytes | None, rank: int) -> None:
    """Make the network trainable: from `adapter`, or from one of this rank that changes nothing."""
    tensors = _read(adapter, network) if adapter else None
    for name, layer in linear_layers(network).items():
        if tensors:
            down, up = tensors[f"{name}.down"], tensors[f"{name}.up"]
        else:
            down = torch.randn(rank, layer.in_features) * layer.in_features**-0.5
            up = torch.zeros(layer.out_features, rank)
        replace_layer(network, name, AdaptedLinear(layer, down, up))


def merge_adapter(network: nn.Module, adapter: bytes) -> None:
    """Add the adapter to the weights, after which it costs nothing."""
    tensors = _read(adapter, network)
    for name, layer in linear_layers(network).items():
        layer.weight.data = torch.addmm(layer.weight.data, tensors[f"{name}.up"], tensors[f"{name}.down"])


def adapter_parameters(network: nn.Module) -> dict[str, nn.Parameter]:
    return {name: parameter for name, parameter in network.named_parameters() if parameter.requires_grad}


def save_adapter(parameters: Mapping[str, Tensor], card: AdapterCard) -> bytes:
    tensors = {name: tensor.detach().to("cpu", torch.float16) for name, tensor in parameters.items()}
    return save(tensors, {"polyjoin": msgspec.json.encode(card).decode()})


def _read(adapter: bytes, network: nn.Module) -> dict[str, Tensor]:
    try:
        tensors = load(adapter)
        return {
            f"{name}.{part}": tensors[f"{name}.{part}"].float()
            for name in linear_layers(network)
            for part in ("down", "up")
        }
    except (SafetensorError, KeyError) as error:
        raise JoinsError(
            f"{ADAPTER_FILE} is damaged. Run `datahub-joins retrain encoder --rollback`."
        ) from error
