"""Two networks of your own beside `basic`: the same data, seeds and training, and one table.

python examples/own_network.py
digitnet train basic --network examples/own_network.py:SmallCNN
"""

import torch.nn.functional as F
from torch import Tensor, nn

import digitnet


class Residual(nn.Module):
    """Takes flat rows, and ends in raw outputs."""

    def __init__(self, width: int = 128, depth: int = 2) -> None:
        super().__init__()
        self.first = nn.Linear(784, width)
        self.blocks = nn.ModuleList(nn.Linear(width, width) for _ in range(depth))
        self.last = nn.Linear(width, 10)

    def forward(self, x: Tensor) -> Tensor:
        x = F.relu(self.first(x))
        for block in self.blocks:
            x = x + F.relu(block(x))
        return self.last(x)


class SmallCNN(nn.Module):
    """Takes (n, 1, 28, 28), and ends in log-softmax."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(1, 16, 5, stride=2)
        self.conv2 = nn.Conv2d(16, 32, 5, stride=2)
        self.fc = nn.Linear(32 * 4 * 4, 10)

    def forward(self, x: Tensor) -> Tensor:
        x = F.relu(self.conv2(F.relu(self.conv1(x))))
        return F.log_softmax(self.fc(x.flatten(1)), dim=1)


if __name__ == "__main__":
    models = [digitnet.train("basic", network=network, epochs=2) for network in (None, Residual, SmallCNN)]
    print(digitnet.compare(models))
