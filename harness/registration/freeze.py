"""The freeze record, and a registration read back as it was frozen."""

import functools
import gzip
import json
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from harness import files
from harness.codes.experiment import Experiment, View
from harness.codes.faults import Faults
from harness.errors import HarnessError, Mismatch, NotCheckable
from harness.records import base
from harness.records.anchors import BeaconRecord, Round
from harness.records.base import Record
from harness.records.calibration import Calibrated
from harness.records.timing import Reference
from harness.registration import chains, inputs, plan_rules
from harness.registration.git import Change, Git
from harness.registration.plan import Chain, Plan
from harness.registration.study import Registration
from harness.shots.recorded import Bits, Recorded
from harness.shots.stream import Stream


class FrozenSet(Record):
    detectors: int
    observables: int
    exact: bool
    source_sha256: str
    """Of the circuit or model that the plan names, as UTF-8 text with Unix line ends."""
    tables_sha256: str | None
    """Of the portable sampler's tables."""


class Environment(Record):
    python: str
    machine: str
    cpu: str | None = None
    libraries: dict[str, str]
    needs: dict[str, list[str]]
    """The libraries that each decoder uses."""


class Lineage(Record):
    """What a re-test, an amendment or a held-out fit found when it was set against its predecessor."""

    attempt: int
    first: str
    """The registration that was attempt 1."""
    shots_existed: bool
    changes: list[str]


class Freeze(Record):
    format: Literal["qec-harness/freeze/1"] = "qec-harness/freeze/1"
    name: str
    harness: str
    frozen_at: int
    round: int
    plan: Plan
    """With every default written out."""
    sets: dict[str, FrozenSet]
    hosts: dict[str, Environment]
    references: dict[str, Reference]
    lineage: Lineage | None
    import_paths: list[str]
    inputs: dict[str, str]
    """The hash of the text of each of the author's files in the registration's folder, by its path there."""
    files: dict[str, str]
    """The hash of the bytes of each file under frozen/."""

    @property
    def chain(self) -> Chain:
        return chains.chain_of(self.plan.beacon)

    @property
    def round_time(self) -> int:
        return chains.time_of(self.chain, self.round)

    @property
    def code(self) -> dict[str, str]:
        """The hash of each of the decoders' source files, by its path in the study."""
        return {path.removeprefix(CODE): digest for path, digest in self.files.items() if path.startswith(CODE)}


CODE = "frozen/code/"


Content = Literal["circuit.stim", "model.dem", "faults.dem", "detectors.b8", "observables.b8", "predictions.b8"]


def set_file(set_name: str, content: Content, decoder: str | None = None) -> str:
    return f"frozen/sets/{set_name}/{f'decoders/{decoder}/' if decoder else ''}{content}.gz"


def root_file(number: int) -> str:
    return f"frozen/root-{number}.pem"


@dataclass(frozen=True, eq=False)
class Frozen:
    """A registration whose freeze, and every file that it hashes, is as its commit left it."""

    registration: Registration
    freeze: Freeze
    sha256: str
    commit: str
    commit_time: int

    @property
    def plan(self) -> Plan:
        return self.freeze.plan

    def read(self, path: str) -> bytes:
        if path not in self.freeze.files:
            raise Mismatch(f"The freeze of {self.registration.name} has no hash for {path}.")
        return (self.registration.folder / path).read_bytes()

    def unzipped(self, set_name: str, content: Content, decoder: str | None = None) -> bytes:
        return gzip.decompress(self.read(set_file(set_name, content, decoder)))

    def view(self, set_name: str, decoder: str | None = None) -> View:
        """The circuit and the model of a set, or those that one decoder has in their place."""
        has_circuit = set_file(set_name, "circuit.stim", decoder) in self.freeze.files
        circuit = self.unzipped(set_name, "circuit.stim", decoder).decode() if has_circuit else None
        return View(circuit, self.unzipped(set_name, "model.dem", decoder).decode())

    @functools.cached_property
    def experiments(self) -> dict[str, Experiment]:
        return {name: self._experiment(name, frozen) for name, frozen in self.freeze.sets.items()}

    def _experiment(self, name: str, frozen: FrozenSet) -> Experiment:
        view, decoders = self.view(name), {decoder: spec.on(name) for decoder, spec in self.plan.decoders.items()}
        faults = Faults.from_text(self.unzipped(name, "faults.dem").decode(), frozen.detectors, frozen.observables)
        views = {d: self.view(name, d) for d, own in decoders.items() if own.model or own.decompose is not None}
        loaded = Experiment(view.circuit, view.model, faults, frozen.exact, views)
        return replace(loaded, postselected=inputs.postselected(self.plan.sets[name], loaded, name))

    def recorded(self, name: str) -> Recorded | None:
        if self.plan.sets[name].recorded is None:
            return None

        def rows(content: Content, bits: int, decoder: str | None = None) -> Bits:
            data, shape = self.unzipped(name, content, decoder), (self.plan.sets[name].shots, (bits + 7) // 8)
            if len(data) != shape[0] * shape[1]:
                raise Mismatch(f"{set_file(name, content, decoder)} does not hold {shape[0]:,} shots.")
            return np.frombuffer(data, np.uint8).reshape(shape).copy()

        sizes, decoders = self.freeze.sets[name], self.plan.decoders
        predictions = {
            d: rows("predictions.b8", sizes.observables, d) for d in decoders if decoders[d].on(name).predictions
        }
        return Recorded(rows("detectors.b8", sizes.detectors), rows("observables.b8", sizes.observables), predictions)

    def calibration(self) -> Calibrated | None:
        path = self.registration.calibration_file
        return base.read(Calibrated, path) if path.name in self.freeze.inputs else None

    def beacon(self) -> Round | None:
        """The verified round, or None if it has not been fetched."""
        path = self.registration.beacon_file
        if not path.exists():
            return None
        beacon = base.read(BeaconRecord, path).beacon
        try:
            chains.verify(self.freeze.chain, beacon, self.freeze.round)
        except Mismatch as error:
            raise Mismatch(f"{path}: {error}") from None
        return beacon

    def randomness(self) -> bytes:
        if (beacon := self.beacon()) is None:
            name = self.registration.name
            raise HarnessError(f"{name} is frozen, but has no beacon yet. Finish with: qec-harness register {name}")
        return chains.randomness(beacon)

    def stream(self, set_name: str) -> Stream:
        shots = self.plan.sets[set_name]
        return Stream(
            self.experiments[set_name],
            shots.sampler or "portable",
            self.randomness(),
            shots.tag or "",
            shots.shots,
            shots.chunk,
            self.recorded(set_name),
        )


def freezes(registration: Registration) -> list[Change]:
    """Every commit that wrote this registration's freeze, oldest first. A copy of another's is not one."""
    git = Git(registration.study.root)
    written = [c for c in git.changes(registration.relative(registration.freeze_file)) if c.status != "D"]
    return [change for change in written if _frozen_as(git.blob(change.blob)) in (registration.name, None)]


def _frozen_as(freeze: bytes) -> str | None:
    try:
        return str(json.loads(freeze)["name"])
    except (ValueError, KeyError, TypeError):
        return None


def from_history(registration: Registration) -> Freeze | None:
    """The freeze as it was first committed, even if it has been deleted since."""
    written = freezes(registration)
    if not written:
        return None
    return base.parse(Freeze, Git(registration.study.root).blob(written[0].blob), registration.freeze_file)


def find(registration: Registration) -> Frozen | None:
    """None if it has not been frozen."""
    origin = _origin(registration)
    if origin is None:
        return None
    committed = Git(registration.study.root).blob(origin.blob)
    freeze = base.parse(Freeze, committed, registration.freeze_file)
    unsafe = [
        path
        for path in [*freeze.inputs, *freeze.files, *freeze.code, *freeze.import_paths]
        if not plan_rules.is_inside(path)
    ]
    unsafe += [a.path for spec in freeze.plan.decoders.values() for a in spec.artifacts if a.sha256 is None]
    if (
        unsafe
        or plan_rules.problems(freeze.plan)
        or any(plan_rules.unsettled(freeze.plan))
        or freeze.sets.keys() != freeze.plan.sets.keys()
    ):
        raise Mismatch(f"{registration.freeze_file} holds a plan that register would have refused.")
    for path, expected in ({"freeze.json": files.sha256(committed)} | freeze.inputs | freeze.files).items():
        file = registration.folder / path
        digest = files.text_sha256 if path in freeze.inputs else files.file_sha256
        found = digest(file) if file.is_file() else "no file"
        if found != expected:
            raise Mismatch(
                f"{registration.relative(file)} differs from the freeze: expected {expected[:12]}, found "
                f"{found[:12]}. Restore it with: git checkout {origin.commit[:12]} -- {registration.relative(file)}\n"
                "A changed plan needs a registration of its own."
            )
    return Frozen(registration, freeze, files.sha256(committed), origin.commit, origin.time)


def require(registration: Registration) -> Frozen:
    frozen = find(registration)
    if frozen is None:
        raise HarnessError(f"{registration.name} is not frozen. First run: qec-harness register {registration.name}")
    return frozen


def _origin(registration: Registration) -> Change | None:
    git, name = Git(registration.study.root), registration.name
    if not git.is_repository():
        if not registration.freeze_file.exists():
            return None
        raise NotCheckable(f"{git.root} is not a git repository, so the freeze commit is missing. Use a clone.")
    written = freezes(registration)
    if other := next((change for change in written if change.blob != written[0].blob), None):
        raise Mismatch(f"The freeze of {name}, made in {written[0].commit[:12]}, was changed in {other.commit[:12]}.")
    if not written:
        if not registration.freeze_file.exists():
            return None
        if (original := _frozen_as(registration.freeze_file.read_bytes())) not in (name, None):
            raise Mismatch(
                f'{registration.folder} is a copy of the frozen "{original}". To register it as a new plan, '
                "first delete everything in it but the plan and the files that the plan names."
            )
    if registration.beacon_file.exists():
        recorded = base.read(BeaconRecord, registration.beacon_file).freeze_commit
    elif written:
        recorded = written[0].commit
    else:
        return None
    if origin := next((change for change in written if change.commit == recorded), None):
        return origin
    if git.is_shallow():
        raise NotCheckable(
            f"This is a shallow clone, which lacks the freeze commit {recorded[:12]} of {name}. Run "
            "git fetch --unshallow, or in GitHub Actions give actions/checkout fetch-depth: 0."
        )
    found = f"found it in {written[0].commit[:12]}" if written else "found it in no commit"
    raise Mismatch(
        f"Expected the freeze of {name} in commit {recorded[:12]}, {found}. If history was squashed, rebased "
        "or rewritten, fetch the original commit and bring it back with: git merge -s ours "
        f"--allow-unrelated-histories {recorded}"
    )
