"""The networks' sizes, their algebra and their engines."""

import functools

import numpy as np
import pytest
import stim
import torch

from benchmarks.circuits import memory
from harness import api
from harness.codes.lattice import Lattice
from harness.codes.memory import Memory
from harness.decoders import presets
from harness.decoders.networks import engines, models, trunks
from harness.decoders.networks.card import Architecture, structure
from harness.errors import HarnessError
from harness.training.growth import grow
from tests import shared

torch.set_num_threads(1)
CPU = torch.device("cpu")


@functools.cache
def made(code, distance=None, rounds=None):
    if code == "small-bb":
        return stim.Circuit(api.generate("bb", p=0.004, rounds=2, torus=[3, 3], a="1 + x + y", b="1 + x^2 + y^2"))
    return stim.Circuit(api.generate(code, p=0.006, distance=distance, rounds=rounds))


def network(circuit, **sizes):
    return models.build(Architecture(**sizes), circuit.detector_error_model(), circuit)


def scrambled(circuit, **sizes):
    """No weight keeps its special start, so that every path counts."""
    torch.manual_seed(0)
    found = network(circuit, **sizes).requires_grad_(False)
    for weight in found.parameters():
        weight += 0.2 * torch.randn_like(weight)
    return found.eval()


def shots(circuit, count=64):
    return [
        torch.tensor(rows).float()
        for rows in circuit.compile_detector_sampler(seed=1).sample(count, separate_observables=True)
    ]


@pytest.mark.parametrize(
    ("circuit", "sizes", "count"),
    [
        (("nvidia-surface", 7), {}, 90_257),
        (("nvidia-surface", 9), {}, 90_467),
        (("nvidia-surface", 9), {"width": 128, "blocks": 3}, 389_395),
        (("nvidia-surface", 9), {"width": 128, "blocks": 3, "head": "centre"}, 388_235),
        (("bb72",), {"width": 128, "blocks": 3}, 483_357),
        (("gross",), {"width": 128, "blocks": 12}, 2_723_613),
        (("surface_code:rotated_memory_x", 7), {"network": "mlp", "width": 256}, 185_218),
    ],
)
def test_parameter_counts_are_the_papers(circuit, sizes, count):
    found = network(made(*circuit), **sizes)
    assert sum(weight.numel() for weight in found.parameters()) == count
    taps = [int(part.mask.sum()) for part in found.modules() if isinstance(part, trunks.TorusConv)][:2]
    assert taps == {"bb72": [96, 78], "gross": [131, 87]}.get(circuit[0], [])


@pytest.mark.parametrize(
    "source",
    [
        ("surface_code:rotated_memory_x", 5),
        ("surface_code:rotated_memory_z", 4, 2),
        ("nvidia-surface", 5),
        ("bb72", None, 2),
        "surface/surface_d7_p0.006.stim",
        "bb/bb72_p0.003.stim",
    ],
)
def test_each_lines_flip_is_the_parity_of_its_observables_and_detectors(source):
    circuit = (
        made(*source) if isinstance(source, tuple) else stim.Circuit.from_file(shared.path(f"paper/circuits/{source}"))
    )
    lines = Lattice.of(Memory.of(circuit)).lines
    measured = [
        t.value
        for step in circuit.flattened()
        if stim.gate_data(step.name).produces_measurements
        for t in step.targets_copy()
    ]
    last, count, extended = (
        {qubit: i - len(measured) for i, qubit in enumerate(measured)},
        circuit.num_observables,
        circuit.copy(),
    )
    for number, line in enumerate(lines):  # Stim then samples each line's true flip
        extended.append("OBSERVABLE_INCLUDE", [stim.target_rec(last[qubit]) for qubit in line], count + number)
    detectors, flips = shots(extended, 500)
    assert len(set(lines)) > 3
    assert 0.02 < flips.mean() < 0.6
    assert torch.equal(
        network(circuit, width=4, blocks=0).head.line_flips(detectors, flips[:, :count]), flips[:, count:]
    )


def test_translate_logits_shift_with_the_shot():
    circuit = made("bb72", None, 2)
    found, places, (detectors, _) = (
        scrambled(circuit, width=8),
        Lattice.of(Memory.of(circuit)).places,
        shots(circuit, 8),
    )
    at = {tuple(place): i for i, place in enumerate(places.tolist())}
    shifted = detectors[:, [at[kind, layer, (row - 2) % 6, (column - 1) % 6] for kind, layer, row, column in at]]
    before, after = (found.head(found.trunk(rows), rows)[1].reshape(8, 12, 6, 6) for rows in (detectors, shifted))
    assert not torch.allclose(after, before, atol=1e-4)
    assert torch.allclose(after, before.roll((2, 1), (2, 3)), atol=1e-5)


def test_the_fast_class_score_is_equation_6():
    circuit = made("bb72", None, 2)
    found, (detectors, _) = scrambled(circuit, width=8), shots(circuit, 3)
    head, classes = found.head, (torch.arange(4096)[:, None] >> torch.arange(12) & 1).float()
    scores, logits = head(found.trunk(detectors), detectors)
    for shot, own, z in zip(detectors, scores, logits, strict=True):
        flips = head.line_flips(shot.expand(4096, -1), classes)
        slow = (flips - 0.5) @ (head.votes.repeat_interleave(36) * z) + (classes - 0.5) @ head.class_bias
        assert torch.allclose(own, slow, atol=1e-3)
    predictions, margin = found(detectors)
    assert torch.equal(predictions.float(), classes[scores.argmax(1)])
    assert torch.allclose(margin, -scores.topk(2).values.diff()[:, 0])


def test_the_folded_vote_is_the_attention_that_the_paper_describes():
    circuit = made("nvidia-surface", 3)
    found, (detectors, truth) = scrambled(circuit, width=8), shots(circuit)
    head, features = found.head, found.trunk(detectors)
    queries, sites = head.shared + head.own, head.norm(features)
    keys, values, asked = (
        part.unflatten(-1, (4, 2)) for part in (head.key(sites), head.value(sites), head.query(queries))
    )
    bias = head.offset_bias.flatten(1)[:, head.offsets] + head.layer_bias.flatten(1)[:, None, head.layers]
    gates = torch.sigmoid(torch.einsum("bshk,jhk->bhjs", keys, asked) / 2**0.5 + bias)
    z = head.read(queries + head.out(torch.einsum("bhjs,bshk->bjhk", gates, values).flatten(2) / 64))[..., 0]
    signs = 1 - 2 * head.line_flips(detectors, 0 * truth)
    assert torch.allclose(found.scores(detectors)[:, 0], (signs * z) @ head.votes + head.vote_bias, atol=1e-5)


def test_the_gathered_stem_is_a_convolution_with_weights_for_each_type():
    circuit = made("surface_code:rotated_memory_x", 3)
    lattice, stem, (detectors, _) = Lattice.of(Memory.of(circuit)), scrambled(circuit, width=4).trunk[0], shots(circuit)
    grid, (kind, *place) = torch.zeros(64, 5, *lattice.shape), lattice.places.T
    grid[:, 0, *place] = detectors
    grid[:, 1:, *place] = trunks._CONSTANT * torch.tensor(
        np.array([kind == 0, kind == 1, place[0] == 0, place[0] == 3])
    )
    both = torch.nn.functional.conv3d(grid, stem.conv.weight, stem.conv.bias, padding="same").unflatten(1, (2, 4))
    kind, *place = trunks.site_places(lattice).T
    assert torch.allclose(stem(detectors), both.permute(0, 1, 3, 4, 5, 2)[:, kind, *place], atol=1e-5)


NETWORKS = {
    "codecoder": (("nvidia-surface", 3), {"width": 8}),
    "codecoder-bb": (("small-bb",), {"width": 8}),
    "pooled": (("small-bb",), {"width": 8, "blocks": 0, "head": "pooled"}),
    "cascade": (("nvidia-surface", 3), {"network": "cascade", "width": 8, "blocks": 1}),
    "mlp": (("small-bb",), {"network": "mlp", "width": 8}),
}


def require_agreement(name, engine, device):
    circuit = made(*NETWORKS[name][0])
    detectors, reference = shots(circuit, 300)[0], scrambled(circuit, **NETWORKS[name][1])
    expected, confidence = reference(detectors)
    run = engines.ENGINES[engine](reference.deployed(device), engines.Target(circuit.num_detectors, device, False))
    for count in (1, 300, 7):
        found = [part.cpu() for part in run(detectors[:count].byte().to(device))]
        assert torch.allclose(found[1], confidence[:count], atol=1e-3)
        assert (found[0] == expected[:count])[confidence[:count] > 1e-3].all()
    assert confidence.std() > 1e-2


@pytest.mark.parametrize("name", NETWORKS)
def test_onnx_runtime_agrees_with_torch(name):
    require_agreement(name, "onnxruntime", CPU)


def test_every_engine_names_its_libraries():
    assert engines.ENGINES.keys() == presets.ENGINES.keys()


def test_a_deeper_network_starts_as_the_one_that_it_grew_from():
    circuit = made("nvidia-surface", 3)
    old, new, (detectors, _) = scrambled(circuit, width=8), network(circuit, width=8, blocks=3), shots(circuit)
    grow(new, old.state_dict())
    assert torch.equal(new.scores(detectors), old.scores(detectors))
    with pytest.raises(HarnessError, match="at least as many blocks"):
        grow(old, new.state_dict())


def test_the_line_vote_grows_in_distance():
    old, new = (
        scrambled(made("nvidia-surface", 3), width=8),
        network(made("nvidia-surface", 5), width=8).requires_grad_(False),
    )
    grow(new, old.state_dict())
    assert torch.allclose(new.head.own[::2], old.head.own)
    assert torch.allclose(new.head.votes[::2], old.head.votes * 3 / 5)
    assert torch.equal(new.head.offset_bias[..., 4:-4], old.head.offset_bias)
    assert torch.equal(new.head.offset_bias[..., 0], old.head.offset_bias[..., 0])
    assert torch.equal(new.trunk[0].conv.weight, old.trunk[0].conv.weight)


def test_only_the_noise_may_differ_between_circuits_that_weights_fit():
    def of(code="surface_code:rotated_memory_x", **options):
        circuit = stim.Circuit(api.generate(code, **{"p": 0.001, "distance": 3} | options))
        return structure(circuit.detector_error_model(), circuit)

    assert of() == of(p=0.005) == of(noise="gates")
    assert len({of(), of("surface_code:rotated_memory_z"), of("nvidia-surface"), of(rounds=4)}) == 4


@pytest.mark.parametrize(
    "family", ["surface_code:unrotated_memory_x", "repetition_code:memory", "color_code:memory_xyz"]
)
def test_other_codes_are_refused(family):
    with pytest.raises(HarnessError, match="needs a rotated surface-code or bivariate-bicycle memory"):
        network(memory(3, 0.001, family))
