"""The plan: everything about a comparison that is fixed before its shots exist."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Literal

from pydantic import Field

from harness.decoders.interface import Recipe, Routing
from harness.records.timing import Mode
from harness.registration.plan_decoders import DecoderSpec
from harness.registration.plan_sets import ShotSet
from harness.registration.plan_timing import RAW, Timing
from harness.registration.settings import Level, Names, Positive, Settings

LOCAL = "local"

Hex = Annotated[str, Field(pattern=r"^([0-9a-f]{2})+$")]
Url = Annotated[str, Field(pattern=r"^https?://[^@\s]+$")]


class Chain(Settings):
    hash: Hex
    public_key: Hex
    genesis_time: int
    period: int = Field(ge=1)
    scheme: Literal["pedersen-bls-chained", "bls-unchained-g1-rfc9380"]


class Beacon(Settings):
    chain: Literal["quicknet", "default", "custom"] = "quicknet"
    """One of drand's two mainnet chains, or the one in `custom`."""
    round: int | None = Field(None, ge=1, lt=10**11)
    """By default, the first round that leaves the witnesses their time. A past one makes a rehearsal."""
    file: str | None = None
    """A round that is already out, as drand serves it, for use offline."""
    endpoints: list[Url] | None = Field(None, min_length=1)
    """The drand relays to ask. By default, the four public ones."""
    custom: Chain | None = None
    """A chain of your own. Results on it are always a rehearsal."""


class Authority(Settings):
    url: Url
    root: str | None = None
    """Its root certificate, as a PEM file beside the plan, unless that is a pinned one."""


class Witnesses(Settings):
    github: bool | None = None
    """Push the freeze and record GitHub's time for it. By default, if the remote is on GitHub."""
    remote: str = Field("origin", pattern=r"^\w[\w./-]*$")
    """The git remote to push to."""
    repository: str | None = Field(None, pattern=r"^\w[\w-]*/[\w.-]*\w[\w.-]*$")
    """OWNER/NAME on GitHub. By default, from the remote's address."""
    timestamps: list[Authority] | None = None
    """RFC 3161 authorities. By default, Sigstore's and IdenTrust's."""
    lead_s: int = Field(180, ge=1, le=10**7)
    """Seconds that the witnesses have, between the freeze and the start of the 600 s gap."""


class Claim(Settings):
    name: str
    candidate: Names
    """A decoder, or several, such as training seeds, that must each pass."""
    against: Names
    """The baselines. The claim must hold against each."""
    accuracy: Literal["better", "non-inferior"] | None = None
    """What is claimed of the failure rate."""
    alpha: Level | None = None
    """The level, 0.025 by default: two-sided for "better", one-sided for "non-inferior"."""
    margin: Annotated[float, Field(gt=0, lt=1)] | None = None
    """For "non-inferior": by how much the failure rate may be higher, as an absolute difference."""
    method: Literal["exact", "newcombe"] = "exact"
    """For "non-inferior": a bound that keeps its level, or the approximate Newcombe form."""
    family: str | None = None
    """The Holm family that it belongs to, which sets its level."""
    faster: Positive | None = None
    """The least slowest-against-fastest speed-up."""
    sets: Names | None = None
    """By default, every set."""
    modes: list[Mode] | None = Field(None, min_length=1)
    """By default, every timed mode."""
    host: str | None = None
    """By default, every host that times both decoders."""
    basis: str | None = None
    """Either "raw" or a reference CPU. By default, all of them."""

    def pairs(self) -> list[tuple[str, str]]:
        return [(candidate, against) for candidate in self.candidate for against in self.against]


class Family(Settings):
    alpha: Level = 0.05
    """The chance that any false claim in the family is declared to hold."""


class Follows(Settings):
    registration: str
    """The earlier registration."""
    kind: Literal["re-test", "amendment", "held-out"]
    """The same test on fresh shots; a changed plan; or decoders fitted elsewhere, on its shots."""
    reason: str | None = None
    """Why. An amendment needs one."""


Weight = Annotated[float, Field(ge=0)]


class Ranking(Settings):
    """The weights of a cost to rank the decoders by."""

    failure_rate: Weight = 0.0
    """For each failure a shot."""
    time: Weight = 0.0
    """For each microsecond a shot."""
    memory: Weight = 0.0
    """For each megabyte of a timed process's peak."""
    qubits: Weight = 0.0
    """For each qubit of the circuit."""


class Plan(Settings):
    """A decoder comparison for qec-harness."""

    title: str = ""
    hosts: Names = [LOCAL]
    """The machines that the study runs on."""
    follows: Follows | None = None
    beacon: Beacon = Field(default_factory=Beacon)
    witnesses: Witnesses = Field(default_factory=Witnesses)
    sets: dict[str, ShotSet] = Field(min_length=1)
    decoders: dict[str, DecoderSpec] = Field(min_length=1)
    timing: Timing | None = None
    ranking: Ranking | None = None
    families: dict[str, Family] = {}
    claims: list[Claim] = []

    @property
    def timing_only(self) -> bool:
        """Whether no test shots are read: all claims are on speed, and no composition needs its routed shots."""
        return bool(self.claims) and not any(claim.accuracy for claim in self.claims) and not self.compositions

    @property
    def compositions(self) -> dict[str, tuple[str, str]]:
        """The frontend and the fallback of each."""
        return {name: (s.frontend, s.fallback) for name, s in self.decoders.items() if s.frontend and s.fallback}

    def stages(self, decoder: str) -> list[str]:
        """The decoders that a shot may meet in it, in order. One that is no composition is its own only stage."""
        spec = self.decoders[decoder]
        return [spec.frontend, *self.stages(spec.fallback)] if spec.frontend and spec.fallback else [decoder]

    def with_parts(self, decoders: Iterable[str], *, reading: bool = False) -> list[str]:
        """These decoders and all that they are made of. A read leaves out what another host reads."""
        found = set(decoders)
        for name in list(found):
            for part in self.compositions.get(name, ()):
                if not reading or self.reader_of(part) == self.reader_of(name):
                    found.update(self.with_parts([part], reading=reading))
        return [name for name in self.decoders if name in found]

    def recipe(self, decoder: str, set_name: str, *, reading: bool = False) -> Recipe:
        spec, routing = self.decoders[decoder], None
        own = spec.on(set_name)
        if spec.frontend and spec.fallback:
            remote = reading and self.remote_fallback(decoder) == spec.fallback
            fallback = None if remote else self.recipe(spec.fallback, set_name, reading=reading)
            assert own.threshold is not None
            routing = Routing(self.recipe(spec.frontend, set_name), fallback, own.threshold, own.weight)
        return Recipe(decoder, spec.use, own.options, spec.pure, spec.batch, routing)

    def limit(self, decoder: str, set_name: str) -> int:
        """How many of a set's shots a decoder reads alone."""
        spec = self.decoders[decoder]
        own = spec.on(set_name)
        limits = [self.sets[set_name].shots, 0 if spec.recorded and not own.predictions else own.shots]
        limits += [self.limit(part, set_name) for part in (spec.frontend, self.remote_fallback(decoder)) if part]
        return min(limit for limit in limits if limit is not None)

    def with_decoders(self, changed: Mapping[str, DecoderSpec]) -> "Plan":
        return self.model_copy(update={"decoders": self.decoders | dict(changed)})

    def routed_only(self, named: list[str]) -> "Plan":
        """A fallback that is not `named` gets only the routed shots, unless it has `shots` of its own."""
        parts = {part for pair in self.compositions.values() for part in pair}
        needed = {
            name
            for name, spec in self.decoders.items()
            if name in named or name not in parts or any(own.shots for own in [spec, *spec.sets.values()])
        }
        for _ in self.compositions:
            needed |= {
                part for name in needed for part in (self.decoders[name].frontend, self.remote_fallback(name)) if part
            }
        return self.with_decoders(
            {name: self.decoders[name].model_copy(update={"shots": 0}) for name in parts - needed}
        )

    def readers(self, set_name: str) -> list[str]:
        """The decoders that have outcomes on a set."""
        return [name for name in self.decoders if self.limit(name, set_name)]

    def hosts_of(self, decoder: str) -> list[str]:
        """Where it is timed whole. A composition may have no such host."""
        first, *others = (self.decoders[stage].hosts or self.hosts for stage in self.stages(decoder))
        return [host for host in first if all(host in hosts for hosts in others)]

    def reader_of(self, decoder: str) -> str:
        """The host that reads its accuracy."""
        return self.hosts_of(self.stages(decoder)[0])[0]

    def remote_fallback(self, decoder: str) -> str | None:
        """The first fallback in a composition that another host reads."""
        fallback = self.decoders[decoder].fallback
        if fallback is None or self.reader_of(fallback) != self.reader_of(decoder):
            return fallback
        return self.remote_fallback(fallback)

    def decides_jointly(self, decoder: str) -> bool:
        return any(self.decoders[part].joint for part in self.with_parts([decoder]))

    def on_gpu(self, decoder: str) -> bool:
        return any(self.decoders[stage].gpu for stage in self.stages(decoder))

    def sets_of(self, claim: Claim) -> list[str]:
        return claim.sets or list(self.sets)

    def alpha_of(self, claim: Claim) -> float:
        return self.families[claim.family].alpha if claim.family else claim.alpha or 0.025

    def strictest_level(self, claim: Claim) -> float:
        """The level that is enough for the claim, whatever the rest of its family shows."""
        return self.alpha_of(claim) / (sum(c.family == claim.family for c in self.claims) if claim.family else 1)

    def timed_in(self, decoder: str, mode: Mode) -> bool:
        """Whether it has windows of its own in a mode, on its hosts."""
        spec = self.decoders[decoder]
        timed = all(self.decoders[part].timed for part in self.with_parts([decoder])) and not spec.recorded
        return timed and (mode != "device" or spec.gpu)

    def clocked_on(self, decoder: str) -> list[str]:
        """The hosts that it has a time on. A composition that no host runs whole has its sum on its last stage's."""
        return self.hosts_of(decoder) or self.hosts_of(self.stages(decoder)[-1])

    def speed_conditions(self, claim: Claim, candidate: str, against: str) -> Iterator[tuple[Mode, str, str]]:
        """Each mode, host and basis on which a claim needs a pair's speed-up."""
        timing = self.timing or Timing()
        for mode in claim.modes or timing.modes:
            for host in self.clocked_on(candidate):
                shared = host in self.clocked_on(against) and claim.host in (None, host)
                if shared and self.timed_in(candidate, mode) and self.timed_in(against, mode):
                    yield from ((mode, host, basis) for basis in [RAW, *timing.bases] if claim.basis in (None, basis))
