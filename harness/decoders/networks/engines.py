"""Ways to run a network. An engine takes uint8 detectors on its device, and gives predictions and confidences there.

A new engine is a function in `ENGINES`, from a deployed network to such a callable. `presets` lists its libraries.
"""

import logging
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from harness.decoders.networks.models import Network
from harness.errors import HarnessError

Engine = Callable[[Tensor], tuple[Tensor, Tensor]]
INPUT, OUTPUTS = "detectors", ("predictions", "confidence")


@dataclass(frozen=True)
class Target:
    detectors: int
    device: torch.device
    bf16: bool


class _FromBits(nn.Module):
    """What is exported."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, detectors: Tensor) -> tuple[Tensor, Tensor]:
        predictions, confidence = self.network(detectors.float())
        return predictions, confidence


def eager(network: nn.Module, target: Target) -> Engine:
    def run(detectors: Tensor) -> tuple[Tensor, Tensor]:
        with torch.no_grad(), torch.autocast(target.device.type, torch.bfloat16, target.bf16, cache_enabled=False):
            predictions, confidence = network(detectors.float())
        return predictions, confidence

    return run


def compiled(network: Network, target: Target) -> Engine:
    """On a card each padded size is compiled alone, for its graph. On a CPU one kernel serves every size."""
    on_card = target.device.type == "cuda"
    torch._dynamo.config.recompile_limit = 64
    fused: Any = torch.compile(network, dynamic=not on_card, fullgraph=True)
    return Graphed(lambda size: eager(fused, target)) if on_card else eager(fused, target)


def export(network: Network, target: Target) -> bytes:
    """The network as one ONNX file, for any number of shots."""
    example = torch.zeros(2, target.detectors, dtype=torch.uint8, device=target.device)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            _FromBits(network).eval(),
            (example,),
            input_names=[INPUT],
            output_names=list(OUTPUTS),
            dynamic_shapes=({0: torch.export.Dim.DYNAMIC},),
            verbose=False,
        )
    assert program is not None
    data: bytes = program.model_proto.SerializeToString()
    return data


def onnx_runtime(network: Network, target: Target) -> Engine:
    from harness.decoders.onnx_session import session

    run = session(export(network, target), target.device.type).run

    def on_host(detectors: Tensor) -> tuple[Tensor, Tensor]:
        predictions, confidence = map(torch.from_numpy, run(None, {INPUT: detectors.cpu().numpy()}))
        return predictions, confidence

    return on_host


def tensorrt(network: Network, target: Target) -> Engine:
    if target.device.type != "cuda":
        raise HarnessError('the engine "tensorrt" needs device = "cuda".')
    from harness.decoders.networks.tensor_rt import Plan

    model = export(network, target)
    return Graphed(lambda size: Plan(model, (size, target.detectors), target.device))


class Graphed:
    """Replays a CUDA graph. Its shapes are fixed, so a batch is padded to a power of 4, each with its own graph."""

    def __init__(self, make: Callable[[int], Engine]) -> None:
        self._make = make
        self._graphs: dict[int, tuple[Engine, Any, Tensor, tuple[Tensor, Tensor]]] = {}

    def __call__(self, detectors: Tensor) -> tuple[Tensor, Tensor]:
        shots = len(detectors)
        # A larger graph serves a short batch, so that nothing is built once a warm-up is over.
        size = min((size for size in self._graphs if size >= shots), default=4 ** (((shots - 1).bit_length() + 1) // 2))
        if size not in self._graphs:
            self._capture(detectors.new_zeros(size, detectors.shape[1]))
        engine, graph, held, outputs = self._graphs[size]
        held[:shots] = detectors
        if torch.cuda.is_current_stream_capturing():  # the timing mode "device" is making a graph of its own
            outputs = engine(held)
        else:
            graph.replay()
        return outputs[0][:shots].clone(), outputs[1][:shots].clone()

    def _capture(self, held: Tensor) -> None:
        engine, graph, stream = self._make(len(held)), torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):  # compiling and allocating are forbidden during a capture
                engine(held)
        stream.synchronize()
        with torch.cuda.graph(graph, stream=stream):
            outputs = engine(held)
        self._graphs[len(held)] = engine, graph, held, outputs


ENGINES: dict[str, Callable[[Network, Target], Engine]] = {
    "eager": eager,
    "compiled": compiled,
    "onnxruntime": onnx_runtime,
    "tensorrt": tensorrt,
}
