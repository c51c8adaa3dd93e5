"""Circuits and models as users bring them."""

import pytest
import stim

from benchmarks.circuits import memory
from harness.codes import experiment
from harness.codes.faults import Faults
from harness.codes.surface import nvidia_memory
from harness.errors import HarnessError
from tests import shared

BIT = "X_ERROR(0.1) 0\nM 0\n"
WHOLE = BIT + "DETECTOR rec[-1]\nOBSERVABLE_INCLUDE(0) rec[-1]\n"


@pytest.mark.parametrize("suffix", [".stim", ".DEM"])
def test_a_file_saved_on_windows_gives_the_same_faults(tmp_path, suffix):
    circuit = memory(3, 0.01)
    text = str(circuit if suffix == ".stim" else circuit.detector_error_model())
    (tmp_path / f"clean{suffix}").write_text(text)
    (tmp_path / f"my cöde{suffix}").write_bytes(f"# Zürich\n\n{text}".replace("\n", " \r\n").encode("utf-8-sig"))
    clean, saved = (experiment.load(tmp_path / f"{name}{suffix}") for name in ("clean", "my cöde"))
    assert list(saved.faults) == list(clean.faults)


def test_tags_and_long_digits_survive():
    assert list(experiment.parse("error[a (tag)](0.0123456789012) D0 L0", "dem", "").faults) == [
        (0.0123456789012, (0, 1))
    ]
    [(p, _)] = experiment.parse(WHOLE.replace("0.1", "0.0123456789012"), "circuit", "").faults
    assert p == pytest.approx(0.0123456789012, rel=1e-14)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.stim", "", "no observables"),
        ("a.stim", BIT + "DETECTOR rec[-1]", "no observables"),
        ("a.stim", BIT + "OBSERVABLE_INCLUDE(0) rec[-1]", "no detectors"),
        ("a.stim", "FROB 0", "not a valid Stim circuit"),
        ("a.dem", WHOLE, "not a valid detector error model"),
        ("a.dem", "error(1.5) D0 L0", "not a valid detector error model"),
        ("a.stim", "H 0\n" + WHOLE, "non-deterministic"),
        ("a.stim", WHOLE + "H 1\nM 1\nDETECTOR rec[-1]", "allow_gauge_detectors"),
        ("a.stim", WHOLE + "DETECTOR rec[-5]", "cannot derive"),
        ("a.stim", "REPEAT 1000000000000 {\nX_ERROR(0.1) 0\n}\n" + WHOLE, "the limit is"),
        ("a.dem", "error(0.1) D99999999999 L0", "the limit is"),
        ("a.stim", WHOLE.encode("utf-16"), "Save it as UTF-8"),
        ("a.stim", WHOLE.encode("utf-16-le"), "Save it as UTF-8"),
        ("a.txt", WHOLE, r"\.stim"),
        ("a.stim", None, "cannot read it"),
    ],
)
def test_bad_input_names_the_file_and_the_cause(tmp_path, name, content, expected):
    if content is not None:
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(HarnessError, match=f"{name}: .*{expected}"):
        experiment.load(tmp_path / name)


@pytest.mark.parametrize(("distance", "p"), [(5, 3), (5, 6), (9, 3), (9, 6), (13, 3), (17, 6)])
def test_the_generator_gives_the_error_models_of_nvidias_circuits(distance, p):
    theirs = stim.Circuit.from_file(shared.path(f"paper/circuits/grace/ref_d{distance}_p{p}.stim"))
    ours, theirs = (circuit.detector_error_model() for circuit in (nvidia_memory(distance, p / 1000), theirs))
    assert Faults.of(ours).difference(Faults.of(theirs), 1e-5) is None
