"""Trains a small network on the processor: a fixed number of steps for each line of input."""
import sys

import torch  # type: ignore  # only the benchmark's own Python has it

STEPS = 50

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(256, 512), torch.nn.ReLU(), torch.nn.Linear(512, 512),
                            torch.nn.ReLU(), torch.nn.Linear(512, 10))
optimiser = torch.optim.Adam(model.parameters())
inputs, labels = torch.randn(128, 256), torch.randint(10, (128,))

for request in sys.stdin:
    for _ in range(STEPS):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(inputs), labels).backward()
        optimiser.step()
    print("done", flush=True)
