"""How this working tree and these libraries differ from a freeze."""

from collections.abc import Iterable, Iterator

from harness import files
from harness.errors import HarnessError
from harness.registration.freeze import CODE, Frozen
from harness.registration.plan_decoders import DecoderSpec
from harness.workers import staging
from harness.workers.versions import differences
from harness.workflow.defaults import full_options


def libraries(frozen: Frozen, host: str, names: Iterable[str]) -> Iterator[str]:
    return differences({name: frozen.freeze.hosts[host].libraries[name] for name in names})


def install_advice(frozen: Frozen, host: str) -> str:
    path = frozen.registration.relative(frozen.registration.folder / "frozen" / f"requirements-{host}.txt")
    return f"To install the frozen versions: pip install -r {path}"


def require_none(frozen: Frozen, host: str, decoders: list[str], *, versions: bool = True) -> None:
    """Stop a measurement that would not be the one that was frozen. A cluster's workers check their own versions."""
    needs = frozen.freeze.hosts[host].needs
    changed = list(libraries(frozen, host, (library for name in decoders for library in needs[name] if versions)))
    specs = [frozen.plan.decoders[name] for name in decoders]
    found = [
        *_inputs(frozen, decoders),
        *staging.artifact_problems(specs, frozen.registration.study.root),
        *changed,
    ]
    if found:
        raise HarnessError(
            f"This differs from the freeze of {frozen.registration.name}, so nothing was measured:\n  "
            + "\n  ".join(found)
            + (
                f"\nThe frozen files are in {frozen.registration.folder / 'frozen'}. To measure a "
                "change, register an amendment."
            )
            + (f"\n{install_advice(frozen, host)}" if changed else "")
        )


def _inputs(frozen: Frozen, decoders: list[str]) -> Iterator[str]:
    registration = frozen.registration
    for path in frozen.freeze.code:
        file = registration.study.root / path
        if not file.is_file() or files.text_sha256(file) != files.text_sha256(registration.folder / CODE / path):
            yield f"the decoder code {path} {'has changed' if file.is_file() else 'is missing'}"
    for name, shots in frozen.plan.sets.items():
        # One that lies outside the study need not be on every host: the freeze has its own copy.
        if (
            shots.source
            and (file := registration.folder / shots.source).is_file()
            and (files.sha256(files.read_text(file).encode()) != frozen.freeze.sets[name].source_sha256)
        ):
            yield f"{file} has changed"
    today = registration.load_plan().decoders
    for name in decoders:
        if _behaviour(full_options(today[name]), frozen) != _behaviour(frozen.plan.decoders[name], frozen):
            yield f"the settings of {name} in baselines/ have changed"


def _behaviour(spec: DecoderSpec, frozen: Frozen) -> object:
    return spec.use, spec.pure, spec.batch, spec.build, [spec.on(name).options for name in frozen.plan.sets]
