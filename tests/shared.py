"""Reference data that lies beside the checkout. Tests that need it skip without it."""

import json
from pathlib import Path

import pytest

DATA = Path(__file__).parents[2] / "shared" / "data"


def path(name):
    if not (DATA / name).exists():
        pytest.skip(f"needs the reference data ../shared/data/{name}")
    return DATA / name


def load(name):
    return json.loads(path(name).read_text())
