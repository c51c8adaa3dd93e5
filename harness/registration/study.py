"""Where things lie in a study, and reading its plans."""

from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from harness.codes import experiment
from harness.codes.experiment import Experiment
from harness.decoders.presets import PRESETS
from harness.errors import HarnessError, suggest
from harness.registration import plan_rules, settings
from harness.registration.plan import DecoderSpec, Plan, ShotSet


@dataclass(frozen=True)
class Study:
    root: Path

    @classmethod
    def find(cls, start: Path | str = ".") -> "Study":
        """The nearest folder, from `start` upwards, that has a registrations/ folder."""
        start = Path(start).resolve()
        for folder in [start, *start.parents]:
            if (folder / "registrations").is_dir():
                return cls(folder)
        raise HarnessError(f"{start} is not inside a study. Start one with: qec-harness init")

    def names(self) -> list[str]:
        folders = (self.root / "registrations").iterdir()
        return sorted(f.name for f in folders if (f / "plan.toml").exists() or (f / "freeze.json").exists())

    def registration(self, name: str) -> "Registration":
        name = name.removeprefix("registrations/").removesuffix("/")
        if name not in self.names():
            raise HarnessError(f"There is no registrations/{name}/plan.toml. {suggest(name, self.names())}")
        if not plan_rules.is_name(name):
            raise HarnessError(f'Rename the folder "{name}": {plan_rules.NAME_RULE}')
        if name == "index.md":
            raise HarnessError("Rename the folder index.md: reports/index.md is the list of all registrations.")
        return Registration(self, name)

    def with_baseline(self, decoder: dict[str, Any]) -> dict[str, Any]:
        """A decoder's table, laid over the file in baselines/ that its `use` names, or pointed at that entry point."""
        use = decoder.get("use")
        path = self.root / "baselines" / f"{use}.toml"
        if not isinstance(use, str) or use in PRESETS or not plan_rules.is_name(use):
            return decoder
        if not path.is_file():
            offered = metadata.entry_points(group="qec_harness.decoders", name=use)
            return next((decoder | {"use": entry.value} for entry in offered), decoder)
        base = settings.read_toml(path)
        settings.validate(DecoderSpec, base, path)
        return {**_merged(base, decoder), "use": base["use"]}


def _merged(base: Any, over: Any) -> Any:
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: _merged(base.get(key), value) for key, value in over.items()}
    return over


@dataclass(frozen=True)
class Registration:
    study: Study
    name: str

    @property
    def folder(self) -> Path:
        return self.study.root / "registrations" / self.name

    @property
    def plan_file(self) -> Path:
        return self.folder / "plan.toml"

    @property
    def freeze_file(self) -> Path:
        return self.folder / "freeze.json"

    @property
    def beacon_file(self) -> Path:
        return self.folder / "beacon-record.json"

    @property
    def github_file(self) -> Path:
        return self.folder / "witnesses" / "github.json"

    def token_file(self, number: int) -> Path:
        return self.folder / "witnesses" / f"timestamp-{number}.tsr"

    def survey_file(self, host: str) -> Path:
        return self.folder / "hosts" / f"{host}.json"

    def manifest_file(self, set_name: str) -> Path:
        return self.folder / "manifests" / f"{set_name}.jsonl"

    def outcomes_file(self, set_name: str, decoder: str) -> Path:
        return self.folder / "outcomes" / set_name / f"{decoder}.jsonl"

    @property
    def timing_folder(self) -> Path:
        return self.study.root / "timing" / self.name

    @property
    def report_folder(self) -> Path:
        return self.study.root / "reports" / self.name

    def in_the_way(self) -> list[Path]:
        """Files that lie where a registration's records go, and that must not be there before its freeze."""
        folders = [self.github_file.parent, self.folder / "manifests", self.folder / "outcomes", self.timing_folder]
        found = [self.beacon_file, *(path for folder in folders for path in folder.rglob("*.json*"))]
        return [path for path in found if path.exists()]

    def relative(self, path: Path) -> str:
        return path.relative_to(self.study.root).as_posix()

    def load_plan(self) -> Plan:
        """The plan in the working tree."""
        data = settings.read_toml(self.plan_file)
        if isinstance(decoders := data.get("decoders"), dict):
            decoders.update({k: self.study.with_baseline(v) for k, v in decoders.items() if isinstance(v, dict)})
        plan = settings.validate(Plan, data, self.plan_file)
        if problems := plan_rules.problems(plan):
            raise settings.complaint(self.plan_file, problems)
        return plan

    def source_of(self, shots: ShotSet) -> Path:
        return self.folder / (shots.circuit or shots.dem or "")

    def load_experiment(self, shots: ShotSet) -> Experiment:
        kind: experiment.Kind = "circuit" if shots.circuit else "dem"
        return experiment.load(self.source_of(shots), kind, gauge=shots.allow_gauge_detectors)
