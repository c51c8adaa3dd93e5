"""The portable sampler draws the right distribution, and its stream is frozen."""

import hashlib
import itertools
import random

import numpy as np
import pymatching
import pytest
import stim
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from benchmarks.circuits import memory
from harness.codes import experiment
from harness.codes.faults import Faults
from harness.decoders.calling import unpack
from harness.errors import HarnessError
from harness.shots.portable import PortableSampler
from harness.shots.seeds import chunk_seed
from harness.shots.stream import Stream, choose_sampler
from tests import second_sampler, shared


def faults_of(text):
    return Faults.of(stim.DetectorErrorModel(text))


def bits(faults, seed, shots, interpreted=False):
    detectors, observables = PortableSampler(faults, interpreted=interpreted).sample(seed, shots)
    return np.hstack([unpack(detectors, faults.detectors), unpack(observables, faults.observables)])


def ladder(length, scale):
    """A model that no library had a hand in, so its golden hash can only change with the stream."""
    lines = [f"error({(1 + i % 7) * scale!r}) D{i} D{(i * 5 + 1) % length} L{i % 11}" for i in range(length)]
    wide = " ".join(f"D{i}" for i in range(0, length, 9))
    return "\n".join([*lines, f"error({scale!r}) {wide}"])


GOLDEN = {
    "small": (
        "error(0.1) D0 L0\nerror(0.01) D0 D1\nerror(0.25) D1",
        "2b693bd7decb457530c10b6212b9c7f99479a8507a4a2b953e7d6274f6978189",
    ),
    "dense": (
        "error(0.5) D0\nerror(1) D1 L0\nerror(0.9) D2\nerror(0.001) D0 D2",
        "5e8bc40760f9634100f5081256c76386e68975b01306b391316749d0158f124c",
    ),
    "rare": (ladder(300, 1e-6), "6bbc035c22b05a9193d7ecbdd9d66b28b1a861cdb6fa30e1f3ea0e04598d4c20"),
    "busy": (ladder(20_000, 0.01), "2c5fcf4aa44f831507cc6f9a42e5e2c3fa911b1ffac082e5042d1f424e4893b2"),
}


@pytest.mark.parametrize("name", GOLDEN)
def test_golden_hashes(name):
    text, expected = GOLDEN[name]
    detectors, observables = PortableSampler(faults_of(text)).sample(2**62 + 1, 1000)
    assert hashlib.sha256(detectors.tobytes() + observables.tobytes()).hexdigest() == expected


PROBABILITIES = st.one_of(st.sampled_from([0, 1e-30, 0.25, 0.5, 1]), st.floats(0, 1), st.floats(0, 0.02))
TARGETS = st.lists(st.sampled_from([f"D{i}" for i in range(70)] + [f"L{k}" for k in range(10)]), max_size=12)
ERRORS = st.lists(st.tuples(PROBABILITIES, TARGETS), max_size=20)


def model_text(errors):
    return "".join(f"error({p!r}) {' '.join(t)}\n" for p, t in errors) + "detector D69\nlogical_observable L9"


@settings(max_examples=60)
@given(ERRORS, st.integers(0, 2**64 - 1), st.integers(1, 600))
def test_the_specification_gives_the_same_shots(errors, seed, shots):
    faults = faults_of(model_text(errors))
    ours = [set(np.flatnonzero(row)) for row in bits(faults, seed, shots)]
    assert ours == second_sampler.sample(list(faults), seed, shots)


@pytest.mark.filterwarnings("error")
@given(ERRORS, st.integers(0, 2**64 - 1), st.integers(1, 600))
def test_the_loops_give_the_same_shots_without_numba(errors, seed, shots):
    faults = faults_of(model_text(errors))
    assert np.array_equal(bits(faults, seed, shots, interpreted=True), bits(faults, seed, shots))


@given(ERRORS, st.integers())
def test_the_fault_list_ignores_line_order_and_survives_its_text(errors, seed):
    faults = faults_of(model_text(errors))
    shuffled = random.Random(seed).sample(errors, len(errors))
    assert list(faults_of(model_text(shuffled))) == list(faults)
    assert list(Faults.from_text(faults.to_text(), 70, 10)) == list(faults)


def test_decomposition_and_loops_do_not_change_the_fault_list():
    circuit = memory(5, 0.002)
    whole = Faults.of(circuit.flattened().detector_error_model())
    assert whole.difference(Faults.of(circuit.detector_error_model(decompose_errors=True))) is None
    assert "has probability" in whole.difference(Faults.of(memory(5, 0.00200001).detector_error_model()))


@pytest.mark.parametrize(
    "probabilities",
    [
        (0.001, 0.01, 0.1, 0.2, 0.05, 0.25),
        (0, 0.5, 0.9, 1, 0.1, 0.2500001),
        (0.5, 0.5, 0.75, 0.3, 0.99, 0.6),
        (1, 1, 0, 0, 1, 0.003),
    ],
)
def test_every_outcome_has_its_exact_probability(probabilities):
    symptoms = ["D0 L0", "D0 D1", "D1 ^ D2 D3", "D3 L0", "D0 D1 D2", "D1 D0"]
    masks = [0b10001, 0b00011, 0b01110, 0b11000, 0b00111, 0b00011]
    exact = np.zeros(32)
    for fired in itertools.product([0, 1], repeat=6):
        outcome = np.bitwise_xor.reduce(np.multiply(masks, fired))
        exact[outcome] += np.prod(np.where(fired, probabilities, 1 - np.array(probabilities)))
    text = "\n".join(f"error({p}) {s}" for p, s in zip(probabilities, symptoms, strict=True))
    shots = 2_000_000
    outcomes = bits(faults_of(text), 5, shots) @ (1 << np.arange(5))
    seen = np.bincount(outcomes, minlength=32)
    assert not seen[exact == 0].any()
    assert stats.chisquare(seen[exact > 0], shots * exact[exact > 0]).pvalue > 1e-3
    # Shots share one Poisson count per block, and must still be independent of each other.
    per_block = (outcomes == exact.argmax())[: shots // 256 * 256].reshape(-1, 256).sum(axis=1)
    assert per_block.var() == pytest.approx(256 * exact.max() * (1 - exact.max()), rel=0.06)


def test_a_rare_fault_beside_a_common_one_keeps_its_rate():
    sampler = PortableSampler(faults_of("error(0.2) D0\nerror(0.00001) D1 L0"))
    count = sum(int(sampler.sample(seed, 1_000_000)[1].sum()) for seed in range(100))
    assert stats.binomtest(count, 10**8, 1e-5).pvalue > 1e-3


def test_a_rate_at_which_the_exponential_underflows():
    drawn = bits(faults_of("\n".join(f"error(0.2) D{i}" for i in range(5000)) + "\nerror(0) L0"), 1, 2000)
    weights = drawn.sum(axis=1)
    assert weights.mean() == pytest.approx(1000, abs=2.5)
    assert weights.var() == pytest.approx(800, rel=0.12)


@pytest.mark.parametrize("family", ["surface_code:rotated_memory_x", "color_code:memory_xyz"])
def test_marginals_and_pair_correlations_agree_with_stims_circuit_sampler(family):
    circuit, shots = memory(3, 0.01, family), 500_000
    ours = bits(Faults.of(circuit.detector_error_model()), 1, shots).astype(np.float32)
    theirs = circuit.compile_detector_sampler(seed=1).sample(shots, append_observables=True).astype(np.float32)
    a, b = ours.T @ ours, theirs.T @ theirs  # marginals on the diagonal, pairs off it
    assert np.abs((a - b) / np.sqrt(a + b)).max() < 5


def test_failure_rates_agree_with_stims_circuit_sampler():
    loaded = experiment.parse(str(memory(5, 0.006)), "circuit", "d5")
    matcher = pymatching.Matching.from_detector_error_model(stim.DetectorErrorModel(loaded.model))
    failures = []
    for sampler in ("portable", "stim"):
        detectors, observables = Stream(loaded, sampler, b"r", "t", 300_000).draw_all()
        failures.append(int((matcher.decode_batch(detectors, bit_packed_shots=True) != observables).sum()))
    assert min(failures) > 5000
    assert stats.binomtest(failures[0], sum(failures)).pvalue > 1e-4


def test_fewer_shots_are_a_prefix():
    faults = faults_of(GOLDEN["dense"][0])
    assert np.array_equal(bits(faults, 3, 1000)[:300], bits(faults, 3, 300))


def test_an_approximate_model_is_never_sampled():
    text = "HERALDED_ERASE(0.3) 0\nM 0\nDETECTOR rec[-2]\nOBSERVABLE_INCLUDE(0) rec[-1]"
    erasure = experiment.parse(text, "circuit", "erasure")
    assert choose_sampler(erasure, None, "erasure") == "stim"
    with pytest.raises(HarnessError, match="only approximates"):
        choose_sampler(erasure, "portable", "erasure")


def test_the_seed_rule_gives_the_papers_seeds():
    for published in shared.load("paper/shot_sets.json")["sets"]:
        for chunk in published["first_chunks"]:
            randomness = bytes.fromhex(published["randomness"])
            assert chunk_seed(randomness, published["tag"], chunk["index"]) == chunk["seed"]


@pytest.mark.parametrize(("index", "counter"), [(65_535, "ffff"), (65_536, "0000000000010000")])
def test_the_chunk_number_widens(index, counter):
    digest = hashlib.sha256(b"Rtag" + bytes.fromhex(counter)).hexdigest()
    assert chunk_seed(b"R", "tag", index) == 2**62 + int(digest[:16], 16) % 2**62
