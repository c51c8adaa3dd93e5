"""What a plan must satisfy beyond its types."""

import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from harness.decoders.presets import PRESETS, problem_with
from harness.errors import suggest
from harness.registration.plan import Claim, Plan
from harness.registration.plan_decoders import DecoderSpec
from harness.registration.plan_timing import RAW
from harness.registration.settings import Key
from harness.shots import seeds

Problems = Iterator[tuple[Key, str]]

NAME_RULE = "a name has up to 64 letters, digits, dots, hyphens and underscores, and starts with a letter or digit."
MAX_CHUNKS = 10**8
MAX_STAGES = 8
_ANY_KIND = {"sets", "shots", "timed", "timing_shots"}
_COMPOSING = {"frontend", "fallback", "joint", "calibration", "threshold", "weight"}


def is_name(name: str) -> bool:
    """Names become file names, on any system."""
    return re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", name) is not None


def is_inside(path: str) -> bool:
    return bool(path) and not PurePosixPath(path).is_absolute() and ".." not in PurePosixPath(path).parts


def problems(plan: Plan) -> list[tuple[Key, str]]:
    if found := list(kinds(plan)):
        return found
    found = [*_names(plan), *_origin(plan), *_sets(plan), *_decoders(plan), *_timing(plan)]
    for i, claim in enumerate(plan.claims):
        found += [(("claims", i, *key), problem) for key, problem in _claim(plan, claim)]
    return found


def unsettled(plan: Plan) -> Iterator[tuple[str, str]]:
    """Each composition and set that still lacks its threshold, or its weight."""
    for name, set_name in itertools.product(plan.compositions, plan.sets):
        own = plan.decoders[name].on(set_name)
        if own.threshold is None or (plan.decoders[name].joint and own.weight is None):
            yield name, set_name


def _unknown(key: Key, what: str, names: Iterable[str | None] | None, known: Iterable[str]) -> Problems:
    known = list(known)
    for name in names or ():
        if name is not None and name not in known:
            yield key, f'the plan has no {what} "{name}". {suggest(name, known)}'


def _names(plan: Plan) -> Problems:
    groups: dict[str, Iterable[str]] = {
        "sets": plan.sets,
        "decoders": plan.decoders,
        "hosts": plan.hosts,
        "claims": [claim.name for claim in plan.claims],
        "timing.bases": [RAW, *plan.timing.bases] if plan.timing else [],
        "follows.registration": [plan.follows.registration] if plan.follows else [],
    }
    for key, names in groups.items():
        seen = set()
        for name in names:
            if not is_name(name):
                yield (key,), f'"{name}" is not a valid name: {NAME_RULE}'
            elif name.lower() in seen:
                yield (key,), f'the name "{name}" is used twice (upper and lower case count as the same).'
            seen.add(name.lower())


def _origin(plan: Plan) -> Problems:
    if (plan.beacon.chain == "custom") != (plan.beacon.custom is not None):
        yield ("beacon", "chain"), 'chain = "custom" and a [beacon.custom] table go together.'
    if plan.beacon.custom and not (plan.beacon.endpoints or plan.beacon.file):
        yield ("beacon", "endpoints"), "a custom chain needs endpoints or a file."
    if plan.follows and plan.follows.kind == "amendment" and not plan.follows.reason:
        yield ("follows", "reason"), "an amendment needs its reason."


def _sets(plan: Plan) -> Problems:
    tags: dict[str, str] = {}
    for name, shots in plan.sets.items():
        if sum(source is not None for source in (shots.circuit, shots.dem, shots.generate)) != 1:
            yield ("sets", name), "give one of circuit, dem and generate."
        if not shots.shots and not shots.recorded:
            yield ("sets", name, "shots"), "this key is required."
        if shots.shots > MAX_CHUNKS * shots.chunk:
            yield ("sets", name, "chunk"), f"a set has at most {MAX_CHUNKS:,} chunks. Make them larger."
        tag = shots.tag or seeds.tag("test", name)
        if tag.startswith(seeds.RESERVED) and not tag.startswith(seeds.RESERVED + "test "):
            yield ("sets", name, "tag"), f'"{seeds.RESERVED}..." is kept for development and timing shots.'
        if tags.setdefault(tag, name) != name:
            yield (
                ("sets", name, "tag"),
                f'the set "{tags[tag]}" has this tag too, so they would share their seeds.',
            )
        if shots.sequential:
            yield from ((("sets", name, "sequential"), problem) for problem in _sequential(plan, name))


def _sequential(plan: Plan, name: str) -> Iterator[str]:
    kinds = {claim.accuracy for claim in plan.claims if name in plan.sets_of(claim)} - {None}
    if kinds != {"better"}:
        yield 'a sequential set needs an accuracy claim, and each must be "better".'
    if len({plan.reader_of(decoder) for decoder in plan.decoders}) > 1:
        yield "one host must read every decoder of a sequential set."
    if any(0 < plan.limit(decoder, name) < plan.sets[name].shots for decoder in plan.decoders):
        yield "every decoder must read all the shots of a sequential set."


def kinds(plan: Plan) -> Problems:
    """Whether each decoder is of one kind, and whole. The other rules follow compositions to their parts."""
    found = list(_parts(plan))
    yield from found
    for name, spec in () if found else plan.decoders.items():
        yield from ((("decoders", name), problem) for problem in _kind(plan, name, spec))


def _parts(plan: Plan) -> Problems:
    for name, spec in plan.decoders.items():
        for role, part in (("frontend", spec.frontend), ("fallback", spec.fallback)):
            yield from _unknown(("decoders", name, role), "decoder", [part], plan.decoders)
            if part in plan.decoders and plan.decoders[part].recorded:
                yield ("decoders", name, role), "recorded predictions cannot be part of a composition."
        if spec.frontend in plan.decoders and plan.decoders[spec.frontend].frontend:
            yield ("decoders", name, "frontend"), "a composition has no confidence. For a chain, make it the fallback."
        chain = [name]
        while (further := plan.decoders[chain[-1]].fallback) in plan.decoders and len(chain) <= MAX_STAGES:
            chain.append(further)
        if len(chain) > MAX_STAGES:
            yield (
                ("decoders", name, "fallback"),
                f"a chain cannot lead back into itself, or have over {MAX_STAGES} stages.",
            )


def _kind(plan: Plan, name: str, spec: DecoderSpec) -> Iterator[str]:
    """Each key that it sets must mean something for its kind of decoder."""
    blank, composed = DecoderSpec(), bool(spec.frontend or spec.fallback)
    given = {
        key for one in [spec, *spec.sets.values()] for key, value in one if value != getattr(blank, key)
    } - _ANY_KIND
    if composed:
        kind, idle = "a composition", given - _COMPOSING
    elif spec.recorded:
        kind, idle = "recorded predictions", given - {"predictions"}
    else:
        kind, idle = "a decoder without a frontend and a fallback", given & _COMPOSING
    if idle:
        yield f"{min(idle)} has no meaning for {kind}."
    if composed and not (spec.frontend and spec.fallback):
        yield "a composition needs a frontend and a fallback."
    elif not (composed or spec.recorded or spec.use):
        yield "use is required, unless it has a frontend and a fallback, or predictions."
    elif spec.joint and spec.fallback and (len(plan.stages(name)) > 2 or plan.remote_fallback(name)):
        yield "a joint decision is between two plain decoders that one host reads."
    if spec.build and spec.use in PRESETS:
        yield "a preset needs no build."
    if "weight" in given and not spec.joint:
        yield "weight needs joint = true."
    for set_name, shots in plan.sets.items():
        if spec.on(set_name).predictions and not shots.recorded:
            yield f"predictions are for recorded shots, and those of {set_name} are drawn after the freeze."


def _running(plan: Plan, spec: DecoderSpec) -> Problems:
    if problem := problem_with(spec.use, spec.options):
        yield (), problem
        return
    for set_name, own in spec.sets.items():
        if problem := problem_with(spec.use, own.options):
            yield ("sets", set_name), problem
    for engine in spec.engines:
        if problem := problem_with(spec.use, {"engine": engine}) or (None if is_name(engine) else NAME_RULE):
            yield ("engines",), problem
    if spec.needs_card(list(plan.sets)) and not spec.gpu:
        yield ("gpu",), "it runs on a card, so it needs gpu = true."
    engines = [*spec.engines, *(spec.on(name).options.get("engine") for name in plan.sets)]
    on_card = spec.gpu and spec.timed and plan.timing and "device" in plan.timing.modes
    if on_card and spec.use == "network" and "onnxruntime" in engines:
        yield ("engines",), 'onnxruntime works from host to host, so it cannot be timed in the mode "device".'
    for path in spec.files(list(plan.sets)):
        if not is_inside(path) or not path.endswith(str(PRESETS[spec.use].suffix)):
            preset = PRESETS[spec.use]
            yield (
                ("options",),
                f"on each set, {preset.file} must name a {preset.suffix} file in the study, from its root.",
            )


def _decoders(plan: Plan) -> Problems:
    for name, spec in plan.decoders.items():
        yield from ((("decoders", name, *key), problem) for key, problem in (_running(plan, spec) if spec.use else ()))
        yield from _unknown(("decoders", name, "sets"), "set", spec.sets, plan.sets)
        yield from _unknown(("decoders", name, "hosts"), "host", spec.hosts, plan.hosts)
        for path in [*spec.sources, *(artifact.path for artifact in spec.artifacts)]:
            if not is_inside(path):
                yield ("decoders", name), f'"{path}" must lie inside the study, as a path from its root.'


def _timing(plan: Plan) -> Problems:
    if plan.ranking and not any(weight for _, weight in plan.ranking):
        yield ("ranking",), "give at least one weight above 0."
    if plan.ranking and (plan.ranking.time or plan.ranking.memory) and not plan.timing:
        yield ("ranking",), "a weight on time or memory needs a [timing] table."
    if timing := plan.timing:
        yield from _unknown(("timing", "noise_floor"), "decoder", [timing.noise_floor], plan.decoders)
        if "device" in timing.modes and not any(spec.gpu for spec in plan.decoders.values()):
            yield ("timing", "modes"), 'the mode "device" needs a decoder with gpu = true.'
        if timing.batch_sweep and "batched" not in timing.modes:
            yield ("timing", "batch_sweep"), 'this needs the mode "batched".'
        for key in ("deadline_us", "round_us"):
            if getattr(timing, key) and "single" not in timing.modes:
                yield ("timing", key), 'this needs the mode "single".'
        if timing.round_us and not all(shots.rounds for shots in plan.sets.values()):
            yield ("timing", "round_us"), "the backlog needs rounds on every set."


def _claim(plan: Plan, claim: Claim) -> Problems:
    timing = plan.timing
    unknown = [
        *_unknown(("candidate",), "decoder", claim.candidate, plan.decoders),
        *_unknown(("against",), "decoder", claim.against, plan.decoders),
        *_unknown(("sets",), "set", claim.sets, plan.sets),
        *_unknown(("family",), "family", [claim.family], plan.families),
        *_unknown(("host",), "host", [claim.host], plan.hosts),
        *_unknown(("modes",), "timed mode", claim.modes, timing.modes if timing else []),
        *_unknown(("basis",), "basis", [claim.basis], [RAW, *(timing.bases if timing else [])]),
    ]
    yield from unknown
    if set(claim.candidate) & set(claim.against):
        yield ("against",), "a decoder cannot be its own baseline."
    for set_name in plan.sets_of(claim) if claim.accuracy and not unknown else ():
        for name in (name for name in claim.candidate + claim.against if not plan.limit(name, set_name)):
            if plan.sets[set_name].shots or plan.decoders[name].recorded != bool(
                plan.decoders[name].on(set_name).predictions
            ):
                yield ("sets",), f'"{name}" reads no shots of {set_name}.'
    if not claim.accuracy and not claim.faster:
        yield (), "it claims nothing. Give accuracy, faster or both."
    if (claim.accuracy == "non-inferior") != (claim.margin is not None):
        yield ("margin",), 'accuracy = "non-inferior" and a margin go together.'
    if claim.method != "exact" and claim.accuracy != "non-inferior":
        yield ("method",), 'this is for accuracy = "non-inferior".'
    if claim.family and claim.alpha:
        yield ("alpha",), "the family sets the level. Remove alpha here."
    if (claim.family or claim.alpha) and not claim.accuracy:
        yield (), "alpha and family are for claims on accuracy."
    if (claim.modes or claim.host or claim.basis) and not claim.faster:
        yield (), "modes, host and basis are for claims with faster."
    if claim.faster and not timing:
        yield ("faster",), "this needs a [timing] table."
    elif claim.faster and not unknown:
        for pair in claim.pairs():
            timed = {mode for mode, _, _ in plan.speed_conditions(claim, *pair)}
            if not timed or not timed.issuperset(claim.modes or ()):
                yield (
                    ("faster",),
                    f'no host times both "{pair[0]}" and "{pair[1]}" in the modes of this claim.',
                )
