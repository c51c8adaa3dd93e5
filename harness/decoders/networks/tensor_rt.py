"""A TensorRT plan for one batch size, through the calls that versions 10 and 11 share."""

import tensorrt as trt
import torch
from torch import Tensor

from harness.decoders.networks.engines import INPUT, OUTPUTS
from harness.errors import HarnessError

_LOGGER = trt.Logger(trt.Logger.WARNING)


class Plan:
    def __init__(self, model: bytes, shape: tuple[int, int], device: torch.device) -> None:
        builder = trt.Builder(_LOGGER)
        network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        parser = trt.OnnxParser(network, _LOGGER)
        if not parser.parse(model):
            raise HarnessError(f"TensorRT cannot read the network: {parser.get_error(0)}")
        config, profile = builder.create_builder_config(), builder.create_optimization_profile()
        config.clear_flag(trt.BuilderFlag.TF32)
        profile.set_shape(INPUT, shape, shape, shape)
        config.add_optimization_profile(profile)
        if (plan := builder.build_serialized_network(network, config)) is None:
            raise HarnessError("TensorRT could not build the network; its log is above.")
        self._runtime = trt.Runtime(_LOGGER)
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        self._context = self._engine.create_execution_context()
        self._context.set_input_shape(INPUT, shape)
        predictions, confidence = (tuple(self._context.get_tensor_shape(name)) for name in OUTPUTS)
        self._outputs = (
            torch.empty(predictions, dtype=torch.bool, device=device),
            torch.empty(confidence, device=device),
        )

    def __call__(self, detectors: Tensor) -> tuple[Tensor, Tensor]:
        for name, tensor in zip((INPUT, *OUTPUTS), (detectors, *self._outputs), strict=True):
            self._context.set_tensor_address(name, tensor.data_ptr())
        if not self._context.execute_async_v3(torch.cuda.current_stream().cuda_stream):
            raise HarnessError("TensorRT could not run the network; its log is above.")
        return self._outputs
