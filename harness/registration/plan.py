"""The plan: everything about a comparison that is fixed before its shots exist."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from harness.decoders.interface import Recipe
from harness.records.timing import Mode
from harness.registration.plan_timing import RAW, Timing
from harness.registration.settings import Count, Level, Names, Positive, Settings
from harness.shots.stream import CHUNK, SamplerName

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


class ShotSet(Settings):
    circuit: str | None = None
    """A Stim circuit, relative to the plan."""
    dem: str | None = None
    """A detector error model, in place of a circuit."""
    shots: Count
    """How many shots to draw; the cap, in a sequential design."""
    chunk: Count = CHUNK
    """Shots per seed."""
    sampler: SamplerName | None = None
    """By default portable, or stim where the error model is only approximate."""
    tag: str | None = Field(None, min_length=1)
    """What tells this set's seeds from others. By default, made from its name."""
    rounds: Count | None = None
    """Syndrome rounds in a shot, for times per round and the backlog."""
    sequential: bool = False
    """Stop at the first chunk at which an anytime-valid test has decided every comparison."""
    allow_gauge_detectors: bool = False
    """Accept detectors that are random alone."""


class Artifact(Settings):
    path: str
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None = None


class OnSet(Settings):
    options: dict[str, JsonValue] = {}
    """Keyword arguments for the decoder."""
    shots: Count | None = None
    """Read only this many of a set's shots, from the first."""
    timing_shots: dict[Mode, Annotated[Count, Field(le=10**7)]] = {}
    """Timing shots in a window, by mode."""


class DecoderSpec(OnSet):
    use: str
    """A preset, the name of a TOML file in baselines/, or module:attribute."""
    pure: bool | None = None
    """Whether each answer depends on that shot's syndrome alone. By default, what the decoder declares."""
    batch: Count | None = None
    """The most shots that it may be given in one call."""
    gpu: bool = False
    """Whether it runs on an NVIDIA card, which is then watched while it is timed."""
    timed: bool = True
    """Whether the plan's timing includes it."""
    hosts: Names | None = None
    """Where it is timed. The first also reads its accuracy. By default, every host."""
    sources: list[str] = []
    """Globs, from the study's root, of files that it needs besides the Python modules that it imports."""
    build: list[str] = []
    """A command and its arguments, run in the study's root before the decoder is imported."""
    artifacts: list[Artifact] = []
    """Files too large for git, such as weights. Only their hashes are frozen."""
    sets: dict[str, OnSet] = {}
    """Overrides for single sets."""

    def on(self, set_name: str) -> OnSet:
        own = self.sets.get(set_name, OnSet())
        return OnSet(
            options=self.options | own.options,
            shots=own.shots or self.shots,
            timing_shots=self.timing_shots | own.timing_shots,
        )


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
    families: dict[str, Family] = {}
    claims: list[Claim] = []

    @property
    def timing_only(self) -> bool:
        """Whether there are claims, and none is about accuracy, so that no test shots are read."""
        return bool(self.claims) and not any(claim.accuracy for claim in self.claims)

    def recipe(self, decoder: str, set_name: str) -> Recipe:
        spec = self.decoders[decoder]
        return Recipe(decoder, spec.use, spec.on(set_name).options, spec.pure, spec.batch)

    def limit(self, decoder: str, set_name: str) -> int:
        """How many of a set's shots a decoder reads."""
        shots = self.sets[set_name].shots
        return min(shots, self.decoders[decoder].on(set_name).shots or shots)

    def hosts_of(self, decoder: str) -> list[str]:
        return self.decoders[decoder].hosts or self.hosts

    def sets_of(self, claim: Claim) -> list[str]:
        return claim.sets or list(self.sets)

    def alpha_of(self, claim: Claim) -> float:
        return self.families[claim.family].alpha if claim.family else claim.alpha or 0.025

    def strictest_level(self, claim: Claim) -> float:
        """The level that is enough for the claim, whatever the rest of its family shows."""
        return self.alpha_of(claim) / (sum(c.family == claim.family for c in self.claims) if claim.family else 1)

    def timed_in(self, decoder: str, mode: Mode) -> bool:
        return self.decoders[decoder].timed and (mode != "device" or self.decoders[decoder].gpu)

    def speed_conditions(self, claim: Claim, candidate: str, against: str) -> Iterator[tuple[Mode, str, str]]:
        """Each mode, host and basis on which a claim needs a pair's speed-up."""
        timing = self.timing or Timing()
        for mode in claim.modes or timing.modes:
            for host in self.hosts_of(candidate):
                shared = host in self.hosts_of(against) and claim.host in (None, host)
                if shared and self.timed_in(candidate, mode) and self.timed_in(against, mode):
                    yield from ((mode, host, basis) for basis in [RAW, *timing.bases] if claim.basis in (None, basis))
