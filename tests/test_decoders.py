"""The decoder interface, and matching on awkward models."""

import sys
import types

import numpy as np
import pytest
import sinter
import stim

from benchmarks.circuits import memory
from harness import Answers
from harness.codes import experiment
from harness.decoders.build import blaming
from harness.decoders.calling import failed_shots, pack
from harness.decoders.composition import assemble
from harness.decoders.interface import Recipe
from harness.errors import HarnessError
from harness.shots.stream import seeded
from tests import shared

MIRROR = experiment.parse("\n".join(f"error({0.02 * (i + 1)}) D{i} L{(i + 1) % 9}" for i in range(9)), "dem", "mirror")


def rate(loaded, recipe, shots=200_000):
    detectors, observables = seeded(loaded, None, 1, shots, "").draw_all()
    decoder = assemble(recipe, loaded)
    answers = decoder.decode(detectors)
    assert np.array_equal(decoder.decode(detectors[:300], decoder.single, 1), answers[:300])
    return len(failed_shots(answers, observables)) / shots


@pytest.fixture
def own(monkeypatch):
    """Makes a recipe from a factory, or from methods."""

    def recipe(factory=None, options=None, **methods):
        factory = factory or (lambda model: types.SimpleNamespace(**methods))
        monkeypatch.setitem(sys.modules, "own", types.SimpleNamespace(Factory=factory))
        return Recipe("own", "own:Factory", options or {}, batch=700)

    return recipe


def shifted(bits):
    return np.roll(bits, 1, axis=-1)


@pytest.mark.parametrize(
    "methods",
    [
        {"decode": shifted},
        {"decode": lambda row: [bool(bit) for bit in shifted(row)]},
        {"decode": lambda row: Answers(shifted(row), confidence=0.5)},
        {"decode_batch": lambda rows: shifted(rows).astype(float)},
        {"decode_batch": lambda rows: Answers(shifted(rows), confidence=np.ones(len(rows)))},
        {"decode_packed": lambda rows: pack(shifted(np.unpackbits(rows, axis=1, count=9, bitorder="little")))},
        {"decode": lambda row, out=np.zeros(9, np.uint8): np.add(shifted(row), 0, out=out)},  # noqa: B008
    ],
)
def test_each_way_to_write_a_decoder_agrees_on_bit_order(own, methods):
    assert rate(MIRROR, own(**methods), 2000) == 0


@pytest.mark.parametrize(
    "methods",
    [
        {"decode": lambda row: None if row[8] else shifted(row)},
        {"decode_batch": lambda rows: Answers(shifted(rows), gave_up=rows[:, 8])},
    ],
)
def test_giving_up_is_a_failure_even_with_the_right_prediction(own, methods):
    assert rate(MIRROR, own(**methods), 20_000) == pytest.approx(0.18, abs=0.01)


@pytest.mark.parametrize(
    ("methods", "expected"),
    [
        ({}, "none of the methods"),
        ({"decode": lambda row: np.zeros(30)}, r"shape \(30,\), and should return \(9,\)"),
        ({"decode": lambda row: 0}, "shape"),
        ({"decode": lambda row: iter(row)}, "it returned a iterator"),
        ({"decode_batch": lambda rows: None}, "shape"),
        ({"decode_batch": lambda rows: rows.T}, "shape"),
        ({"decode_batch": lambda rows: rows * 0.7}, "only 0 and 1"),
        ({"decode_batch": lambda rows: rows * np.nan}, "only 0 and 1"),
        ({"decode_batch": lambda rows: Answers(rows, gave_up=True)}, "gave_up of shape"),
        ({"decode_packed": lambda rows: rows.astype(int)}, "should return uint8"),
        ({"decode_packed": lambda rows: np.packbits(np.ones((len(rows), 9), bool), axis=1)}, 'bitorder="little"'),
        ({"decode": lambda row: 1 / 0}, r"ZeroDivisionError: division by zero \(test_decoders.py, line"),
        ({"decode": lambda row: sys.exit(0)}, "SystemExit"),
    ],
)
def test_a_wrong_kind_of_answer_is_an_error_and_never_a_number(own, methods, expected):
    with pytest.raises(HarnessError, match=f'Decoder "own", here: .*{expected}'), blaming("own", "here"):
        rate(MIRROR, own(**methods), 100)


def test_options_and_the_circuit_reach_the_factory(own):
    def factory(model, circuit, order=0):
        return types.SimpleNamespace(decode=None, given=(model.num_detectors, circuit, order))

    loaded = experiment.parse(str(memory(3, 0.01)), "circuit", "d3")
    assert assemble(own(factory, {"order": 7}), loaded).native.given == (24, memory(3, 0.01), 7)
    with pytest.raises(HarnessError, match='Did you mean "order"'):
        assemble(own(factory, {"oder": 7}), loaded)


def test_a_sinter_decoder_works_and_its_discards_are_failures(own):
    class Discarding(sinter.Decoder):
        def compile_decoder_for_dem(self, *, dem):
            return self

        def decode_shots_bit_packed(self, *, bit_packed_detection_event_data):
            return np.tile(np.array([0, 1], np.uint8), (len(bit_packed_detection_event_data), 1))

    loaded = experiment.parse(str(memory(3, 0.01)), "circuit", "d3")
    assert rate(loaded, own(sinter.BUILT_IN_DECODERS["pymatching"]), 20_000) == rate(
        loaded, Recipe("", "pymatching"), 20_000
    )
    assert rate(loaded, own(Discarding), 100) == 1


@pytest.mark.parametrize("preset", ["pymatching", "pymatching-correlated"])
@pytest.mark.parametrize(
    ("name", "best"),
    [
        ("rep3.stim", 0.028),
        ("bit_order.dem", 0),
        ("noiseless.stim", 0),
        ("p_above_half.stim", 0.028),
        ("p_one.stim", 0),
        ("pauli_channel2.stim", 0.02),
        ("twin_a.dem", 0.01),
        ("twin_b.dem", 0.01),
        ("osd_small.dem", 0.00856),
        ("long_digits.stim", 0.000453),
        ("gauge.stim", 0),
    ],
)
def test_matching_reaches_the_best_rate_on_awkward_models(preset, name, best):
    loaded = experiment.load(shared.path(f"inputs/{name}"), gauge=name == "gauge.stim")
    assert rate(loaded, Recipe("", preset)) == pytest.approx(best, abs=4 * (best / 200_000) ** 0.5)


@pytest.mark.parametrize("name", ["hyperedge.stim", "hyperedge_silent.dem"])
def test_matching_refuses_a_fault_that_it_would_ignore(name):
    with pytest.raises(HarnessError, match="fires 3 detectors"):
        assemble(Recipe("", "pymatching"), experiment.load(shared.path(f"inputs/{name}")))


def test_dropping_hyperedges_must_be_asked_for():
    loaded = experiment.parse("error(0.1) D0 D1 D2 L0\nerror(0.01) D0\nerror(0.01) D1\nerror(0.01) D2", "dem", "")
    assert rate(loaded, Recipe("", "pymatching", {"drop_hyperedges": True})) == pytest.approx(0.1, abs=0.003)


@pytest.mark.parametrize("family", ["surface_code:rotated_memory_x", "surface_code:unrotated_memory_z"])
def test_plain_matching_answers_alike_without_its_irrelevant_detectors_even_among_ties(family):
    uniform = {"before_round_data_depolarization": 0.075, "before_measure_flip_probability": 0.05}
    loaded = experiment.parse(str(stim.Circuit.generated(family, distance=4, rounds=4, **uniform)), "circuit", "")
    decoder, (shots, _) = assemble(Recipe("", "pymatching"), loaded), seeded(loaded, None, 1, 50_000, "").draw_all()
    assert 0.5 < decoder.native.relevant.mean() < 0.7
    assert np.array_equal(decoder.decode(shots & decoder.relevant), decoder.decode(shots))


def test_an_overriding_method_is_not_bypassed_by_an_inherited_one(own):
    class Parent:
        def decode_batch(self, rows):
            return 0 * rows

    class Child(Parent):
        def decode(self, row):
            return shifted(row)

    assert rate(MIRROR, own(lambda model: Child()), 1000) == 0
