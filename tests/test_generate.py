"""The circuits that the harness makes, and plans that sweep over them."""

import itertools

import numpy as np
import pytest
import stim

from harness import api
from harness.codes import gf2
from harness.codes.faults import Faults
from harness.codes.memory import Memory
from harness.errors import HarnessError
from harness.registration.study import Study
from tests import shared
from tests.studies import CLAIM, MATCHERS, REHEARSAL, by_name, cli, study

SWEEP = (
    "[sets.s]\ngenerate = "
    '{ code = "surface_code:rotated_memory_z", distance = [3, 5], p = [0.004, 0.008] }\nshots = 20_000\n'
)


@pytest.mark.parametrize(("code", "p"), [("bb72", 0.003), ("gross", 0.004)])
def test_bicycle_circuits_have_the_published_error_model(code, p):
    ours, theirs = (
        stim.Circuit(api.generate(code, p=p)),
        stim.Circuit.from_file(shared.path(f"paper/circuits/bb/{code}_p{p}.stim")),
    )
    mine, published = Memory.of(ours), Memory.of(theirs)
    place = {key: i for i, key in enumerate(zip(published.ancillas, published.layers, strict=True))}
    moved = [place[key] for key in zip(mine.ancillas, mine.layers, strict=True)]
    # Each published observable is some of ours, times checks.
    observables, detectors = mine.flips(published.logicals)
    masks = [gf2.vector(np.flatnonzero(row).tolist()) for row in np.hstack([detectors, observables])]
    count, translated = len(moved), {}
    for chance, symptom in Faults.of(ours.detector_error_model()):
        flipped = [count + k for k, mask in enumerate(masks) if (mask & gf2.vector(symptom)).bit_count() % 2]
        translated[(*sorted(moved[d] for d in symptom if d < count), *flipped)] = chance
    assert translated == pytest.approx(
        {symptom: chance for chance, symptom in Faults.of(theirs.detector_error_model())}, rel=1e-9
    )


def test_a_code_comes_from_its_polynomials():
    assert api.generate("bb", p=0.001, rounds=6, torus=[6, 6], a="x**3+y+y^2", b="y^9 + x + x*x") == api.generate(
        "bb72", p=0.001
    )
    small = stim.Circuit(api.generate("bb", p=0.001, rounds=2, torus=[15, 3], a="x^9 + y + y^2", b="1 + x^2 + x^7"))
    assert (small.num_qubits, small.num_observables, small.detector_error_model().num_detectors) == (180, 8, 180)


def test_the_fitted_noise_only_adds_noise():
    plain, fitted = (
        stim.Circuit(api.generate("bb72", p=0.001, rounds=2, noise=noise)) for noise in ("uniform", "fitted")
    )
    assert plain.without_noise() == fitted.without_noise()
    before, after = ({s: p for p, s in Faults.of(one.detector_error_model())} for one in (plain, fitted))
    assert all(after[symptom] >= p for symptom, p in before.items())
    assert sum(after.values()) > 1.1 * sum(before.values())


def test_the_second_papers_table_5():
    made = [
        stim.Circuit(api.generate("surface_code:rotated_memory_x", p=0.001, distance=d, noise="gates"))
        for d in (3, 5, 7, 9, 11)
    ]
    assert [circuit.num_detectors for circuit in made] == [24, 120, 336, 720, 1320]
    assert [len(str(circuit).splitlines()) for circuit in made] == [80, 144, 240, 368, 528]


@pytest.mark.parametrize(
    ("code", "options", "expected"),
    [
        ("bb27", {}, 'Did you mean "bb72"'),
        ("bb72", {"distance": 5}, "has the distance 6"),
        ("bb72", {"noise": "gates"}, 'no noise "gates"'),
        ("bb", {"rounds": 2}, "needs torus, a and b"),
        ("bb", {"rounds": 2, "torus": [6, 6], "a": "x + y", "b": "1 + x + y"}, "three terms"),
        ("bb", {"rounds": 2, "torus": [6, 6], "a": "x + y + z", "b": "1 + x + y"}, "not a polynomial"),
        ("bb", {"rounds": 2, "torus": [4, 4], "a": "1 + x + y", "b": "1 + x + y"}, "encode no qubit"),
        ("nvidia-surface", {}, "needs a distance"),
        ("nvidia-surface", {"distance": 4}, "odd distance"),
        ("color_code:memory_xyz", {"distance": 4}, "odd"),
        ("surface_code:rotated_memory_x", {"distance": 10**6}, "the limit is"),
    ],
)
def test_a_circuit_that_cannot_be_made_says_why(code, options, expected):
    with pytest.raises(HarnessError, match=expected):
        api.generate(code, p=0.001, **options)


def test_the_command_prints_or_writes_the_circuit(tmp_path):
    words = ["generate", "nvidia-surface", "--distance", 3, "--p", 0.001]
    cli(tmp_path, *words, "--out", "c.stim")
    assert (
        cli(tmp_path, *words).stdout
        == (tmp_path / "c.stim").read_text()
        == api.generate("nvidia-surface", distance=3, p=0.001)
    )


def test_a_sweep_is_a_set_for_each_point_wherever_it_is_named(tmp_path):
    overrides = (
        '[decoders.plain.sets.s]\nshots = 100\ndecompose = true\n[decoders.plain.sets."s-d5-p0.008"]\nshots = 7\n'
    )
    plan = (
        Study.find(study(tmp_path, REHEARSAL + SWEEP + MATCHERS + overrides + CLAIM + 'sets = "s"\n'))
        .registration("x")
        .load_plan()
    )
    assert (
        list(plan.sets) == plan.claims[0].sets == [f"s-d{d}-p{p}" for d, p in itertools.product((3, 5), (0.004, 0.008))]
    )
    assert [(plan.limit("plain", name), plan.decoders["plain"].on(name).decompose) for name in plan.sets] == [
        (100, True)
    ] * 3 + [(7, True)]


def test_a_sweep_gives_rates_a_round_and_the_suppression_factor(tmp_path):
    root = study(tmp_path, REHEARSAL + SWEEP + '[decoders.plain]\nuse = "pymatching"\n')
    api.register("x", root=root)
    results = api.run("x", root=root)
    small, large = (results.sets[f"s-d{d}-p0.004"] for d in (3, 5))
    assert (small.rounds, small.qubits, large.qubits, large.detectors) == (3, 17, 49, 120)
    a, b = small.decoders["plain"], large.decoders["plain"]
    assert (1 - (1 - 2 * b.per_round) ** 5) / 2 == pytest.approx(b.rate)
    found = results.suppression[0]
    assert 1 < found.low < found.factor == pytest.approx(a.per_round / b.per_round)
    assert found.factor < found.high
    assert {path.stem for path in (root / "reports/x/figures").iterdir()} == {"rate-by-p", "rate-by-d"}
    assert by_name(api.audit(root=root))["error models"].result == "passed"
