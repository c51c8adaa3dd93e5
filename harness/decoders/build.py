"""From an import name and options to a decoder."""

import importlib
import inspect
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import stim

from harness.codes.experiment import Experiment
from harness.decoders.from_sinter import FromSinter
from harness.decoders.interface import Recipe
from harness.decoders.presets import PRESETS
from harness.errors import HarnessError, suggest

_OURS = str(Path(__file__).parents[1])


@contextmanager
def blaming(name: str, doing: str) -> Iterator[None]:
    """Turn whatever a decoder raises into one line that names it and points into its code."""
    try:
        yield
    except HarnessError as error:
        raise HarnessError(f'Decoder "{name}", {doing}: {error}') from error
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if Path(f.filename).is_file()]
        theirs = [f for f in frames if not f.filename.startswith((_OURS, str(Path(inspect.__file__).parent)))]
        where = f" ({Path(theirs[-1].filename).name}, line {theirs[-1].lineno})" if theirs else ""
        raise HarnessError(f'Decoder "{name}", {doing}: {type(error).__name__}: {error}{where}') from error


def load(recipe: Recipe) -> Any:
    """Import the decoder's class or factory."""
    module, _, attribute = (PRESETS[recipe.use].target if recipe.use in PRESETS else recipe.use).partition(":")
    try:
        found = importlib.import_module(module)
    except ModuleNotFoundError as error:
        if recipe.use not in PRESETS:
            raise
        needed = " ".join(PRESETS[recipe.use].needs(recipe.options))
        raise HarnessError(f"{recipe.use} needs a library that is missing ({error}): pip install {needed}") from None
    for part in attribute.split("."):
        if not hasattr(found, part):
            public = [name for name in dir(found) if not name.startswith("_")]
            raise HarnessError(f'{module} has no "{part}". {suggest(part, public)}')
        found = getattr(found, part)
    return found


def build(recipe: Recipe, experiment: Experiment) -> Any:
    """The user's own object, or a thin wrapper around a `sinter.Decoder`."""
    factory = load(recipe)
    options = (PRESETS[recipe.use].options if recipe.use in PRESETS else {}) | recipe.options
    view = experiment.views.get(recipe.name, experiment)
    model = stim.DetectorErrorModel(view.model)
    if hasattr(factory, "compile_decoder_for_dem"):
        if options and not isinstance(factory, type):
            raise HarnessError(f"{recipe.use} is an object, not a class, so it cannot take options.")
        decoder = factory(**options) if isinstance(factory, type) else factory
        return FromSinter(decoder, model)
    if not callable(factory):
        raise HarnessError(f"{recipe.use} is a {type(factory).__name__}. Name a class or a function.")
    parameters = _parameters(factory)
    if parameters is not None:
        names = [p.name for p in parameters[1:] if p.name != "circuit"]
        if not any(p.kind is p.VAR_KEYWORD for p in parameters):
            for key in sorted(options.keys() - set(names)):
                raise HarnessError(f'it has no option "{key}". {suggest(key, names)}')
        if any(p.name == "circuit" for p in parameters):
            options["circuit"] = stim.Circuit(view.circuit) if view.circuit else None
    return factory(model, **options)


def _parameters(factory: Any) -> list[inspect.Parameter] | None:
    try:
        return list(inspect.signature(factory).parameters.values())
    except ValueError:  # compiled classes have no signature
        return None
