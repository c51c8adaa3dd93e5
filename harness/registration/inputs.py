"""Reading the files that a plan names for a set."""

import dataclasses
from pathlib import Path

import stim

from harness.codes import experiment
from harness.codes.experiment import Experiment, View
from harness.errors import HarnessError
from harness.registration.plan import Plan
from harness.registration.plan_sets import ShotSet
from harness.shots import recorded
from harness.shots.recorded import Recorded


def named(plan: Plan) -> list[str]:
    """The circuits and models, relative to the plan."""
    models = [spec.on(name).model for spec in plan.decoders.values() for name in plan.sets]
    return list(dict.fromkeys(filter(None, [*(shots.source for shots in plan.sets.values()), *models])))


def load_experiment(folder: Path, plan: Plan, set_name: str) -> Experiment:
    shots, gauge = plan.sets[set_name], plan.sets[set_name].allow_gauge_detectors
    if shots.generate:
        loaded = experiment.parse(shots.generate.text(), "circuit", f"Set {set_name}")
    else:
        loaded = experiment.load(folder / str(shots.source), "circuit" if shots.circuit else "dem", gauge=gauge)
    views = {}
    for name, spec in plan.decoders.items():
        own = spec.on(set_name)
        if own.model:
            other = experiment.load(folder / own.model, gauge=gauge, decompose=own.decompose)
            if (other.detectors, other.observables) != (loaded.detectors, loaded.observables):
                raise HarnessError(
                    f"{folder / own.model}: it has {other.detectors:,} detectors and {other.observables:,} "
                    f"observables, and the set {set_name} has {loaded.detectors:,} and {loaded.observables:,}."
                )
        elif own.decompose is not None:
            other = reparsed(loaded, f"{name} on {set_name}", gauge, own.decompose)
        else:
            continue
        views[name] = View(other.circuit, other.model)
    return dataclasses.replace(loaded, views=views, postselected=postselected(shots, loaded, set_name))


def reparsed(view: Experiment | View, name: str, gauge: bool, decompose: bool | None = None) -> Experiment:
    kind: experiment.Kind = "circuit" if view.circuit else "dem"
    return experiment.parse(view.circuit or view.model, kind, name, gauge=gauge, decompose=decompose)


def postselected(shots: ShotSet, loaded: Experiment, set_name: str) -> tuple[int, ...]:
    chosen = set(shots.postselect)
    if chosen and max(chosen) >= loaded.detectors:
        raise HarnessError(
            f"Set {set_name} post-selects detector {max(chosen)}, and its last is {loaded.detectors - 1}."
        )
    if shots.postselect_by_coordinate:
        places = stim.DetectorErrorModel(loaded.model).get_detector_coordinates()
        if not (marked := {detector for detector, place in places.items() if any(place[3:4])}):
            raise HarnessError(
                f"Set {set_name} post-selects by coordinate, but no detector has a fourth that is not 0."
            )
        chosen |= marked
    return tuple(sorted(chosen))


def load_recorded(folder: Path, plan: Plan, set_name: str, loaded: Experiment) -> Recorded | None:
    """The shots that the set uses, with the predictions for them."""
    shots = plan.sets[set_name]
    if (given := shots.recorded) is None:
        return None
    predictions = {
        name: folder / path for name, spec in plan.decoders.items() if (path := spec.on(set_name).predictions)
    }
    paths = folder / given.detectors, folder / given.observables if given.observables else None
    found = recorded.load(*paths, predictions, (loaded.detectors, loaded.observables), given.format)
    if shots.shots > len(found.detectors):
        raise HarnessError(f"{paths[0]} has {len(found.detectors):,} shots, fewer than the {shots.shots:,} asked for.")
    used = slice(shots.shots or None)
    return Recorded(
        found.detectors[used], found.observables[used], {n: rows[used] for n, rows in found.predictions.items()}
    )
