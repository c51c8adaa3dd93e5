"""An ONNX Runtime session that runs where it is told to, on one thread."""

from typing import Any

import onnxruntime

from harness.errors import HarnessError, suggest

_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
_REPEATABLE = {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}


def session(model: bytes, device: str) -> Any:
    if device not in _PROVIDERS:
        raise HarnessError(f'device cannot be "{device}". {suggest(device, _PROVIDERS)}')
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    made = onnxruntime.InferenceSession(
        model, options, providers=[(_PROVIDERS[device], _REPEATABLE if device == "cuda" else {})]
    )
    made.disable_fallback()
    if _PROVIDERS[device] not in made.get_providers():  # it would run on the CPU, with no more than a warning
        raise HarnessError("ONNX Runtime sees no card. It needs onnxruntime-gpu, and in a plan, gpu = true.")
    return made
