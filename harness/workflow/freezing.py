"""Making the freeze commit."""

import gzip
from pathlib import Path

from harness import __version__, files
from harness.codes.experiment import View
from harness.errors import HarnessError
from harness.records import base
from harness.registration import chains, drand, freeze, git, lineage, timestamps, web
from harness.registration.freeze import CODE, Freeze, Frozen, FrozenSet
from harness.registration.plan import Plan
from harness.shots.portable import PortableSampler
from harness.workflow.defaults import with_artifacts, with_timing_shots
from harness.workflow.draft import Draft
from harness.workflow.survey import Speeds, Survey

_MOST_CODE_BYTES = 50 * 2**20
_MOST_SHOT_BYTES = 95 * 2**20


def round_of(draft: Draft, now: float) -> int:
    """The plan's own round, or the first that leaves the witnesses their lead and then the gap."""
    beacon = draft.plan.beacon
    chain = chains.chain_of(beacon)
    earliest = chains.first_round_from(chain, now + draft.plan.witnesses.lead_s + chains.GAP_S)
    number = draft.beacon.round if draft.beacon else beacon.round or earliest
    if chains.is_pinned(chain) and not draft.beacon and chains.time_of(chain, number) > now and number < earliest:
        raise HarnessError(
            f"beacon.round: round {number} is due at {web.utc(chains.time_of(chain, number))}, too soon for the "
            f"witnesses and the {chains.GAP_S} s gap. Leave it out, or name round {earliest} or a later one."
        )
    return number


def commit(draft: Draft, plan: Plan, surveys: dict[str, Survey], clock: web.Clock) -> Frozen:
    """`plan` is the draft's, with its witnesses settled."""
    registration, folder = draft.registration, draft.registration.folder
    speeds: Speeds = {}
    for found in surveys.values():
        speeds = found.speeds | speeds
    plan = with_timing_shots(plan, draft.experiments, speeds)
    plan = with_artifacts(plan, {path: digest for s in surveys.values() for path, digest in s.artifacts.items()})
    contents, sets = _contents(draft, plan, surveys), _sets(draft)
    tried = {folder / path: digest for path, digest in draft.inputs.items()}
    tried |= {registration.study.root / path: digest for s in surveys.values() for path, digest in s.code.items()}
    for edited in (file for file, digest in tried.items() if files.text_sha256(file) != digest):
        raise HarnessError(f"{edited} changed while the plan was being tried. Nothing was frozen; register again.")
    now = clock.now()
    number = round_of(draft, now)
    beacon = plan.beacon.model_copy(update={"round": number, "endpoints": plan.beacon.endpoints or drand.ENDPOINTS})
    record = Freeze(
        name=registration.name,
        harness=__version__,
        frozen_at=int(now),
        round=number,
        plan=plan.model_copy(update={"beacon": beacon}),
        sets=sets,
        hosts={host: found.environment for host, found in surveys.items()},
        references=draft.references,
        lineage=None,
        import_paths=list(dict.fromkeys(path for found in surveys.values() for path in found.import_paths)),
        inputs=draft.inputs,
        files={path: files.sha256(data) for path, data in contents.items()},
    )
    record = record.model_copy(update={"lineage": lineage.trace(registration.study, record)})
    for name, rules in {".gitattributes": git.ATTRIBUTES, ".gitignore": "*.partial\n"}.items():
        own = files.read_text(folder / name) if (folder / name).exists() else ""
        files.write(folder / name, own if own.endswith(rules) else f"{own}\n{rules}".lstrip())
    try:
        for path, data in contents.items():
            files.write(folder / path, data)
        base.write(registration.freeze_file, record)
        names = [*draft.inputs, *contents, "freeze.json", ".gitattributes", ".gitignore"]
        paths = [registration.relative(folder / path) for path in names]
        message = f"Freeze {registration.name}\n\nIts shots come from round {number} of the chain {record.chain.hash}."
        git.Git(registration.study.root).commit_only(paths, message)
    except HarnessError:
        for name in [*contents, "freeze.json"]:
            (folder / name).unlink()
        raise
    return freeze.require(registration)


def _sets(draft: Draft) -> dict[str, FrozenSet]:
    return {
        name: FrozenSet(
            detectors=experiment.detectors,
            observables=experiment.observables,
            exact=experiment.exact,
            source_sha256=files.sha256((experiment.circuit or experiment.model).encode()),
            tables_sha256=PortableSampler(experiment.faults).tables_sha256
            if draft.plan.sets[name].sampler == "portable"
            else None,
        )
        for name, experiment in draft.experiments.items()
    }


def _contents(draft: Draft, plan: Plan, surveys: dict[str, Survey]) -> dict[str, bytes]:
    """The files under frozen/."""
    contents, root = dict[str, bytes](), draft.registration.study.root
    for name, experiment in draft.experiments.items():
        held: dict[str, str | bytes | None] = {freeze.set_file(name, "faults.dem"): experiment.faults.to_text()}
        for decoder, view in [(None, View(experiment.circuit, experiment.model)), *experiment.views.items()]:
            held[freeze.set_file(name, "circuit.stim", decoder)] = view.circuit
            held[freeze.set_file(name, "model.dem", decoder)] = view.model
        if recorded := draft.recorded.get(name):
            held[freeze.set_file(name, "detectors.b8")] = recorded.detectors.tobytes()
            held[freeze.set_file(name, "observables.b8")] = recorded.observables.tobytes()
            held |= {
                freeze.set_file(name, "predictions.b8", d): rows.tobytes() for d, rows in recorded.predictions.items()
            }
        contents |= {path: _zipped(path, data) for path, data in held.items() if data}
    for host, found in surveys.items():
        pins = "".join(f"{library}=={version}\n" for library, version in found.environment.libraries.items())
        contents[f"frozen/requirements-{host}.txt"] = pins.encode()
        contents |= {CODE + path: _source(root / path) for path in found.code}
    for number, authority in enumerate(plan.witnesses.timestamps or [], start=1):
        if authority.root:
            pem = files.read_bytes(path := draft.registration.folder / authority.root)
            if b"PRIVATE KEY" in pem:
                raise HarnessError(f"{path} holds a private key, which would be committed. Give the certificate alone.")
            timestamps.certificates(pem, path)
            contents[freeze.root_file(number)] = pem
    return contents


def _zipped(path: str, data: str | bytes) -> bytes:
    zipped = gzip.compress(data.encode() if isinstance(data, str) else data, 6, mtime=0)
    if isinstance(data, bytes) and len(zipped) > _MOST_SHOT_BYTES:
        raise HarnessError(
            f"{path} would be over {_MOST_SHOT_BYTES >> 20} MiB, too large for GitHub. Split the shots into sets."
        )
    return zipped


def _source(path: Path) -> bytes:
    if path.stat().st_size > _MOST_CODE_BYTES:
        raise HarnessError(
            f"{path} is over {_MOST_CODE_BYTES >> 20} MiB, too large to freeze in git. List it under artifacts."
        )
    return files.read_bytes(path)
