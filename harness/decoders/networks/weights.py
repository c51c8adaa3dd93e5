"""Weights on disk: a safetensors file whose metadata holds its card."""

from pathlib import Path

import safetensors
import safetensors.torch
import stim
from pydantic import ValidationError
from torch import Tensor

from harness import files
from harness.decoders.networks import models
from harness.decoders.networks.card import Card, structure
from harness.errors import HarnessError


def write(path: Path, card: Card, state: dict[str, Tensor]) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in state.items()}
    files.write(path, safetensors.torch.save(tensors, {"card": card.model_dump_json()}))


def read(path: Path) -> tuple[Card, dict[str, Tensor]]:
    try:
        state = safetensors.torch.load(files.read_bytes(path))
        with safetensors.safe_open(path, "pt") as file:
            return Card.model_validate_json((file.metadata() or {}).get("card", "")), state
    except safetensors.SafetensorError as error:
        raise HarnessError(f"{path}: this is not a safetensors file ({error}).") from None
    except ValidationError:
        raise HarnessError(f"{path}: it has no card that this version of qec-harness train writes.") from None


def load(path: Path, model: stim.DetectorErrorModel, circuit: stim.Circuit | None) -> models.Network:
    card, state = read(path)
    if card.fits not in (structure(model, circuit), circuit and structure(model, None)):
        raise HarnessError(
            f"{path} was trained on {card.stages[-1].circuit}, whose gates, detectors or observables are not this "
            "circuit's. Only the noise may differ. Train on this one, perhaps with --grow-from."
        )
    network = models.build(card.architecture, model, circuit)
    network.load_state_dict(state)
    return network
