"""batchnorm: a 784-300-100-10 network for MNIST, in plain PyTorch.

The same layers with BatchNorm and ReLU.

Run this file to train the network and save its weights. Then change something!
"""

import gzip
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

EPOCHS = 20
BATCH_SIZE = 64
LEARNING_RATE = 0.01
SHAPE = (28, 28)
SCALE = 255
MEAN = 0.5
STD = 0.5
SEED = 0
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
MNIST_URL = "https://ossci-datasets.s3.amazonaws.com/mnist/"


class Network(nn.Module):
    """From raw samples to one score for each class."""

    def __init__(self) -> None:
        super().__init__()
        self.fc1 = nn.Linear(784, 300)
        self.bn1 = nn.BatchNorm1d(300)
        self.fc2 = nn.Linear(300, 100)
        self.bn2 = nn.BatchNorm1d(100)
        self.fc3 = nn.Linear(100, 10)

    def forward(self, x: Tensor) -> Tensor:
        x = (x.flatten(1).float() / SCALE - MEAN) / STD
        x = nn.functional.relu(self.bn1(self.fc1(x)))
        x = nn.functional.relu(self.bn2(self.fc2(x)))
        x = self.fc3(x)
        return x


def losses_of(outputs: Tensor, labels: Tensor) -> Tensor:
    """One loss for each sample."""
    return nn.functional.cross_entropy(outputs, labels, reduction="none")


def shuffled_batches(count: int) -> list[Tensor]:
    """The numbers of the samples in each batch."""
    order = torch.randperm(count, device=DEVICE)
    # BatchNorm needs two samples, so a last one alone joins the batch before it.
    return list(torch.tensor_split(order, list(range(BATCH_SIZE, count - 1, BATCH_SIZE))))


def train(network: Network, images: Tensor, labels: Tensor) -> None:
    optimizer = torch.optim.SGD(network.parameters(), lr=LEARNING_RATE)
    for epoch in range(1, EPOCHS + 1):
        network.train()
        batches, total = shuffled_batches(len(labels)), torch.zeros((), device=DEVICE)
        for batch in batches:
            losses = losses_of(network(images[batch]), labels[batch])
            total += losses.detach().sum()
            losses.mean().backward()
            optimizer.step()
            optimizer.zero_grad()
        print(f"Epoch {epoch}/{EPOCHS}  loss {total / len(labels):.4f}")


@torch.no_grad()
def accuracy_of(network: Network, images: Tensor, labels: Tensor) -> float:
    network.eval()  # dropout and BatchNorm, if there are any, behave differently in training
    guesses = torch.cat([network(batch).argmax(dim=1) for batch in torch.split(images, 1000)])
    return (guesses == labels).float().mean().item()


@torch.no_grad()
def save(network: Network, path: Path) -> None:
    """An ordinary state_dict. With it go some made-up inputs and their outputs, for `digitnet import`."""
    state = network.cpu().eval().state_dict()
    pixels = torch.randint(256, (8, *SHAPE), dtype=torch.uint8).tril()
    check = {"pixels": pixels, "outputs": network(pixels), "scale": SCALE, "mean": MEAN, "std": STD}
    vars(state)["_metadata"][""]["digitnet_check"] = check
    torch.save(state, path)
    print(f"Saved {path}")


def load_mnist(split: str, device: str) -> tuple[Tensor, Tensor]:
    """Images and labels of "train" or "t10k": digitnet's copy if that is installed, or else a download."""
    package = find_spec("digitnet")
    folder = Path(package.origin).parent / "data" / "mnist" if package and package.origin else Path("mnist")

    def read(name: str, header_bytes: int) -> Tensor:
        if not (folder / name).exists():
            folder.mkdir(exist_ok=True)
            torch.hub.download_url_to_file(MNIST_URL + name, str(folder / name))
        content = bytearray(gzip.decompress((folder / name).read_bytes()))
        return torch.frombuffer(content, dtype=torch.uint8, offset=header_bytes).to(device)

    images, labels = read(f"{split}-images-idx3-ubyte.gz", 16), read(f"{split}-labels-idx1-ubyte.gz", 8)
    return images.reshape(-1, 28, 28), labels.long()


def main() -> None:
    (images, labels), test = load_mnist("train", DEVICE), load_mnist("t10k", DEVICE)
    torch.manual_seed(SEED)
    network = Network().to(DEVICE)
    train(network, images, labels)
    print(f"Test accuracy {accuracy_of(network, *test):.2%}")
    save(network, Path(f"{Path(__file__).stem}-weights.pt"))


if __name__ == "__main__":
    main()
