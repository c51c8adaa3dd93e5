"""A decoder that does nothing, to show what the timing loop itself adds."""

import numpy as np


class Idle:
    def __init__(self, model):
        self.answer = np.zeros(model.num_observables, np.uint8)

    def decode(self, detectors):
        return self.answer
