"""A linear decoder on a card, with the device hooks."""

import torch


class Linear:
    def __init__(self, model):
        self.weights = torch.ones(model.num_detectors, model.num_observables, device="cuda")

    def upload(self, detectors):
        return torch.from_numpy(detectors).cuda()

    def run(self, batch):
        return (batch.float() @ self.weights) % 2

    def synchronize(self):
        torch.cuda.synchronize()

    def decode_batch(self, detectors):
        return self.run(self.upload(detectors)).cpu().numpy()
