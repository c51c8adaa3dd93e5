"""From accepted windows to each decoder's times, and an account of each run."""

import statistics
from collections.abc import Iterator

import numpy as np

from harness.records.timing import Heat, Measured, Setting
from harness.registration.plan import Plan
from harness.registration.plan_timing import RAW, Timing
from harness.stats import latency
from harness.stats.binomial import wilson
from harness.stats.conversion import Conversion
from harness.timing import acceptance, labels
from harness.verdicts import wording
from harness.verdicts.accuracy import Z95
from harness.verdicts.results import Backlog, Deadline, FitResult, HeatResult, Percentile, Rejection, RunResult, Time
from harness.verdicts.terms import Clock, Term
from harness.verdicts.windows import Judged

_TAIL_STEPS = 20
_PERCENTILES = {"p50": 0.5, "p99": 0.99, "p99.9": 0.999}


def times(clock: Clock) -> Iterator[Time]:
    for setting in (clock.plan.timing or Timing()).settings():
        for host, decoder in clock.deciding:
            yield from (_time(clock, setting, decoder, term) for term in clock.engines(setting, decoder, host) if term)


def _time(clock: Clock, setting: Setting, decoder: str, term: Term) -> Time:
    plan, set_name, judged, means = clock.plan, clock.set, term.judged, term.us
    rules, rounds = plan.timing or Timing(), plan.sets[set_name].rounds
    windows = [window.measured for window in term.windows]
    twins = [w.measured.us_per_shot for w in judged.accepted[set_name, setting, term.label][len(windows) :]]
    ordered = None if setting.mode == "batched" else np.sort(np.concatenate([window.times() for window in windows]))
    single, slowest = setting.mode == "single", max(windows, key=lambda window: window.us_per_shot)
    return Time(
        set=set_name,
        decoder=decoder,
        engine=labels.engine_of(term.label),
        claimed=setting in rules.claimed(),
        mode=setting.mode,
        batch=min(setting.batch, plan.decoders[decoder].batch or setting.batch, slowest.shots // setting.parallel),
        parallel=setting.parallel,
        host=judged.run.header.host,
        run=judged.run.header.number,
        shots=slowest.shots,
        us_per_shot=means,
        mean_us=statistics.fmean(means),
        us_per_round=statistics.fmean(means) / rounds if rounds else None,
        factors={basis: factor.value for basis, factor in term.factors.items() if basis != RAW},
        percentiles={} if ordered is None else _percentiles(ordered),
        tail=[] if ordered is None else _tail(ordered),
        max_us=None if ordered is None else int(ordered[-1]) / 1000,
        deadline=_deadline(windows, rules.deadline_us) if single and rules.deadline_us else None,
        backlog=_backlog(slowest, rules.round_us, rounds) if single and rules.round_us and rounds else None,
        self_speedup=(
            wording.round_down(latency.speed_up(means, twins).slowest_vs_fastest, 4)
            if len(twins) == len(means)
            else None
        ),
        build_ms=statistics.median(window.build_ns for window in windows) / 1e6,
        first_call_us=statistics.median(window.first_call_ns for window in windows) / 1000,
        peak_mb=max(window.peak_bytes for window in windows) / 1e6,
        timer_ns=statistics.median_high(window.timer_ns for window in windows),
    )


def _percentiles(ordered: latency.Times) -> dict[str, Percentile]:
    found = {name: latency.percentile(ordered, share) for name, share in _PERCENTILES.items()}
    return {
        name: Percentile(us=ns[0] / 1000, interval=(ns[1] / 1000, ns[2] / 1000)) for name, ns in found.items() if ns
    }


def _tail(ordered: latency.Times) -> list[tuple[float, float]]:
    """Some times, each with the share of shots that take at least so long."""
    slowest = sorted({round(len(ordered) ** (1 - step / _TAIL_STEPS)) for step in range(_TAIL_STEPS + 1)}, reverse=True)
    return [(int(ordered[-count]) / 1000, count / len(ordered)) for count in slowest]


def _deadline(windows: list[Measured], us: float) -> Deadline:
    late = [set(np.flatnonzero(window.times() > 1000 * us).tolist()) for window in windows]
    failures = sum(len(shots.union(window.failed or ())) for shots, window in zip(late, windows, strict=True))
    shots = sum(window.shots for window in windows)
    return Deadline(
        us=us, shots=shots, late=sum(map(len, late)), failures=failures, interval=wilson(failures, shots, Z95)
    )


def _backlog(window: Measured, round_us: float, rounds: int) -> Backlog:
    waits = latency.waits(window.times(), 1000 * round_us * rounds) / (1000 * round_us)
    load = window.us_per_shot / (round_us * rounds)
    return Backlog(round_us=round_us, load=load, most_rounds=float(waits.max()), final_rounds=float(waits[-1]))


def fit_result(title: str, conversion: Conversion) -> FitResult:
    return FitResult(
        title=title,
        common=conversion.common.value,
        use_common=conversion.use_common,
        factors={name: own.value for name, own in conversion.own.items()},
        spreads={name: own.spread for name, own in conversion.own.items()} | {"common": conversion.common.spread},
    )


def _missing(judged: Judged, processes: int) -> list[Rejection]:
    """For each time that the run lacks, the last rejection of a window that was never made good."""
    made = {(s, str(setting), name, w.process) for (s, setting, name), found in judged.accepted.items() for w in found}
    lost = [
        r for r in judged.rejected if r.process < processes and (r.set, r.setting, r.decoder, r.process) not in made
    ]
    return list({(r.set, r.setting, r.decoder): r for r in lost}.values())


def _heat(heat: Heat, rules: Timing, session_reference: float) -> HeatResult:
    trace = next((w.measured.gpu for w in heat.windows if w.measured and w.measured.gpu), None)
    return HeatResult(
        set=heat.set,
        setting=str(heat.setting),
        attempt=heat.attempt,
        windows=len(heat.windows),
        rejected=sum(map(bool, acceptance.rejections(heat, rules, session_reference))),
        reference=(max(heat.reference_before) / session_reference, max(heat.reference_after) / session_reference),
        sm_mhz=[(sample.seconds, sample.sm_mhz) for sample in trace.samples if sample.sm_mhz is not None]
        if trace
        else [],
        max_sm_mhz=trace.max_sm_mhz if trace else None,
    )


def run_result(plan: Plan, judged: Judged, decides: list[str]) -> RunResult:
    header, heats = judged.run.header, judged.run.heats
    traces = [w.measured.gpu for heat in heats for w in heat.windows if w.measured and w.measured.gpu]
    ratios = [us / header.session_reference for heat in heats for us in heat.reference_before + heat.reference_after]
    return RunResult(
        host=header.host,
        number=header.number,
        decoders=header.decoders,
        complete=judged.run.complete,
        decides=decides,
        machine=header.machine,
        gpu=traces[0].name if traces else None,
        windows=sum(len(heat.windows) for heat in heats),
        rejected=judged.rejected,
        missing=_missing(judged, (plan.timing or Timing()).processes) if judged.run.complete else [],
        unknown=sorted({probe for heat in heats for probe in acceptance.unknown_probes(heat)}),
        reference_ratio=(min(ratios), max(ratios)) if ratios else None,
        heats=[_heat(heat, plan.timing or Timing(), header.session_reference) for heat in heats],
        mean_us={
            f"{decoder} on {set_name}, {setting}": statistics.fmean(w.measured.us_per_shot for w in windows)
            for (set_name, setting, decoder), windows in sorted(judged.accepted.items(), key=lambda item: str(item[0]))
        },
        fits={basis: fit_result(header.fits[basis].reference.title, c) for basis, c in judged.conversions.items()},
    )
