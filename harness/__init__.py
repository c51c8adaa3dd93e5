"""Registered, paired and auditable comparisons of quantum error correction decoders."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.decoders.interface import Answers as Answers

__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    """`Answers` needs NumPy, which `--help` should not wait for."""
    if name == "Answers":
        import importlib

        return importlib.import_module("harness.decoders.interface").Answers
    raise AttributeError(f"module 'harness' has no attribute {name!r}; the commands are in harness.api")
