"""Runs an encoder many times over. On CUDA its kernels are recorded once for each shape, and replayed.

Launching the kernels from Python takes several times as long as a small batch runs, and at each launch the
thread must take the GIL back from those that tokenize and reply. A graph needs no compiler.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial

import torch
from torch import Tensor
from torch.nn import functional

from datahub_joins.encoder.model import KeyEncoder
from datahub_joins.encoder.network import Bert, Tokens
from datahub_joins.encoder.packing import Shape, can_pack, encode_packed, pack

Loss = Callable[[Tensor], Tensor]


class Runner:
    def __init__(self, encoder: KeyEncoder) -> None:
        self._encoder = encoder

    def encode(self, texts: Sequence[Tokens]) -> Tensor:
        with torch.inference_mode():
            return self._encoder(texts).cpu()

    def backpropagate(self, texts: Sequence[Tokens], loss: Loss) -> None:
        """Add the gradient of the loss on the texts' vectors to `grad`, which must be zeroed in place."""
        loss(self._encoder(texts)).backward()


def runner_for(encoder: KeyEncoder) -> Runner:
    """The encoder's weights may change in place afterwards, but may not move."""
    return _GraphRunner(encoder, encoder.network) if can_pack(encoder.network) else Runner(encoder)


@cache
def _recording_stream() -> torch.cuda.Stream:
    """One for the process, since cuBLAS keeps 32 MB for each stream that it has ever run on."""
    return torch.cuda.Stream()


class _GraphRunner(Runner):
    """For one thread: the graphs share their memory, so each result lasts until the next replay."""

    def __init__(self, encoder: KeyEncoder, network: Bert) -> None:
        self._forward = partial(encode_packed, network, encoder.pooling)
        self._graphs: dict[tuple[str, Shape], tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]] = {}
        self._pool, self._stream = torch.cuda.graph_pool_handle(), _recording_stream()

    def encode(self, texts: Sequence[Tokens]) -> Tensor:
        packed, shape = pack(texts)
        return self._replay(self._vectors, shape, packed)[: len(texts)].cpu()

    def backpropagate(self, texts: Sequence[Tokens], loss: Loss) -> None:
        """The loss changes shape from step to step, so it runs between two graphs."""
        packed, shape = pack(texts)
        vectors = self._replay(self._vectors, shape, packed)[: len(texts)].detach().requires_grad_()
        (gradients,) = torch.autograd.grad(loss(vectors), vectors)
        padded = functional.pad(gradients, (0, 0, 0, shape.texts - len(texts)))
        self._replay(self._backward, shape, packed, padded)

    @torch.no_grad()
    def _vectors(self, shape: Shape, packed: Tensor) -> Tensor:
        return self._forward(shape, packed)

    def _backward(self, shape: Shape, packed: Tensor, gradients: Tensor) -> Tensor:
        self._forward(shape, packed).backward(gradients)
        return gradients

    def _replay(self, work: Callable[..., Tensor], shape: Shape, *inputs: Tensor) -> Tensor:
        if known := self._graphs.get((work.__name__, shape)):
            graph, buffers, result = known
            for buffer, value in zip(buffers, inputs, strict=True):
                buffer.copy_(value, non_blocking=True)
            graph.replay()
            return result
        buffers = [value.to("cuda", copy=True) for value in inputs]
        # Recording runs nothing. The run before it gives this result, and sets up the stream's libraries.
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            result = work(shape, *buffers)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            recorded = work(shape, *buffers)
        self._graphs[work.__name__, shape] = graph, buffers, recorded
        return result
