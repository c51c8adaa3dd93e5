"""Starting a network from a shallower one, or from one for a smaller distance."""

from torch import Tensor
from torch.nn import functional

from harness.decoders.networks.models import Network
from harness.errors import HarnessError


def grow(network: Network, old: dict[str, Tensor]) -> None:
    """Blocks that `old` lacks stay as they start, which is as the identity."""
    state = network.state_dict()
    if lost := old.keys() - state.keys():
        raise HarnessError(f"--grow-from: this network has no place for {min(lost)}. It needs at least as many blocks.")
    for name, tensor in old.items():
        shape = state[name].shape
        if tensor.shape != shape:
            if (
                "head.offset_bias" not in old
                or name.removeprefix("head.") not in _RESIZED
                or tensor.dim() != len(shape)
            ):
                raise HarnessError(f"--grow-from: {name} has another shape here. Only the line vote grows in distance.")
            tensor = _RESIZED[name.removeprefix("head.")](tensor, shape[0 if name == "head.own" else -1])
        state[name] = tensor
    network.load_state_dict(state)


def _stretched(tensor: Tensor, size: int) -> Tensor:
    rows = functional.interpolate(tensor.reshape(1, -1, tensor.shape[-1]), size, mode="linear", align_corners=True)
    stretched: Tensor = rows.reshape(*tensor.shape[:-1], size)
    return stretched


def _extended(tensor: Tensor, size: int) -> Tensor:
    more = size - tensor.shape[-1]
    return functional.pad(tensor, (more // 2, more - more // 2), mode="replicate")


_RESIZED = {
    "own": lambda tensor, size: _stretched(tensor.T, size).T,
    "votes": lambda tensor, size: _stretched(tensor, size) * len(tensor) / size,
    "layer_bias": _stretched,
    "offset_bias": _extended,
}
