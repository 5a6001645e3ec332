"""The exported PyTorch script, with every option in it. It runs as it is, and trains the default `Recipe`.

`script.py` puts a recipe's values in the constants, and writes its layers and its optimiser. Then
`script_cutter.py` decides each `if` that depends on constants alone, and keeps only what `main` still uses.
"""

# ruff: noqa: SIM102 (an `if` can be cut out only if it is a statement of its own)
# mypy: disable-error-code="no-any-return, no-untyped-call"

import sys
from pathlib import Path

import torch
from torch import Tensor, nn

from digitnet.engines.torch.network import Deskew
from digitnet.interop.script_parts import Focus, distort, first_layer_decays, load_mnist, load_own_data
from digitnet.training.feed import ENDING_FRACTION, ENDING_STRENGTH

EPOCHS = 5
BATCH_SIZE = 64
ACCUMULATE = 1  # batches whose gradients make one update
LEARNING_RATE = 0.001
SCHEDULE = "constant"
STEP_SIZE = 10  # epochs between cuts of the learning rate
STEP_FACTOR = 0.1
COSINE_PERIOD = 0  # epochs for the learning rate to reach zero
WARMUP = 0.05  # fraction of the steps in which the learning rate rises; then it falls to zero
LOSS = "cross-entropy"
LABEL_SMOOTHING = 0.0  # fraction of each label that is spread over all classes
L1 = 0.0  # penalty on the size of every parameter
BATCHNORM = False
DROPOUT = 0.0
INIT = "default"
INIT_GAIN = 1.0
INIT_BIAS = 0.0
DISTORTION = 0.0  # 1 is full strength
LOCALITY = 0.0  # how fast a first-layer weight decays, far from its unit's place
FOCUS = 0.0  # fraction of an epoch that is drawn by how hard each sample has proved
LEAST_LOSS = 0.0  # that of a perfect answer
TRAIN_ROWS = 0
VALIDATION = 0.0  # training samples held out, and scored each epoch
PATIENCE = 0  # stop after this many epochs with no better validation accuracy
DATA = "mnist"
SHAPE = (28, 28)
DESKEW = False
EVEN_WIDTH = 0.0
CENTRES = ()  # of each feature, from the data that the model was trained on
SPREADS = ()
SCALE = 255.0
MEAN = 0.0
STD = 1.0
SEED = 0
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Network(nn.Module):
    """From raw samples to one score for each class."""

    def __init__(self) -> None:
        super().__init__()
        if DESKEW:
            self.deskew = Deskew(*SHAPE, EVEN_WIDTH)
        if DISTORTION:
            self.distortion = DISTORTION
        self.fc1 = nn.Linear(784, 128)
        self.fc2 = nn.Linear(128, 10)
        if DROPOUT:
            self.dropout = nn.Dropout(DROPOUT)
        if INIT != "default":
            for layer in self.children():
                if isinstance(layer, nn.Linear):
                    if INIT == "xavier":
                        nn.init.xavier_normal_(layer.weight, gain=INIT_GAIN)
                    else:
                        nn.init.kaiming_normal_(layer.weight)
                    nn.init.constant_(layer.bias, INIT_BIAS)

    def forward(self, x: Tensor) -> Tensor:
        if DESKEW:
            x = self.deskew(x)
        if DISTORTION:
            if self.training:
                x = distort(x.reshape(-1, 1, *SHAPE).float(), self.distortion)
        if CENTRES:
            x = x.double()  # or a timestamp would lose its last digits
            x = (x - x.new_tensor(CENTRES)) / x.new_tensor(SPREADS)
        x = (x.flatten(1).float() / SCALE - MEAN) / STD
        x = nn.functional.relu(self.fc1(x))
        x = self.fc2(x)
        return x


def losses_of(outputs: Tensor, labels: Tensor) -> Tensor:
    """One loss for each sample."""
    if LOSS == "mse":
        targets = nn.functional.one_hot(labels, outputs.shape[1]).float()
        if LABEL_SMOOTHING:
            targets = targets * (1 - LABEL_SMOOTHING) + LABEL_SMOOTHING / outputs.shape[1]
        return nn.functional.mse_loss(outputs, targets, reduction="none").mean(dim=1)
    elif LABEL_SMOOTHING:
        return nn.functional.cross_entropy(outputs, labels, reduction="none", label_smoothing=LABEL_SMOOTHING)
    else:
        return nn.functional.cross_entropy(outputs, labels, reduction="none")


def shuffled_batches(count: int) -> list[Tensor]:
    """The numbers of the samples in each batch."""
    order = torch.randperm(count, device=DEVICE)
    if not BATCH_SIZE:
        return [order]  # all samples are one batch
    elif BATCHNORM:
        # BatchNorm needs two samples, so a last one alone joins the batch before it.
        return list(torch.tensor_split(order, list(range(BATCH_SIZE, count - 1, BATCH_SIZE))))
    else:
        return list(torch.split(order, BATCH_SIZE))


def train(network: Network, images: Tensor, labels: Tensor) -> None:
    if VALIDATION:
        order = torch.randperm(len(labels), device=DEVICE)
        if VALIDATION < 1:
            held, kept = order.tensor_split([max(round(VALIDATION * len(labels)), 1)])
        else:
            held, kept = order.tensor_split([round(VALIDATION)])
        validation, images, labels = (images[held], labels[held]), images[kept], labels[kept]
    optimizer = torch.optim.Adam(network.parameters(), lr=LEARNING_RATE)
    if SCHEDULE == "step":
        step_schedule = torch.optim.lr_scheduler.StepLR(optimizer, STEP_SIZE, STEP_FACTOR)
    elif SCHEDULE == "cosine" and COSINE_PERIOD:
        cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, COSINE_PERIOD)
    elif SCHEDULE == "cosine":
        cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)
    elif SCHEDULE == "linear":
        if ACCUMULATE > 1:
            steps = EPOCHS * len(shuffled_batches(len(labels))[::ACCUMULATE])
        else:
            steps = EPOCHS * len(shuffled_batches(len(labels)))
        warm = round(WARMUP * steps)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer,
            lambda step: (step + 1) / warm if step < warm else (steps - step) / max(steps - warm, 1),
        )
    if LOCALITY:
        decays = LOCALITY * first_layer_decays(network.fc1.out_features, *SHAPE).to(DEVICE)
    if FOCUS:
        focus = Focus(FOCUS, len(labels), LEAST_LOSS, DEVICE)
    if PATIENCE:
        best_accuracy, best_epoch = -1.0, 0
    for epoch in range(1, EPOCHS + 1):
        network.train()
        if DISTORTION:
            if (epoch - 0.5) / EPOCHS > 1 - ENDING_FRACTION:
                network.distortion = DISTORTION * ENDING_STRENGTH
        batches, total = shuffled_batches(len(labels)), torch.zeros((), device=DEVICE)
        if FOCUS:
            drawn = focus.draw()
            batches = [drawn[batch] for batch in batches]
        if ACCUMULATE > 1:
            done = 0
        for batch in batches:
            losses = losses_of(network(images[batch]), labels[batch])
            total += losses.detach().sum()
            if FOCUS:
                focus.record(batch, losses)
            if ACCUMULATE > 1:
                first = done // ACCUMULATE * ACCUMULATE
                group, done = batches[first : first + ACCUMULATE], done + 1
                (losses.sum() / sum(map(len, group))).backward()  # the gradients of a group add up
                if done < first + len(group):
                    continue
            else:
                losses.mean().backward()
            if LOCALITY:
                network.fc1.weight.detach().mul_((1 - optimizer.param_groups[0]["lr"] * decays).clamp(min=0))
            if L1:
                (
                    L1 * torch.stack([parameter.abs().sum() for parameter in network.parameters()]).sum()
                ).backward()
            optimizer.step()
            optimizer.zero_grad()
            if SCHEDULE == "linear":
                schedule.step()
        if SCHEDULE == "step":
            step_schedule.step()
        elif SCHEDULE == "cosine":
            cosine.step()
        if FOCUS:
            focus.end_epoch()
        print(f"Epoch {epoch}/{EPOCHS}  loss {total / len(labels):.4f}")
        if VALIDATION:
            accuracy = accuracy_of(network, *validation)
            print(f"  validation accuracy {accuracy:.2%}")
        if PATIENCE:
            if accuracy > best_accuracy:
                best_accuracy, best_epoch = accuracy, epoch
                best_weights = {name: tensor.clone() for name, tensor in network.state_dict().items()}
            elif epoch - best_epoch >= PATIENCE:
                break
    if PATIENCE:
        network.load_state_dict(best_weights)


@torch.no_grad()
def accuracy_of(network: Network, images: Tensor, labels: Tensor) -> float:
    network.eval()  # dropout and BatchNorm, if there are any, behave differently in training
    guesses = torch.cat([network(batch).argmax(dim=1) for batch in torch.split(images, 1000)])
    return (guesses == labels).float().mean().item()


@torch.no_grad()
def save(network: Network, path: Path) -> None:
    """An ordinary state_dict. With it go some made-up inputs and their outputs, for `digitnet import`."""
    state = network.cpu().eval().state_dict()
    if CENTRES:
        pixels = torch.tensor(CENTRES) + torch.tensor(SPREADS) * torch.randn(8, *SHAPE)
    elif DATA == "features":
        pixels = SCALE * (MEAN + STD * torch.randn(8, *SHAPE))
    else:
        pixels = torch.randint(256, (8, *SHAPE), dtype=torch.uint8).tril()
    check = {"pixels": pixels, "outputs": network(pixels), "scale": SCALE, "mean": MEAN, "std": STD}
    if DESKEW:
        check |= {"deskew": True, "even_width": EVEN_WIDTH}
    if CENTRES:
        check |= {"centres": CENTRES, "scales": SPREADS}
    vars(state)["_metadata"][""]["digitnet_check"] = check
    torch.save(state, path)
    print(f"Saved {path}")


def main() -> None:
    if DATA == "mnist":
        (images, labels), test = load_mnist("train", DEVICE), load_mnist("t10k", DEVICE)
    else:
        if len(sys.argv) != 2:
            sys.exit(f"Usage: python {sys.argv[0]} DATA")
        (images, labels), test = load_own_data(sys.argv[1], DEVICE)
    if TRAIN_ROWS:
        images, labels = images[:TRAIN_ROWS], labels[:TRAIN_ROWS]
    torch.manual_seed(SEED)
    network = Network().to(DEVICE)
    train(network, images, labels)
    print(f"Test accuracy {accuracy_of(network, *test):.2%}")
    save(network, Path(f"{Path(__file__).stem}-weights.pt"))


if __name__ == "__main__":
    main()
