"""The device to run on, and the fastest precision there that leaves the vectors nearly unchanged."""

import copy
import platform
from contextlib import ExitStack
from typing import Literal

import torch
from torch import Tensor, nn

from datahub_joins.encoder.adapter import linear_layers, replace_layer
from datahub_joins.encoder.model import KeyEncoder, load_encoder
from datahub_joins.encoder.weights import Weights
from datahub_joins.errors import JoinsError

Precision = Literal["float32", "float16", "bfloat16", "int8"]

# Any text must keep a cosine of 0.99 to full precision. The probes are few, so their limit is stricter.
_MIN_PROBE_COSINE = 0.995
_PROBES = ("USA", "são paulo", "INV-2024/0017", "Smith & Sons Ltd.", "spain, chile [SEP] madrid, santiago")


def choose_device(name: str = "auto") -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind, present in available.items() if present)
    if not available[name]:
        raise JoinsError(f"torch {torch.__version__} finds no {name} device here. Use --device cpu.")
    # cuDNN's attention stops to plan for each new shape, and gave NaN gradients on an H100.
    torch.backends.cuda.enable_cudnn_sdp(False)
    return torch.device(name)


def load_on(
    device: torch.device, weights: Weights, precision: Precision | None = None
) -> tuple[KeyEncoder, Precision]:
    """The encoder for inference: in this precision, or else in the fastest that is accurate enough."""
    encoder = load_encoder(weights)
    try:
        if precision:
            return in_precision(encoder.to(device), precision), precision
        return fastest_faithful(encoder.to(device), fast_precisions(device))
    except RuntimeError as error:
        if device.type != "cuda":
            raise
        raise JoinsError(
            f"The encoder cannot start on the GPU: {str(error).splitlines()[0]} "
            "To use the CPU instead, set CUDA_VISIBLE_DEVICES to an empty string."
        ) from error


def has_fast_bfloat16(device: torch.device) -> bool:
    """Emulated, bfloat16 is several times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)


def has_int8() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64") and torch.backends.mkldnn.is_available()


def fast_precisions(device: torch.device) -> list[Precision]:
    """The precisions worth trying on this device, fastest first."""
    if device.type != "cpu":
        return ["float16", "bfloat16"] if has_fast_bfloat16(device) else ["float16"]
    if has_fast_bfloat16(device):
        return ["bfloat16"]
    return ["int8"] if has_int8() else []


def in_precision(encoder: KeyEncoder, precision: Precision) -> KeyEncoder:
    """A copy of a full-precision encoder. It shares whatever it does not convert."""
    shared = {id(p): nn.Parameter(p.data, requires_grad=False) for p in encoder.network.parameters()}
    converted = copy.deepcopy(encoder, {**shared, id(encoder.tokenizer): encoder.tokenizer})
    if precision != "int8":
        return converted.to(getattr(torch, precision))
    if encoder.device.type != "cpu" or not has_int8():
        raise JoinsError("int8 runs only on an x86 CPU. Leave --precision out.")
    peaks = _input_peaks(converted)
    for name, layer in linear_layers(converted).items():
        # The down projection's inputs have outliers. With it in int8, some cells fall to a cosine of 0.98.
        if layer in peaks and layer.in_features <= layer.out_features:
            replace_layer(converted, name, _Int8Linear(layer, peaks[layer]))
    return converted


def _input_peaks(encoder: KeyEncoder) -> dict[nn.Module, Tensor]:
    """The largest value that each input channel of each linear layer takes on the probes."""
    peaks: dict[nn.Module, Tensor] = {}

    def record(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        peak = inputs[0].abs().flatten(0, -2).amax(0)
        peaks[layer] = torch.maximum(peak, peaks.get(layer, peak))

    with ExitStack() as hooks:
        for layer in linear_layers(encoder).values():
            hooks.enter_context(layer.register_forward_pre_hook(record))
        encoder.embed(_PROBES)
    return peaks


def fastest_faithful(encoder: KeyEncoder, precisions: list[Precision]) -> tuple[KeyEncoder, Precision]:
    """The first precision that is accurate enough. Some backbones overflow in float16 or drift in int8."""
    exact = encoder.embed(_PROBES)
    for precision in precisions:
        converted = in_precision(encoder, precision)
        if (converted.embed(_PROBES) * exact).sum(1).min() >= _MIN_PROBE_COSINE:
            return converted, precision
    return encoder, "float32"


class _Int8Linear(nn.Module):
    """Each token has its own scale, so that a text's vector does not depend on the rest of its batch."""

    def __init__(self, layer: nn.Linear, peaks: Tensor) -> None:
        super().__init__()
        # A few channels are far larger than the rest, and would use up the 8 bits. As in SmoothQuant, half
        # of their excess moves into the weights.
        self._shrink = (peaks / peaks.quantile(0.9).clamp_min(1e-12)).clamp_min(1).rsqrt()
        weight = layer.weight.data / self._shrink
        # Seven bits: without VNNI, pairs of products are summed in 16 bits, which eight would overflow.
        self._scales = weight.abs().amax(1).clamp_min(1e-12) / 63
        rounded = (weight / self._scales[:, None]).round().to(torch.int8)
        self._packed = torch.ops.onednn.qlinear_prepack(rounded, None)
        self._zeros = torch.zeros(layer.out_features, dtype=torch.int64)
        self._bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias.data

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs * self._shrink
        low, high = inputs.amin(-1, keepdim=True), inputs.amax(-1, keepdim=True)
        step = torch.maximum(high, -low).clamp_min_(1e-12) / 127
        rounded = torch.addcmul(torch.tensor(128.5), inputs, step.reciprocal(), out=inputs).to(torch.uint8)
        # Each group has its scale and zero point. There is no bias and no fused operation.
        activations, weights = (rounded, 1.0, 128), (self._packed, self._scales, self._zeros)
        output = 1.0, 0, torch.float32
        products = torch.ops.onednn.qlinear_pointwise(*activations, *weights, None, *output, "none", [], "")
        return torch.addcmul(self._bias, products, step, out=products)
