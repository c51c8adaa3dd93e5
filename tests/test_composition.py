"""Routing, the joint decision, calibration and composite times."""

import hashlib
import json

import numpy as np
import pytest
import stim
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.circuits import memory
from harness import Answers, api
from harness.accuracy.dealer import Span
from harness.accuracy.reader import Reader
from harness.codes import experiment
from harness.decoders.calling import failed_shots, pack
from harness.decoders.composition import assemble, jointly
from harness.decoders.interface import Recipe, Routing
from harness.errors import HarnessError
from harness.records.calibration import Point
from harness.registration.plan import Plan
from harness.shots.stream import Stream
from harness.verdicts.tally import Tally
from harness.workflow import calibrate, jobs
from tests import shared
from tests.studies import MATCHERS, REHEARSAL, SET, TIMING, by_name, cli, commit, replace, study, write

GAP = '[decoders.gap]\nuse = "pymatching-gap"\n'
SWITCHING = '[decoders.switching]\nfrontend = "gap"\nfallback = "correlated"\n'
CLAIM = '[[claims]]\nname = "c"\ncandidate = "switching"\nagainst = "plain"\naccuracy = "better"\n'
MODEL = experiment.parse("\n".join(f"error(0.2) D{i} L{i % 2}" for i in range(6)), "dem", "")


class Table:
    """Random answers by syndrome. One that is not pure also has a random stream of its own."""

    def __init__(self, model, seed, pure):
        self.pure, self.random = pure, np.random.default_rng(seed)
        self.logits, self.sure = self.random.normal(size=(64, 2)), self.random.integers(0, 8, 64)

    def scores(self, detectors):
        return self.logits[detectors @ 2 ** np.arange(6)]

    def decode_batch(self, detectors):
        noise = 0 if self.pure else self.random.uniform(-0.2, 0.2, (len(detectors), 2))
        sure = self.sure[detectors @ 2 ** np.arange(6)]
        return Answers(Table.scores(self, detectors) + noise > 0, gave_up=sure == 7, confidence=sure)


class OtherSign(Table):
    def scores(self, detectors):
        return -super().scores(detectors)


def table(seed, pure, **more):
    return {"use": f"{__name__}:Table", "options": {"seed": seed, "pure": pure}, **more}


def read(plan, stream, parts=1, names=None):
    reader, results = Reader(lambda note: None), []
    reader.load(jobs.job(plan, "s", stream, names or plan.readers("s")))
    for index in range(stream.chunks):
        whole, *later = reader.read([Span(index, i, i + 1, parts) for i in range(parts)])
        for part in later:
            whole = whole.joined(part)
        results.append(whole.condensed().result)
    return results


def tallied(plan, results):
    tally = Tally(plan, "s")
    tally.consume(results)
    return tally


@given(st.integers(0, 999), st.lists(st.booleans(), min_size=6, max_size=6), st.integers(0, 8), st.integers(0, 8))
def test_equation_1_holds_exactly_for_every_composition(seed, flags, outer, inner):
    *pure, postselect, remote, split = flags
    decoders = {
        name: table(seed + i, pure[i], hosts="there" if remote and name == "b" else "here")
        for i, name in enumerate("nmb")
    }
    decoders["pair"] = {"frontend": "m", "fallback": "b", "threshold": float(inner)}
    decoders["chain"] = {"frontend": "n", "fallback": "pair", "threshold": float(outer)}
    decoders["joint"] = {"frontend": "n", "fallback": "m", "threshold": float(outer), "joint": True, "weight": 2.0}
    plan = Plan.model_validate({"hosts": ["here", "there"], "sets": {"s": {"shots": 250}}, "decoders": decoders})
    loaded = experiment.Experiment(None, MODEL.model, MODEL.faults, True, postselected=(3,) * postselect)
    stream = Stream(loaded, "portable", bytes([seed % 256]), "", 250, 100)
    results = read(plan, stream, 3 if split else 1)
    assert results == read(plan, stream)
    tally = tallied(plan, results)
    for name, (frontend, fallback) in plan.compositions.items():
        own = tally.splits[name]
        joint_gain = own.routed_failures - own.fallback_routed_failures
        assert (name == "joint" or joint_gain == 0) and not own.apart
        assert (
            tally.failures[name]
            == tally.failures[fallback] + own.kept.only_candidate - own.kept.only_against + joint_gain
        )
        assert tally.failures[frontend] == own.kept.both + own.kept.only_candidate + own.frontend_routed_failures
        assert own.kept.shots + own.routed[0] == tally.read[name] == 250 - tally.discarded
    assert len(tally.splits["chain"].routed) == 2
    if all(pure):  # the decoder that is timed gives the answers that are scored
        shots, truth = (
            np.concatenate([c.kept(getattr(c, rows)) for c in map(stream.draw, range(3))])
            for rows in ("detectors", "observables")
        )
        for name in plan.compositions:
            assert (
                len(failed_shots(assemble(plan.recipe(name, "s"), loaded).decode(shots), truth)) == tally.failures[name]
            )


def test_a_fallback_that_nothing_needs_alone_meets_only_routed_shots(monkeypatch):
    decoders = {"n": table(1, False), "b": table(2, False), "c": {"frontend": "n", "fallback": "b", "threshold": 2.0}}
    plan = Plan.model_validate({"sets": {"s": {"shots": 1000}}, "decoders": decoders}).routed_only(["c"])
    sizes, decode = [], Table.decode_batch
    monkeypatch.setattr(Table, "decode_batch", lambda self, rows: sizes.append(len(rows)) or decode(self, rows))
    tally = tallied(plan, read(plan, Stream(MODEL, "portable", b"", "", 1000)))
    assert plan.readers("s") == ["n", "c"]
    assert sizes == [1000, *tally.splits["c"].routed]
    assert 0 < sizes[1] < 700


def test_scores_that_contradict_their_decoder_are_refused():
    parts = (Recipe(kind, f"{__name__}:{kind}", {"seed": len(kind), "pure": True}) for kind in ("Table", "OtherSign"))
    with pytest.raises(HarnessError, match='the scores of "OtherSign" favour another answer'):
        assemble(Recipe("", "", routing=Routing(*parts, 9.0, 1.0)), MODEL).decode(pack(np.eye(6, dtype=np.uint8)))


def test_the_joint_decision_can_choose_a_class_that_neither_decoder_chose():
    classes, logits = np.array([[0.0, 1.0, -9.0, 0.5]]), np.array([[-0.2, 1.0]])
    assert [jointly(classes, logits, weight, 2).tolist() for weight in (0.1, 2.0, 99.0)] == [
        [[1, 0]],
        [[1, 1]],
        [[0, 1]],
    ]
    assert jointly(np.array([[1.0], [1.0]]), np.array([[-0.4], [-0.6]]), 2.0, 1).tolist() == [[1], [0]]


def test_decoder_switching_reproduces_the_papers_calibration():
    expected = shared.load("paper/shot_sets.json")["gap_switching_d7_calibration"]
    loaded = experiment.load(shared.path("paper/circuits/surface/surface_d7_p0.006.stim"))
    samplers = [stim.Circuit(loaded.circuit).compile_detector_sampler(seed=81_070_000 + j) for j in range(20)]
    shots, truth = map(
        np.concatenate,
        zip(*(s.sample(10_000, separate_observables=True, bit_packed=True) for s in samplers), strict=True),
    )
    gap, correlated = Recipe("gap", "pymatching-gap"), Recipe("correlated", "pymatching-correlated")
    decided = assemble(gap, loaded).decide(shots)
    if len(failed_shots(decided.rows, truth)) != expected["plain_failures"] and stim.__version__ != "1.16.0":
        pytest.skip("this Stim draws other shots from the paper's seeds")
    threshold = np.quantile(decided.confidence, 0.16)
    assert hashlib.sha256(decided.confidence.tobytes()).hexdigest() == expected["gap_float64_sha256"]
    routed = decided.confidence < threshold
    answers = assemble(Recipe("", "", routing=Routing(gap, correlated, threshold)), loaded).decode(shots[routed])
    failures = len(failed_shots(answers, truth[routed])) + len(failed_shots(decided.rows[~routed], truth[~routed]))
    assert (round(threshold, 5), routed.sum(), failures) == (4.19789, 31_996, 3_501)


@given(st.lists(st.floats(0.01, 0.45), min_size=4, max_size=4), st.integers(0, 3), st.booleans())
def test_the_gap_is_the_weight_of_the_other_correction_wherever_the_observable_lies(chances, place, likely):
    chances[0] = 1 - chances[0] if likely else chances[0]
    edges = ["D0", "D0 D1", "D1 D2", "D2"]
    text = "\n".join(
        f"error({p}) {edge}{' L0' * (i == place)}" for i, (p, edge) in enumerate(zip(chances, edges, strict=True))
    )
    decoder = assemble(Recipe("", "pymatching-gap"), experiment.parse(text, "dem", ""))
    errors = np.arange(16)[:, None] >> np.arange(4) & 1
    shots = pack((errors[:, :-1] ^ errors[:, 1:]).astype(np.uint8))
    odds = (1 - 2 * errors) @ np.log((1 - np.array(chances)) / chances)  # of each error against its complement
    for decided in (decoder.decide(shots), decoder.decide(shots, decoder.single, 1)):
        assert decided.confidence == pytest.approx(np.abs(odds), abs=1e-5)
        assert (decided.rows[:, 0] == errors[:, place])[odds > 1e-4].all()


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("error(0.1) D0 L0\nerror(0.1) D0 L1", "needs one observable"),
        ("error(0.1) D0 D1 L0\nerror(0.1) D1 D2\nerror(0.1) D0 D2", "a loop of edges"),
        ("error(0.1) D0 L0", "no complementary gap"),
    ],
)
def test_a_model_without_a_gap_is_refused(model, expected):
    with pytest.raises(HarnessError, match=expected):
        assemble(Recipe("", "pymatching-gap"), experiment.parse(model, "dem", ""))


def test_the_rule_takes_the_smallest_fraction_that_qualifies_or_else_the_fewest_failures():
    def chosen(failures, allowed, target):
        points = [
            Point(fraction=i, threshold=0, routed=0, failures=n, speed_up=1, within_limit=i < allowed)
            for i, n in enumerate(failures)
        ]
        return (found := calibrate.choose(points, target)) and found.fraction

    assert [chosen([9, 7, 5, 6, 1], *rest) for rest in [(5, 7), (5, 0), (4, 0), (4, 1), (0, 9)]] == [1, 4, 2, 2, None]


def test_calibrated_switching_is_frozen_timed_and_audited(tmp_path):
    calibration = "calibration = { shots = 20_000, fractions = [0, 0.1, 0.3], target = 1.3 }\n"
    root = study(
        tmp_path, REHEARSAL + SET + MATCHERS + GAP + SWITCHING + calibration + TIMING + 'modes = ["single"]\n' + CLAIM
    )
    with pytest.raises(HarnessError, match=r"has no threshold on d3\. Run: qec-harness calibrate x"):
        api.register("x", root=root)
    [frontier] = json.loads(cli(root, "calibrate", "x", "--json").stdout)["frontiers"]
    assert (
        frontier["points"][0]["failures"]
        == frontier["frontend_failures"]
        > frontier["target"]
        >= frontier["chosen"]["failures"]
    )
    assert frontier["chosen"]["fraction"] == 0.1
    replace(root / "registrations/x/plan.toml", '"pymatching-gap"', '"pymatching-gap"\nbatch = 9')
    with pytest.raises(HarnessError, match="changed since the calibration"):
        api.check("x", root=root)
    replace(root / "registrations/x/plan.toml", "\nbatch = 9", "")
    api.register("x", root=root)
    with pytest.raises(HarnessError, match="must read d3 first"):
        api.timing("x", root=root)

    results = api.run("x", root=root)
    [found], [time] = results.compositions, results.composite_times
    assert (found.threshold, found.kept, found.c1) == (frontier["chosen"]["threshold"], None, "not established")
    assert "correlated" not in results.sets["d3"].decoders
    assert results.claims[0].verdict == "holds"
    alone = {own.decoder: own.mean_us for own in results.times}
    front, handoff, routed = time.terms
    assert routed.share == found.routed[0] / found.shots == pytest.approx(0.1, abs=0.02)
    assert time.sum_us == pytest.approx(alone["gap"] + handoff.us + routed.share * routed.kappa * alone["correlated"])
    assert (front.us, time.end_to_end_us) == (alone["gap"], alone["switching"])
    commit(root)
    assert api.audit(root=root).exit_status == 0

    listed = api.disagreements("x", "switching", "plain", root=root, out=root / "d.hits", obs_out=root / "o.01")
    versus = next(c for c in results.comparisons if c.against == "plain")
    assert listed.total == len(listed.shots) == versus.only_candidate_fails + versus.only_against_fails
    assert all(one.confidences["gap"] < found.threshold for one in listed.shots)
    assert [len(line.split(",")) for line in (root / "d.hits").read_text().splitlines()] == [
        one.events for one in listed.shots
    ]
    again = api.compare(
        root / "registrations/x/d3.stim", ["pymatching"], detectors=root / "d.hits", observables=root / "o.01"
    )
    assert again.sets["main"].decoders["pymatching"].failures == versus.only_against_fails


def test_a_composition_may_span_two_hosts(tmp_path):
    decoders = (
        MATCHERS.replace('ing"\n', 'ing"\nhosts = "cpu"\n').replace('ted"\n', 'ted"\nhosts = "cpu"\n')
        + GAP
        + 'hosts = "card"\n'
    )
    speed = '[[claims]]\nname = "quick"\ncandidate = "switching"\nagainst = "correlated"\nfaster = 0.001\n'
    rest = SWITCHING + "threshold = 3\n" + TIMING + 'modes = ["batched"]\n' + CLAIM + speed
    root = study(tmp_path, 'hosts = ["cpu", "card"]\n' + REHEARSAL + SET + decoders + rest)
    api.check("x", root=root, host="card")
    api.register("x", root=root, host="cpu")
    assert api.accuracy("x", root=root, host="card").compositions == []
    api.accuracy("x", root=root, host="cpu")
    api.timing("x", root=root, host="card")
    results = api.timing("x", root=root, host="cpu")
    [found], [time] = results.compositions, results.composite_times
    assert found.routed_failures == found.fallback_routed_failures > 0
    assert ([term.host for term in time.terms], time.end_to_end_us) == (["card", "card", "cpu"], None)
    assert [claim.verdict for claim in results.claims] == ["holds", "holds"]
    assert "switching is a sum of parts" in results.claims[1].reasons[0]
    assert by_name(api.audit(root=root))["outcomes"].result == "passed"


def test_compare_takes_a_composition_from_baselines(tmp_path):
    study(tmp_path)
    memory(3, 0.008).to_file(tmp_path / "c.stim")
    write(
        tmp_path,
        {"baselines/s.toml": 'frontend = "pymatching-gap"\nfallback = "pymatching-correlated"\nthreshold = 4.0\n'},
    )
    words = ["compare", "c.stim", "--decoder", "s", "--decoder", "pymatching-correlated", "--shots", 5000]
    assert "Kept and routed shots" in cli(tmp_path, *words).stdout
    replace(tmp_path / "baselines/s.toml", "pymatching-gap", "pymatching")
    assert 'frontend "pymatching" gave no confidence' in cli(tmp_path, *words, status=2).stderr


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ('frontend = "gap"', "needs a frontend and a fallback"),
        ('frontend = "gap"\nfallback = "x"', 'no decoder "x"'),
        ('frontend = "gap"\nfallback = "c"', "lead back into itself"),
        ('frontend = "switching"\nfallback = "plain"', "make it the fallback"),
        ('frontend = "gap"\nfallback = "switching"\njoint = true', "two plain decoders"),
        ('frontend = "gap"\nfallback = "plain"\nweight = 1.0', "needs joint = true"),
        ('frontend = "gap"\nfallback = "plain"\ngpu = true', "gpu has no meaning for a composition"),
        ('use = "pymatching"\nthreshold = 1.0', "threshold has no meaning"),
        ('frontend = "gap"\nfallback = "plain"\njoint = true\nweight = 1\nthreshold = 1', "needs the method scores"),
    ],
)
def test_a_composition_that_cannot_work_is_refused_before_the_freeze(tmp_path, table, expected):
    root = study(tmp_path, REHEARSAL + SET + MATCHERS + GAP + SWITCHING + f"threshold = 1\n[decoders.c]\n{table}\n")
    with pytest.raises(HarnessError, match=expected):
        api.register("x", root=root)
