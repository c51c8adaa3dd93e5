"""`conform`: a decoder on small models that libraries are known to get wrong without an error."""

import itertools
import math
from collections import defaultdict

from harness.accuracy.pool import Pool
from harness.codes import experiment
from harness.codes.faults import Faults
from harness.errors import DecoderError, HarnessError
from harness.registration.plan import Plan
from harness.registration.plan_sets import ShotSet
from harness.registration.study import Study
from harness.report.checks import Check, Checks, Result
from harness.shots.stream import seeded
from harness.verdicts import wording
from harness.workers import staging
from harness.workers.process import Code
from harness.workflow import jobs, naming, survey

_SHOTS = 5000
_SLACK = 1.5
"""A sound decoder need not be optimal. The known mistakes cost far more than this."""


def _chain(*probabilities: float) -> str:
    """A repetition code, with a fault for each bit."""
    targets = ["L0", *(f"D{i}" for i in range(len(probabilities) - 1)), ""]
    return "\n".join(
        f"error({p}) {a} {b}" for p, (a, b) in zip(probabilities, itertools.pairwise(targets), strict=True)
    )


_CONTROL = "repetition code"
CASES = {
    _CONTROL: _chain(0.1, 0.1, 0.1),
    "unequal probabilities": _chain(0.001, 0.3, 0.3),
    "eleven detectors and observables": "\n".join(f"error({0.03 * (i + 1)}) D{i} L{(i + 2) % 11}" for i in range(11)),
    "a detector that never fires": _chain(0.1, 0.1, 0.1) + "\ndetector D12",
    "no noise": _chain(0, 0, 0),
    "a fault likelier than not": _chain(0.95, 0.1, 0.1),
    "a certain fault": _chain(1, 0.1, 0.1),
    "twin faults, likelier first": "error(0.3) D0 L0\nerror(0.02) D0",
    "twin faults, likelier last": "error(0.02) D0\nerror(0.3) D0 L0",
    "a fault with three detectors": "error(0.2) D0 D1 D2 L0\n" + "\n".join(f"error(0.02) D{i}" for i in range(3)),
    "a fault in parts": "error(0.2) D0 D1 L0 ^ D2\n" + "\n".join(f"error(0.001) D{i}" for i in range(3)),
    "a loop": "error(0.1) D0 L0\nrepeat 3 {\nerror(0.1) D0 D1\nshift_detectors 1\n}\nerror(0.1) D0",
}


def best_rate(faults: Faults) -> float:
    """The failure rate of the optimal decoder, by going through every outcome."""
    outcomes: dict[int, float] = {0: 1.0}
    for p, symptom in faults:
        mask = sum(1 << target for target in symptom)
        reached = outcomes.keys() | {outcome ^ mask for outcome in outcomes}
        outcomes = {o: outcomes.get(o, 0) * (1 - p) + outcomes.get(o ^ mask, 0) * p for o in reached}
    likeliest: defaultdict[int, float] = defaultdict(float)
    for outcome, p in outcomes.items():
        syndrome = outcome % (1 << faults.detectors)
        likeliest[syndrome] = max(likeliest[syndrome], p)
    return max(0.0, round(1 - math.fsum(likeliest.values()), 12))


def conform(decoder: str) -> Checks:
    """On each model the decoder must come near the best possible failure rate, or else raise an error."""
    study, code = Study.around_here(), Code.around_here()
    [decoder], specs = naming.specs_of(study, [decoder])
    if not specs[decoder].use or specs[decoder].model or specs[decoder].files([""]):
        raise HarnessError(f"{decoder} is tied to one circuit, or is a composition, so it cannot meet other models.")
    plan = Plan(sets=dict.fromkeys(CASES, ShotSet(shots=_SHOTS)), decoders=specs)
    staging.run_builds(plan.decoders.values(), study.root)
    # This raises for a decoder that cannot run at all, or whose answers depend on the order of the shots.
    survey.try_decoder(plan, {_CONTROL: experiment.parse(CASES[_CONTROL], "dem", _CONTROL)}, decoder, code)
    with Pool(code, 1) as pool:
        found = {name: _judge(plan, decoder, name, pool) for name in CASES}
    checks = [Check(registration=decoder, name=name, result=r, detail=detail) for name, (r, detail) in found.items()]
    return Checks(title="Conformance", checks=checks)


def _judge(plan: Plan, decoder: str, case: str, pool: Pool) -> tuple[Result, str]:
    loaded = experiment.parse(CASES[case], "dem", case)
    job = jobs.trial(plan, case, seeded(loaded, None, 0, _SHOTS, case), [decoder])
    try:
        [result] = pool.read(job, [0])
    except DecoderError as error:
        return "skipped", f"Refused. {error}"
    except HarnessError as error:
        return "failed", str(error)
    rate, best = len(result.outcomes[decoder].failed()) / _SHOTS, best_rate(loaded.faults)
    sound = rate <= _SLACK * best + 4 * math.sqrt(best / _SHOTS)
    return (
        "passed" if sound else "failed",
        f"It fails {wording.percent(rate)} of shots; the best is {wording.percent(best)}.",
    )
