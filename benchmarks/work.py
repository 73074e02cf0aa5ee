"""What is timed: a forward pass in evaluation, or a whole training step."""

import torch
from torch.nn import functional as F


def forward(module, run):
    """Returns work that calls ``run``, which uses ``module``, in evaluation."""

    def work():
        with torch.no_grad():
            run()

    module.eval()
    return work


def step(module, run, optimizer=torch.optim.SGD):
    """Returns work that trains ``module`` on the (..., classes) logits that ``run`` gives."""
    optimizer = optimizer(module.parameters(), lr=1e-6)

    def work():
        logits = run().flatten(0, -2)
        F.cross_entropy(
            logits, torch.arange(len(logits)).to(logits.device) % logits.size(1)
        ).backward()
        optimizer.step()
        optimizer.zero_grad()

    module.train()
    return work
