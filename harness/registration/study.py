"""Where things lie in a study, and reading its plans."""

from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from harness.decoders.presets import PRESETS
from harness.errors import HarnessError, suggest
from harness.files import study_root
from harness.registration import plan_rules, plan_sets, settings
from harness.registration.plan import Plan
from harness.registration.plan_decoders import DecoderSpec


@dataclass(frozen=True)
class Study:
    root: Path

    @classmethod
    def find(cls, start: Path | str = ".") -> "Study":
        """The nearest folder, from `start` upwards, that has a registrations/ folder."""
        if (root := study_root(Path(start))) is None:
            raise HarnessError(f"{Path(start).resolve()} is not inside a study. Start one with: qec-harness init")
        return cls(root)

    @classmethod
    def around_here(cls) -> "Study":
        """The one around the working directory, or else that directory."""
        return cls(study_root(Path()) or Path.cwd())

    def names(self) -> list[str]:
        folders = (self.root / "registrations").iterdir()
        return sorted(f.name for f in folders if (f / "plan.toml").exists() or (f / "freeze.json").exists())

    def registration(self, name: str) -> "Registration":
        name = name.removeprefix("registrations/").removesuffix("/")
        if name not in self.names():
            raise HarnessError(f"There is no registrations/{name}/plan.toml. {suggest(name, self.names())}")
        if not plan_rules.is_name(name):
            raise HarnessError(f'Rename the folder "{name}": {plan_rules.NAME_RULE}')
        if name.startswith("index."):
            raise HarnessError(f"Rename the folder {name}: reports/index.* are the list of all registrations.")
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
        return {**settings.merged(base, decoder), "use": base.get("use", "")}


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

    @property
    def calibration_file(self) -> Path:
        return self.folder / "calibration.json"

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
        settings.validate(Plan, data, self.plan_file)
        plan = settings.validate(Plan, plan_sets.expanded(data), self.plan_file)
        if problems := plan_rules.problems(plan):
            raise settings.complaint(self.plan_file, problems)
        return plan
