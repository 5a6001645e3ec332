"""Each of digitnet's calls as a careful user would write it, with PyTorch, pandas and scikit-learn."""

import copy
import io
import json
import os
from pathlib import Path

import docx
import numpy as np
import pandas
import torch
from matplotlib.figure import Figure
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.model_selection import train_test_split
from torch import Tensor, nn

from benchmarks.peers.torch_tuned import Trainer
from digitnet import Model, Recipe
from digitnet.data.dataset import Dataset

PIECE = 1000  # rows at a time, which stay in the cache


class ByHand:
    def __init__(self, model: Model, images: np.ndarray, labels: np.ndarray) -> None:
        self.network, self.images, self.labels = model.to_torch(), images, labels

    def load_data(self, path: str) -> list[np.ndarray]:
        with np.load(path) as file:
            labels = file["labels"]
            return train_test_split(file["images"], labels, test_size=0.1, stratify=labels)

    def summarise(self, path: str) -> object:
        with np.load(path) as file:
            images, labels = file["images"], file["labels"]
        duplicates = pandas.Series([image.tobytes() for image in images]).duplicated()
        return duplicates.sum(), np.bincount(labels), (images.max(axis=(1, 2)) == 0).sum()

    def train(self, recipe: Recipe, data: Dataset, network: nn.Module | None = None) -> float:
        run = Trainer(recipe, data, "cpu", network)
        run.epoch()
        return run.accuracy()

    def gradcheck(self) -> None:
        """Central differences for 16 entries of each tensor, on 16 rows."""
        network = copy.deepcopy(self.network).double().train()
        images, labels = torch.tensor(self.images[:16]).double(), torch.tensor(self.labels[:16])
        nn.functional.cross_entropy(network(images), labels).backward()
        with torch.no_grad():
            for entries in (parameter.view(-1) for parameter in network.parameters()):
                for place in torch.randperm(len(entries))[:16]:
                    for step in (1e-6, -2e-6):
                        entries[place] += step
                        nn.functional.cross_entropy(network(images), labels).item()

    @torch.inference_mode()
    def outputs(self, images: np.ndarray | None = None) -> Tensor:
        pieces = torch.from_numpy(self.images if images is None else images).split(PIECE)
        return torch.cat([self.network(piece) for piece in pieces])

    def evaluate(self) -> tuple[Tensor, np.ndarray]:
        outputs = self.outputs()
        nn.functional.cross_entropy(outputs, torch.from_numpy(self.labels))
        return outputs, metrics.confusion_matrix(self.labels, outputs.argmax(1))

    def save_predictions(self, path: str) -> None:
        confidence, label = (part.numpy() for part in self.outputs().softmax(1).max(1))
        columns = {"label": label, "confidence": confidence, "true": self.labels}
        pandas.DataFrame(columns | {"right": label == self.labels}).to_csv(path)

    @torch.inference_mode()
    def activations(self, images: np.ndarray) -> list[Tensor]:
        values = [torch.from_numpy(images)]
        for part in self.network:
            values.append(part(values[-1]))
        return values

    def evidence(self, images: np.ndarray) -> Tensor:
        """Integrated gradients in 16 steps."""
        strengths, results = (torch.arange(16)[:, None] + 0.5) / 16, []
        guesses = self.outputs(images).argmax(1).clone()
        for piece, labels in zip(
            torch.from_numpy(images).flatten(1).split(64), guesses.split(64), strict=True
        ):
            fading = (piece[:, None] * strengths).requires_grad_()
            chosen = self.network(fading).gather(1, labels.repeat_interleave(16)[:, None])
            results.append(piece * torch.autograd.grad(chosen.sum(), fading)[0].mean(1))
        return torch.cat(results)

    def report(self, form: str = "svg") -> list[io.BytesIO]:
        """Curves, the confusion matrix, calibration, samples, mistakes and weights."""
        outputs, confusion = self.evaluate()
        confidence, guesses = (part.numpy() for part in outputs.softmax(1).max(1))
        right, weights = guesses == self.labels, self.network.fc1.weight.detach().numpy()
        figures = [Figure(layout="constrained") for _ in range(6)]
        for axes in figures[0].subplots(1, 3):
            axes.plot(confidence[:100])
        metrics.ConfusionMatrixDisplay(confusion).plot(
            ax=figures[1].subplots(), include_values=len(confusion) <= 30
        )
        figures[2].subplots().plot(*calibration_curve(right, confidence, n_bins=10, pos_label=True))
        sheets = self.images[:20], self.images[np.flatnonzero(~right)[:20]], weights[:20]
        for figure, sheet in zip(figures[3:], sheets, strict=True):
            for axes, image in zip(figure.subplots(2, 10).flat, sheet, strict=False):
                axes.imshow(image.reshape(self.images.shape[1:]))
                axes.axis("off")
        files = [io.BytesIO() for _ in figures]
        for figure, file in zip(figures, files, strict=True):
            figure.savefig(file, format=form, dpi=150)
        return files

    def word_report(self, path: str) -> None:
        """Only those figures, under headings: it has no tables or formulas."""
        document = docx.Document()
        for number, picture in enumerate(self.report("png"), 1):
            document.add_heading(f"Figure {number}")
            document.add_picture(picture, width=docx.shared.Mm(160))
        document.save(path)

    def export_page(self, path: str) -> None:
        """Only the weights, as the tutorials put them into a page."""
        weights = {name: tensor.tolist() for name, tensor in self.network.state_dict().items()}
        Path(path).write_text(f"<script>const weights = {json.dumps(weights)}</script>")

    def save(self, path: str) -> None:
        with open(path, "wb") as file:  # noqa: PTH123
            torch.save(self.network.state_dict(), file)
            file.flush()
            os.fsync(file.fileno())  # as digitnet does, so that a power cut loses nothing

    def load(self, path: str) -> nn.Module:
        network = copy.deepcopy(self.network)
        network.load_state_dict(torch.load(path))
        return network

    def export(self, path: str) -> None:
        example = (torch.zeros(2, *self.images.shape[1:]),)
        torch.onnx.export(self.network, example, path, dynamic_shapes=({0: "batch"},), verbose=False)
