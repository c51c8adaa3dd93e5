"""Training and decoding speed of a one-block CoDecoder of width 64, at d = 5 and p = 0.6%, on one core."""

import tempfile
import time
from pathlib import Path

import torch

from harness import api
from harness.codes import experiment
from harness.decoders.composition import assemble
from harness.decoders.interface import Recipe
from harness.shots.stream import seeded


def main() -> None:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        circuit, weights = Path(folder) / "d5.stim", Path(folder) / "w.safetensors"
        api.generate("surface_code:rotated_memory_x", distance=5, p=0.006, out=circuit)
        [stage] = api.train(circuit, weights, shots=200_000, batch=512, rate=0.004, device="cpu").stages
        print(f"training: {stage.shots / stage.seconds:,.0f} shots a second")
        loaded = experiment.load(circuit)
        shots, _ = seeded(loaded, None, 1, 20_000, "").draw_all()
        for engine, precision in [("eager", "fp32"), ("eager", "bf16"), ("compiled", "fp32"), ("onnxruntime", "fp32")]:
            decoder = assemble(
                Recipe("", "network", {"weights": str(weights), "engine": engine, "precision": precision}), loaded
            )
            us = []
            for method, count in ((decoder.batched, 20_000), (decoder.single, 2000)):
                decoder.decode(shots[:200], method)
                started = time.perf_counter()
                decoder.decode(shots[:count], method)
                us.append((time.perf_counter() - started) / count * 1e6)
            print(f"{engine}, {precision}: {us[0]:.0f} us a shot in batches, {us[1]:.0f} us singly", flush=True)


if __name__ == "__main__":
    main()
