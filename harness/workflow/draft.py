"""A plan made ready to freeze: its inputs read, its decoders tried, and its defaults written out."""

from dataclasses import dataclass
from importlib import resources

from harness import files
from harness.codes.experiment import Experiment
from harness.errors import HarnessError, Mismatch, suggest
from harness.progress import Progress
from harness.records import base
from harness.records.anchors import Round
from harness.records.calibration import Calibrated
from harness.records.timing import Reference
from harness.registration import chains, inputs, plan_rules, settings
from harness.registration.plan import Plan
from harness.registration.study import Registration
from harness.shots.recorded import Recorded
from harness.timing import fit
from harness.workflow import defaults, survey
from harness.workflow.survey import Survey


@dataclass(frozen=True)
class Draft:
    registration: Registration
    plan: Plan
    experiments: dict[str, Experiment]
    recorded: dict[str, Recorded]
    references: dict[str, Reference]
    beacon: Round | None
    """From the plan's beacon file, verified."""
    inputs: dict[str, str]
    """The text hash of each of the author's files in the registration's folder, taken before it was read."""

    @classmethod
    def of(cls, registration: Registration, *, calibrating: bool = False) -> "Draft":
        folder, hashes = registration.folder, {"plan.toml": files.text_sha256(registration.plan_file)}
        plan = registration.load_plan()
        hashes |= {path: files.text_sha256(folder / path) for path in _named_files(registration, plan)}
        experiments = {name: inputs.load_experiment(folder, plan, name) for name in plan.sets}
        recorded = {
            name: found for name, e in experiments.items() if (found := inputs.load_recorded(folder, plan, name, e))
        }
        bases = plan.timing.bases if plan.timing else []
        references = {basis: fit.load_reference(basis, registration.study.root) for basis in bases}
        plan = defaults.with_defaults(plan, experiments, recorded)
        if problems := plan_rules.problems(plan):  # some show only once the recorded shots are counted
            raise settings.complaint(registration.plan_file, problems)
        if not calibrating and any(plan_rules.unsettled(plan)):
            for frontier in _calibration(registration, plan, experiments).frontiers:
                plan = defaults.with_frontier(plan, frontier)
            hashes[registration.calibration_file.name] = files.text_sha256(registration.calibration_file)
        return cls(registration, plan, experiments, recorded, references, beacon_file(registration, plan), hashes)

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


def _calibration(registration: Registration, plan: Plan, experiments: dict[str, Experiment]) -> Calibrated:
    advice = f"Run: qec-harness calibrate {registration.name}"
    if not registration.calibration_file.exists():
        name, set_name = next(plan_rules.unsettled(plan))
        missing = "threshold" if plan.decoders[name].on(set_name).threshold is None else "weight"
        raise HarnessError(f'The composition "{name}" has no {missing} on {set_name}. {advice}')
    stored = base.read(Calibrated, registration.calibration_file)
    hashes = {path: files.text_sha256(registration.study.root / path) for path in stored.files}
    if stored.plan_sha256 != survey.fingerprint(plan, experiments) or hashes != stored.files:
        raise HarnessError(f"A decoder, a circuit or a calibration table has changed since the calibration. {advice}")
    return stored


def _named_files(registration: Registration, plan: Plan) -> list[str]:
    """Those that lie in the registration's folder."""
    named = [plan.beacon.file, *(authority.root for authority in plan.witnesses.timestamps or [])]
    named += inputs.named(plan)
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
    """The round that the plan brings with it. Recorded shots need none, but timing does, so they get a past one."""
    if plan.beacon.file is None:
        past = chains.parse_round((resources.files(__package__) / "templates" / "round.json").read_text())
        wanted = plan.beacon.chain, plan.beacon.round or past.round
        return (
            past if all(shots.recorded for shots in plan.sets.values()) and wanted == ("quicknet", past.round) else None
        )
    path = registration.folder / plan.beacon.file
    try:
        beacon = chains.parse_round(files.read_text(path))
        chains.verify(chains.chain_of(plan.beacon), beacon, plan.beacon.round or beacon.round)
    except Mismatch as error:
        raise HarnessError(f'{path}: {error} The plan\'s chain is "{plan.beacon.chain}".') from None
    return beacon
