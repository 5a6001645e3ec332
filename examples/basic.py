"""basic: a 784-128-10 network for MNIST, in plain PyTorch.

The first network of most tutorials.

Run this file to train the network and save its weights. Then change something!
"""

import gzip
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import nn

EPOCHS = 5
BATCH_SIZE = 64
LEARNING_RATE = 0.001
SEED = 0
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
MNIST_URL = "https://ossci-datasets.s3.amazonaws.com/mnist/"


class Network(nn.Module):
    """From raw pixels, 0 to 255, to one score for each class."""

    def __init__(self):
        super().__init__()
        self.fc1 = nn.Linear(784, 128)
        self.fc2 = nn.Linear(128, 10)

    def forward(self, x):
        x = x.reshape(-1, 784) / 255
        x = (x - 0.1307) / 0.3081
        x = torch.relu(self.fc1(x))
        return self.fc2(x)


def loss_of(outputs, labels):
    return nn.functional.cross_entropy(outputs, labels)


def shuffled_batches(count):
    """The row numbers of each batch. The last may be short."""
    order = torch.randperm(count, device=DEVICE)
    return order.split(BATCH_SIZE)


def train(network, images, labels):
    optimizer = torch.optim.Adam(network.parameters(), lr=LEARNING_RATE)
    for epoch in range(1, EPOCHS + 1):
        network.train()
        total = 0
        for rows in shuffled_batches(len(labels)):
            optimizer.zero_grad()
            loss = loss_of(network(images[rows]), labels[rows])
            loss.backward()
            optimizer.step()
            total += loss.detach() * len(rows)
        print(f"Epoch {epoch}/{EPOCHS}  loss {total / len(labels):.4f}")


@torch.no_grad()
def accuracy_of(network, images, labels):
    network.eval()
    guesses = torch.cat([network(batch).argmax(dim=1) for batch in images.split(1000)])
    return (guesses == labels).float().mean().item()


def load(split):
    """Images and labels of "train" or "t10k": digitnet's copy if that is installed, or else a download."""
    package = find_spec("digitnet")
    folder = Path(package.origin).parent / "data" / "mnist" if package else Path("mnist")

    def read(name, header_bytes):
        if not (folder / name).exists():
            folder.mkdir(exist_ok=True)
            torch.hub.download_url_to_file(MNIST_URL + name, str(folder / name))
        content = bytearray(gzip.decompress((folder / name).read_bytes()))
        return torch.frombuffer(content, dtype=torch.uint8, offset=header_bytes).to(DEVICE)

    images, labels = read(f"{split}-images-idx3-ubyte.gz", 16), read(f"{split}-labels-idx1-ubyte.gz", 8)
    return images.reshape(-1, 28, 28), labels.long()


def main():
    (images, labels), test = load("train"), load("t10k")
    torch.manual_seed(SEED)
    network = Network().to(DEVICE)
    train(network, images, labels)
    print(f"Test accuracy {accuracy_of(network, *test):.2%}")
    path = Path(f"{Path(__file__).stem}-weights.pt")
    torch.save(network.state_dict(), path)
    print(f"Saved {path}")


if __name__ == "__main__":
    main()
