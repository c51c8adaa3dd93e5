"""The commands, each a short list of steps. `harness.api` gathers them for Python callers."""
