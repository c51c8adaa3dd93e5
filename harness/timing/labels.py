"""The names of timed windows that are not simply a decoder's. No name in a plan has their marks."""


def on_engine(decoder: str, engine: str) -> str:
    return f"{decoder}@{engine}"


def engine_of(label: str) -> str | None:
    return label.partition("@")[2] or None


def handoff(composition: str) -> str:
    return f"{composition}/handoff"


def stage(composition: str, position: int) -> str:
    """The decoder at this position, counted from 0, on the shots that reach it."""
    return f"{composition}/stage{position + 1}"
