"""A plan made ready to freeze: its inputs read, its decoders tried, and its defaults written out."""

from dataclasses import dataclass

from harness import files
from harness.codes.experiment import Experiment
from harness.decoders.presets import PRESETS
from harness.errors import HarnessError, Mismatch, suggest
from harness.progress import Progress
from harness.records import base
from harness.records.anchors import Round
from harness.records.timing import Reference
from harness.registration import chains
from harness.registration.plan import Artifact, DecoderSpec, OnSet, Plan
from harness.registration.study import Registration
from harness.shots import seeds
from harness.shots.stream import Stream, choose_sampler
from harness.timing import fit
from harness.timing.sizing import timing_shots
from harness.workflow import survey
from harness.workflow.survey import Speeds, Survey


@dataclass(frozen=True)
class Draft:
    registration: Registration
    plan: Plan
    experiments: dict[str, Experiment]
    references: dict[str, Reference]
    beacon: Round | None
    """From the plan's beacon file, verified."""
    inputs: dict[str, str]
    """The text hash of each of the author's files in the registration's folder, taken before it was read."""

    @classmethod
    def of(cls, registration: Registration) -> "Draft":
        inputs = {"plan.toml": files.text_sha256(registration.plan_file)}
        plan = registration.load_plan()
        inputs |= {path: files.text_sha256(registration.folder / path) for path in _named_files(registration, plan)}
        experiments = {name: registration.load_experiment(shots) for name, shots in plan.sets.items()}
        bases = plan.timing.bases if plan.timing else []
        references = {basis: fit.load_reference(basis, registration.study.root) for basis in bases}
        plan = with_defaults(plan, experiments)
        return cls(registration, plan, experiments, references, beacon_file(registration, plan), inputs)

    def survey(self, host: str, progress: Progress) -> Survey:
        return survey.take(self.registration.study.root, self.plan, self.experiments, host, progress)

    def stored_survey(self, host: str) -> Survey:
        """The one that `check --host` left on another machine, if it still applies."""
        name, path, root = (
            self.registration.name,
            self.registration.survey_file(host),
            self.registration.study.root,
        )
        again = (
            f"On {host}, run: qec-harness check {name} --host {host}\nThen bring "
            f"{self.registration.relative(path)} here."
        )
        if not path.exists():
            raise HarnessError(f"The versions on the host {host} are not known yet. {again}")
        stored = base.read(Survey, path)
        code = {file: files.text_sha256(root / file) for file in stored.code}
        if stored.plan_sha256 != survey.fingerprint(self.plan, self.experiments) or code != stored.code:
            raise HarnessError(f"The decoders or circuits have changed since they were checked on {host}. {again}")
        return stored


def _named_files(registration: Registration, plan: Plan) -> list[str]:
    """Those that lie in the registration's folder."""
    named = [plan.beacon.file, *(authority.root for authority in plan.witnesses.timestamps or [])]
    named += [shots.circuit or shots.dem for shots in plan.sets.values()]
    folder = registration.folder.resolve()
    paths = dict.fromkeys((folder / name).resolve() for name in named if name)
    return [path.relative_to(folder).as_posix() for path in paths if path.is_relative_to(folder)]


def choose_host(plan: Plan, host: str | None) -> str:
    if host is None and len(plan.hosts) > 1:
        raise HarnessError(f"Say which host this is with --host: {', '.join(plan.hosts)}.")
    if host is not None and host not in plan.hosts:
        raise HarnessError(f'The plan has no host "{host}". {suggest(host, plan.hosts)}')
    return host or plan.hosts[0]


def beacon_file(registration: Registration, plan: Plan) -> Round | None:
    if plan.beacon.file is None:
        return None
    path = registration.folder / plan.beacon.file
    try:
        beacon = chains.parse_round(files.read_text(path))
        chains.verify(chains.chain_of(plan.beacon), beacon, plan.beacon.round or beacon.round)
    except Mismatch as error:
        raise HarnessError(f'{path}: {error} The plan\'s chain is "{plan.beacon.chain}".') from None
    return beacon


def full_options(spec: DecoderSpec) -> DecoderSpec:
    return (
        spec.model_copy(update={"options": PRESETS[spec.use].options | spec.options}) if spec.use in PRESETS else spec
    )


def with_defaults(plan: Plan, experiments: dict[str, Experiment]) -> Plan:
    """The defaults that depend on nothing but the plan and its circuits."""
    sets = {}
    for name, shots in plan.sets.items():
        sampler = choose_sampler(experiments[name], shots.sampler, f"Set {name}")
        Stream(experiments[name], sampler, b"", "", shots.shots, shots.chunk)  # refuses sizes past the limits
        sets[name] = shots.model_copy(update={"sampler": sampler, "tag": shots.tag or seeds.tag("test", name)})
    claims = [
        claim.model_copy(
            update={
                "sets": plan.sets_of(claim),
                "alpha": plan.alpha_of(claim) if claim.accuracy and not claim.family else None,
            }
        )
        for claim in plan.claims
    ]
    decoders = {name: full_options(spec) for name, spec in plan.decoders.items()}
    return plan.model_copy(update={"sets": sets, "claims": claims, "decoders": decoders})


def with_timing_shots(plan: Plan, experiments: dict[str, Experiment], speeds: Speeds) -> Plan:
    if plan.timing is None:
        return plan
    own = {name: dict(spec.sets) for name, spec in plan.decoders.items()}
    for set_name, experiment in experiments.items():
        for mode in plan.timing.modes:
            seconds = {
                name: speeds[name][set_name].batched if mode == "batched" else speeds[name][set_name].single
                for name in speeds
                if plan.timed_in(name, mode)
            }
            for name, sized in timing_shots(seconds, mode, plan.timing.batch, experiment.detectors).items():
                shots = plan.decoders[name].on(set_name).timing_shots.get(mode) or plan.timing.shots or sized
                old = own[name].get(set_name, OnSet())
                own[name][set_name] = old.model_copy(update={"timing_shots": old.timing_shots | {mode: shots}})
    return plan.model_copy(
        update={"decoders": {n: s.model_copy(update={"sets": own[n]}) for n, s in plan.decoders.items()}}
    )


def with_artifacts(plan: Plan, hashes: dict[str, str]) -> Plan:
    decoders = {
        name: spec.model_copy(
            update={"artifacts": [Artifact(path=a.path, sha256=hashes[a.path]) for a in spec.artifacts]}
        )
        for name, spec in plan.decoders.items()
    }
    return plan.model_copy(update={"decoders": decoders})
