"""Each command and its Python function, on small and large inputs, beside sinter: `nox -s bench`."""

import functools
import subprocess
import sys
from pathlib import Path

import pytest
import sinter
import stim

from harness import api

MATCHERS = ["pymatching", "pymatching-correlated"]
SURFACE = "surface_code:rotated_memory_x"


def patches(count):
    """Many small memories side by side, as one model."""
    one = stim.Circuit(api.generate(SURFACE, distance=3, p=0.002)).detector_error_model(decompose_errors=True)
    text = str(one.flattened())
    return "\n".join(f"{text.replace('L0', f'L{k}')}\nshift_detectors {one.num_detectors}" for k in range(count))


INPUTS = {
    "d3, 10,000 shots": (lambda: api.generate(SURFACE, distance=3, p=0.001), 10_000, MATCHERS),
    "d11, 10,000 shots": (lambda: api.generate(SURFACE, distance=11, p=0.001), 10_000, MATCHERS),
    "d5": (lambda: api.generate(SURFACE, distance=5, p=0.001), 5_000_000, MATCHERS),
    "1,000 rounds": (lambda: api.generate(SURFACE, distance=3, rounds=1000, p=0.0005), 100_000, MATCHERS),
    "repetition code": (lambda: api.generate("repetition_code:memory", distance=25, p=0.003), 1_000_000, MATCHERS),
    "colour code": (lambda: api.generate("color_code:memory_xyz", distance=3, p=0.001), 500_000, ["bp-osd-full"]),
    "BB72": (lambda: api.generate("bb72", p=0.001), 20_000, ["bp-osd"]),
    "60 observables": (lambda: patches(60), 200_000, MATCHERS),
    "ten decoders": (lambda: api.generate(SURFACE, distance=5, p=0.002), 500_000, MATCHERS * 5),
}

PLAN = """
[beacon]
round = 1000
file = "round.json"
[sets.s]
generate = {{ code = "surface_code:rotated_memory_x", distance = {}, p = 0.003 }}
shots = {}
[decoders.plain]
use = "pymatching"
[decoders.gap]
use = "pymatching-gap"
timed = false
[decoders.correlated]
use = "pymatching-correlated"
[decoders.switching]
frontend = "gap"
fallback = "correlated"
calibration = {{ shots = 50_000 }}
[timing]
[[claims]]
name = "c"
candidate = "correlated"
against = "plain"
accuracy = "better"
"""
STUDIES = {"small": PLAN.format(3, 10_000), "large": PLAN.format([5, 7], 1_000_000)}
STAGES = ["calibrate", "check", "register", "accuracy", "timing", "report", "gate", "audit"]


def command(program, *arguments, cwd=None):
    done = subprocess.run([Path(sys.executable).with_name(program), *map(str, arguments)], cwd=cwd, capture_output=True)
    assert done.returncode in (0, 3), done.stderr


def once(benchmark, group, call):
    benchmark.group = group
    benchmark.pedantic(call, rounds=3 if "10,000" in group else 1)


@pytest.mark.parametrize("tool", ["sinter.collect", "api.compare", "command"])
@pytest.mark.parametrize("name", INPUTS)
def test_compare(benchmark, tmp_path, name, tool):
    make, shots, decoders = INPUTS[name]
    path = tmp_path / ("c.dem" if "observables" in name else "c.stim")
    path.write_text(make())
    if tool == "api.compare":
        call = functools.partial(api.compare, path, decoders, shots=shots)
    elif tool == "command":
        call = functools.partial(
            command, "qec-harness", "compare", path, "--shots", shots, *(f"--decoder={d}" for d in decoders)
        )
    else:
        call = functools.partial(collect, path, decoders, shots)
    once(benchmark, f"compare: {name}", call)


def collect(path, decoders, shots):
    """sinter samples circuits, so a model becomes one. It gets our BP-OSD, having none of its own."""
    circuit = (
        stim.Circuit.from_file(path) if path.suffix == ".stim" else as_circuit(stim.DetectorErrorModel.from_file(path))
    )
    model = None if path.suffix == ".stim" else stim.DetectorErrorModel.from_file(path)
    tasks = [
        sinter.Task(circuit=circuit, detector_error_model=model, decoder=d, json_metadata=i)
        for i, d in enumerate(decoders)
    ]
    custom = {name: api.as_sinter(name) for name in decoders if name not in MATCHERS}
    stats = sinter.collect(num_workers=2, tasks=tasks, max_shots=shots, custom_decoders=custom)
    assert sum(one.shots for one in stats) >= shots * len(decoders)


def as_circuit(model):
    count, lines = model.num_detectors, []
    for error in (line for line in model.flattened() if line.type == "error"):
        qubits = [t.val + count * t.is_logical_observable_id() for t in error.targets_copy() if not t.is_separator()]
        lines.append(f"E({error.args_copy()[0]}) " + " ".join(f"X{qubit}" for qubit in qubits))
    lines += [f"M {qubit}\nDETECTOR rec[-1]" for qubit in range(count)]
    return stim.Circuit(
        "\n".join(lines + [f"M {count + k}\nOBSERVABLE_INCLUDE({k}) rec[-1]" for k in range(model.num_observables)])
    )


@pytest.mark.parametrize("tool", ["stim", "api.sample", "command"])
@pytest.mark.parametrize("shots", [10_000, 5_000_000])
def test_sample(benchmark, tmp_path, shots, tool):
    path, out = tmp_path / "c.stim", tmp_path / "d.b8"
    api.generate(SURFACE, distance=7, p=0.001, out=path)
    calls = {
        "stim": lambda: command("stim", "detect", "--in", path, "--shots", shots, "--out", out, "--out_format", "b8"),
        "api.sample": lambda: api.sample(path, shots=shots, seed=1, out=out),
        "command": lambda: command("qec-harness", "sample", path, "--shots", shots, "--seed", 1, "--out", out),
    }
    once(benchmark, f"sample: {shots:,} shots", calls[tool])


@pytest.mark.parametrize("code", ["bb72", "gross"])
@pytest.mark.parametrize("tool", ["api.generate", "command"])
def test_generate(benchmark, code, tool):
    by_command = functools.partial(command, "qec-harness", "generate", code, "--p", 0.001)
    once(benchmark, f"generate: {code}", by_command if tool == "command" else lambda: api.generate(code, p=0.001))


@pytest.mark.parametrize(
    "words", [["--help"], ["doctor"], ["init", "s"], ["conform", "pymatching"], ["demo", "d"]], ids=" ".join
)
def test_other_commands(benchmark, tmp_path, words):
    once(benchmark, "other commands", lambda: command("qec-harness", *words, cwd=tmp_path))


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """Each stage works on what the one before it left, so they run in order."""

    @functools.cache
    def of(size, tool):
        root = api.init(tmp_path_factory.mktemp("study")).root
        (root / "registrations/example/plan.toml").write_text(STUDIES[size])
        return root

    return of


@pytest.mark.parametrize("stage", [*STAGES, "rank", "disagreements"])
@pytest.mark.parametrize("tool", ["api", "command"])
@pytest.mark.parametrize("size", STUDIES)
def test_stage(benchmark, studies, size, tool, stage):
    root = studies(size, tool)
    names = ["example", *["plain", "correlated"] * (stage == "disagreements")]
    options = {"rank": {"time": 1}, "disagreements": {"set": "s" if size == "small" else "s-d7"}}.get(stage, {})
    if tool == "api":
        call = functools.partial(getattr(api, stage), *names, root=root, **options)
    else:
        call = functools.partial(
            command, "qec-harness", stage, *names, *(f"--{k}={v}" for k, v in options.items()), cwd=root
        )
    once(benchmark, f"a {size} study", call)
