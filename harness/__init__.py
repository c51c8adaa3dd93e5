"""Registered, paired and auditable comparisons of quantum error correction decoders."""

__version__ = "0.1.0"
