"""What a plan must satisfy beyond its types."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from harness.decoders.presets import problem_with
from harness.errors import suggest
from harness.registration.plan import Claim, Plan
from harness.registration.plan_timing import RAW
from harness.registration.settings import Key
from harness.shots import seeds

Problems = Iterator[tuple[Key, str]]

NAME_RULE = "a name has up to 64 letters, digits, dots, hyphens and underscores, and starts with a letter or digit."
MAX_CHUNKS = 10**8


def is_name(name: str) -> bool:
    """Names become file names, on any system."""
    return re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", name) is not None


def is_inside(path: str) -> bool:
    return bool(path) and not PurePosixPath(path).is_absolute() and ".." not in PurePosixPath(path).parts


def problems(plan: Plan) -> list[tuple[Key, str]]:
    found = [*_names(plan), *_origin(plan), *_sets(plan), *_decoders(plan), *_timing(plan)]
    for i, claim in enumerate(plan.claims):
        found += [(("claims", i, *key), problem) for key, problem in _claim(plan, claim)]
    return found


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
        if (shots.circuit is None) == (shots.dem is None):
            yield ("sets", name), "give either circuit or dem."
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
    if len({plan.hosts_of(decoder)[0] for decoder in plan.decoders}) > 1:
        yield "one host must read every decoder of a sequential set."
    if any(plan.limit(decoder, name) < plan.sets[name].shots for decoder in plan.decoders):
        yield "every decoder must read all the shots of a sequential set."


def _decoders(plan: Plan) -> Problems:
    for name, spec in plan.decoders.items():
        if problem := problem_with(spec.use, spec.options):
            yield ("decoders", name), problem
        else:
            for set_name, own in spec.sets.items():
                if problem := problem_with(spec.use, own.options):
                    yield ("decoders", name, "sets", set_name), problem
        yield from _unknown(("decoders", name, "sets"), "set", spec.sets, plan.sets)
        yield from _unknown(("decoders", name, "hosts"), "host", spec.hosts, plan.hosts)
        for path in [*spec.sources, *(artifact.path for artifact in spec.artifacts)]:
            if not is_inside(path):
                yield ("decoders", name), f'"{path}" must lie inside the study, as a path from its root.'


def _timing(plan: Plan) -> Problems:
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
