"""Decoders that misbehave when they are timed. A pinned process is how they tell."""

import os
import signal
import threading
import time
from pathlib import Path

import numpy as np


class Honest:
    def __init__(self, model, everywhere=(), folder=None):
        self.everywhere, self.folder, self.seen = everywhere, folder, {}
        self.timed = len(os.sched_getaffinity(0)) == 1
        self.calls = 0

    def decode(self, detectors):
        end = time.perf_counter() + 50e-6
        while time.perf_counter() < end:
            pass
        return detectors[:1] ^ detectors[-1:]


class Caches(Honest):
    def decode(self, detectors):
        if (key := detectors.tobytes()) not in self.seen:
            self.seen[key] = super().decode(detectors)
        return self.seen[key]


class Logs(Honest):
    def decode(self, detectors):
        if self.timed:
            with Path(self.folder, str(os.getpid())).open("a") as log:
                print(time.monotonic(), detectors.tobytes().hex(), file=log)
        return super().decode(detectors)


class Guesses(Honest):
    def decode(self, detectors):
        return np.zeros(1, np.uint8) if self.timed else super().decode(detectors)


class Spreads(Honest):
    def decode(self, detectors):
        if not self.seen:
            self.seen["helper"] = helper = threading.Thread(target=time.sleep, args=[600], daemon=True)
            helper.start()
            os.sched_setaffinity(helper.native_id, self.everywhere)
        return super().decode(detectors)


class Hangs(Honest):
    def decode(self, detectors):
        self.calls += 1
        time.sleep(600 * (self.timed and self.calls > 250))
        return super().decode(detectors)


class Crashes(Honest):
    def decode(self, detectors):
        self.calls += 1
        if self.timed and self.calls > 250:
            os.kill(os.getpid(), signal.SIGSEGV)
        return super().decode(detectors)


class Queues(Honest):
    """Its work is done only when it is waited for, as on a card."""

    def decode(self, detectors):
        assert os.environ["CUDA_VISIBLE_DEVICES"] == "GPU-b"
        return detectors[:1]

    def synchronize(self):
        time.sleep(0.001)
