"""The `[decoders.NAME]` tables of a plan."""

from typing import Annotated

from pydantic import BeforeValidator, Field, JsonValue

from harness.decoders.presets import MATCHERS, PRESETS
from harness.records.timing import Mode
from harness.registration.settings import Count, Names, Positive, Settings, Share, whole


class Artifact(Settings):
    path: str
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None = None


class Calibration(Settings):
    shots: Count = Field(200_000, le=10**8)
    """How many calibration shots to draw."""
    fractions: list[Share] = Field(
        [0, 0.0025, 0.005, 0.01, 0.02, 0.03, 0.05, 0.08, 0.12, 0.16], min_length=1, max_length=100
    )
    """The routed fractions to choose from."""
    target: Positive = 1.0
    """The planning count M, as a share of the fallback's failures."""
    faster: Positive | None = None
    """The speed limit, as the least predicted speed-up over the fallback alone."""


class OnSet(Settings):
    options: dict[str, JsonValue] = {}
    """Keyword arguments for the decoder."""
    shots: Annotated[int, Field(ge=0, le=10**12), BeforeValidator(whole)] | None = None
    """Read only this many of a set's shots, from the first. A fallback still gets every routed shot."""
    timing_shots: dict[Mode, Annotated[Count, Field(le=10**7)]] = {}
    """Timing shots in a window, by mode."""
    model: str | None = None
    """A circuit or error model to build it from, relative to the plan. By default, the set's."""
    decompose: bool | None = None
    """Whether its model's faults are split into edges. By default, where that is needed and possible."""
    predictions: str | None = None
    """Answers to the set's recorded shots that were made elsewhere, relative to the plan."""
    threshold: float | None = None
    """For a composition: shots with a lower confidence are routed. By default, what calibrate chose."""
    weight: Positive | None = None
    """For a joint decision: that of the fallback's scores. By default, what calibrate chose."""


class DecoderSpec(OnSet):
    use: str = ""
    """A preset, the name of a TOML file in baselines/, or module:attribute."""
    frontend: str | None = None
    """Makes it a composition: the decoder that meets every shot, and gives a confidence."""
    fallback: str | None = None
    """The decoder, or further composition, that gets the routed shots."""
    joint: bool = False
    """Whether both decide together the routed shots on which they differ."""
    calibration: Calibration | None = None
    pure: bool | None = None
    """Whether each answer depends on that shot's syndrome alone. By default, what the decoder declares."""
    batch: Count | None = None
    """The most shots that it may be given in one call."""
    gpu: bool = False
    """Whether it runs on an NVIDIA card, which is then watched while it is timed."""
    timed: bool = True
    """Whether the plan's timing includes it."""
    engines: list[str] = []
    """Further values of its option `engine` to time. Speed-ups take its fastest."""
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
        values = {key: getattr(self, key) if value is None else value for key, value in own}
        tables = {"options": self.options | own.options, "timing_shots": self.timing_shots | own.timing_shots}
        return own.model_copy(update=values | tables)

    def with_on(self, set_name: str, **values: object) -> "DecoderSpec":
        return self.model_copy(
            update={"sets": self.sets | {set_name: self.sets.get(set_name, OnSet()).model_copy(update=values)}}
        )

    @property
    def own(self) -> bool:
        """Whether it runs code of the study's choosing."""
        return bool(self.use) and self.use not in PRESETS

    @property
    def recorded(self) -> bool:
        return any(one.predictions for one in [self, *self.sets.values()])

    def files(self, sets: list[str]) -> list[str]:
        """What a preset reads on these sets, such as its weights."""
        option = PRESETS[self.use].file if self.use in PRESETS else None
        return list(dict.fromkeys(str(self.on(name).options.get(option, "")) for name in sets)) if option else []

    def matching(self, set_name: str) -> str | None:
        """Which of the two matching presets it comes to, if either."""
        if self.use not in MATCHERS:
            return None
        return (
            "pymatching-correlated"
            if self.on(set_name).options.get("correlated", self.use != "pymatching")
            else "pymatching"
        )

    def needs_card(self, sets: list[str]) -> bool:
        """As far as a preset's options tell."""
        on_card = any(self.on(name).options.get("device") == "cuda" for name in sets)
        return self.use in PRESETS and (PRESETS[self.use].gpu or on_card)
