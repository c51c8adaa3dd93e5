"""The pre-decoder, on small ONNX graphs that keep NVIDIA's contract. NVIDIA's own weights are not at hand."""

import numpy as np
import onnx
import pytest
import stim
from onnx import TensorProto, helper, numpy_helper

from benchmarks.circuits import memory
from harness import api
from harness.codes.faults import Faults
from harness.errors import HarnessError

CIRCUIT = stim.Circuit(api.generate("nvidia-surface", distance=3, p=0.006))


def predecoder(path, flips, output="L_and_residual_dets", scrambled=False):
    """If the first detector of `flips` fires alone, it applies them all. The logical flip is column 0."""
    count = CIRCUIT.num_detectors
    matrices = {
        "keep": np.eye(count, count + 1, 1)[:: -1 if scrambled else 1],
        "alone": 2 * np.eye(count)[:, [flips[0]]] - 1,
        "flips": np.isin(np.arange(count + 1), [(target + 1) % (count + 1) for target in flips])[None],
        "two": np.array(2),
    }
    nodes = [
        helper.make_node("Cast", ["dets"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("MatMul", ["floats", "keep"], ["kept"]),
        helper.make_node("MatMul", ["floats", "alone"], ["excess"]),
        helper.make_node("Relu", ["excess"], ["gate"]),
        helper.make_node("Gemm", ["gate", "flips", "kept"], ["counts"]),
        helper.make_node("Mod", ["counts", "two"], ["bits"], fmod=1),
        helper.make_node("Cast", ["bits"], [output], to=TensorProto.UINT8),
    ]
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.UINT8, ["batch", count + i])]
        for i, name in enumerate(["dets", output])
    ]
    constants = [numpy_helper.from_array(values.astype(np.float32), name) for name, values in matrices.items()]
    onnx.save(
        helper.make_model(
            helper.make_graph(nodes, "", *ends, constants), ir_version=9, opset_imports=[helper.make_opsetid("", 18)]
        ),
        path,
    )
    return str(path)


def rates(tmp_path, decoder, circuit=CIRCUIT):
    circuit.to_file(tmp_path / "c.stim")
    found = api.compare(tmp_path / "c.stim", [decoder, "pymatching"], shots=20_000, seed=1).sets["main"]
    return [own.rate for own in found.decoders.values()]


BOUNDARY = max((p, s) for p, s in Faults.of(CIRCUIT.detector_error_model()) if s[1:] == (CIRCUIT.num_detectors,))[1]


def test_the_logical_flip_and_the_residual_are_put_together(tmp_path):
    ours, plain = rates(tmp_path, predecoder(tmp_path / "m.onnx", BOUNDARY))
    assert ours == plain
    without_flip, _ = rates(tmp_path, predecoder(tmp_path / "m.onnx", BOUNDARY[:1]))
    assert without_flip > plain + 0.005


def test_a_file_for_another_circuit_is_refused(tmp_path):
    with pytest.raises(HarnessError, match="exported for another circuit"):
        rates(tmp_path, predecoder(tmp_path / "m.onnx", BOUNDARY[:1], scrambled=True))
    with pytest.raises(HarnessError, match="Stim's own surface code has another order"):
        rates(tmp_path, predecoder(tmp_path / "m.onnx", BOUNDARY), memory(3, 0.006))
    with pytest.raises(HarnessError, match="should have the input and output"):
        rates(tmp_path, predecoder(tmp_path / "m.onnx", BOUNDARY, "other"))
