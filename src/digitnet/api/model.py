"""A trained model, and all that can be done with it."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from digitnet.analysis.evidence import pixel_evidence
from digitnet.api.estimates import Estimates, Unlabelled
from digitnet.api.predictions import Predictions
from digitnet.arrays import Floats, Rows
from digitnet.data.dataset import Samples
from digitnet.data.loading import load_samples
from digitnet.engines.interface import Activations
from digitnet.engines.predictor import Predictor
from digitnet.errors import DigitnetError, require
from digitnet.files import PathLike, protecting_inputs, write_atomically
from digitnet.imaging.scale import BYTES, FAINT
from digitnet.language import msg
from digitnet.metrics import Evaluation, softmax
from digitnet.network.architecture import Architecture
from digitnet.network.history import History
from digitnet.network.input_format import ImageFormat, InputFormat
from digitnet.network.modelfile import model_bytes, read_model
from digitnet.network.trained import Trained
from digitnet.recipe import Recipe
from digitnet.training.own import with_network
from digitnet.training.scoring import unanswerable

if TYPE_CHECKING:
    import torch
    from matplotlib.figure import Figure

    from digitnet.report.cell import Frame


def load(path: PathLike, *, network: Any = None) -> "Model":
    """Open a model file. It holds no code, so a model of your own module needs that `network` again."""
    trained = read_model(path)
    try:
        return Model(with_network(trained, network), Path(path))
    except DigitnetError as error:
        raise DigitnetError(msg("{path}: {problem}", path=path, problem=error.message)) from error


class Model:
    """A network, or a committee of them, with its input preparation and class names.

    A `source` is one image or many (an array, tensor or picture), "mnist", or any data that `train` takes.
    `options` say how to read it, such as `labels` and `encoding`. Threads may share a model.
    """

    def __init__(self, trained: Trained, path: Path | None = None) -> None:
        self.trained = trained  # everything in the model file, as plain data
        self.path = path  # where it was last saved or loaded

    @property
    def architecture(self) -> Architecture:
        return self.trained.architecture

    @property
    def classes(self) -> tuple[str, ...]:
        return self.trained.classes

    @property
    def input_format(self) -> InputFormat:
        return self.trained.input_format

    @property
    def recipe(self) -> Recipe | None:
        return self.trained.recipe

    @property
    def history(self) -> History:
        return self.trained.history

    @property
    def parameters(self) -> int:
        return self.architecture.parameters * len(self.trained.members)

    def predict(self, source: Any, **options: Any) -> NDArray[Any]:
        """(n,) labels: integers if every class name is one, or else strings. A blank image gets None.

        A regressor gives numbers: (n,) for one target, and (n, targets) for several.
        """
        if targets := self.trained.targets:
            return targets.predictions(self.outputs(source, **options))
        ready = self._as_it_is(source, options)
        rows = self._samples(source, options).split.images if ready is None else ready
        labels: NDArray[Any] = self._labels[self.predictor.outputs(rows).argmax(axis=1)]
        if ready is None and (blank := unanswerable(self.trained, rows)).any():
            labels = labels.astype(object)
            labels[blank] = None
        return labels

    def predict_proba(self, source: Any, **options: Any) -> Floats:
        """(n, classes) probabilities, in the order of `classes`."""
        self.trained.require_classes()
        return softmax(self.outputs(source, **options), self.trained.temperature)

    def outputs(self, source: Any, **options: Any) -> Floats:
        """(n, classes) raw outputs of the last layer."""
        return self.predictor.outputs(self._rows(source, options))

    def predictions(self, source: Any = "mnist", rows: slice | None = None, **options: Any) -> Predictions:
        """Each sample's answer, image and true label. A source with two splits gives its test split."""
        self.trained.require_classes()
        samples, numbers, inputs = self._chosen(source, rows, options)
        return Predictions(
            self.trained,
            self.predictor,
            samples.split,
            numbers,
            source_names=samples.names,
            source_ids=samples.ids,
            notes=samples.notes,
            inputs=inputs,
        )

    def estimates(self, source: Any, rows: slice | None = None, **options: Any) -> Estimates:
        """For a regressor, what `predictions` is for a classifier."""
        if not (targets := self.trained.targets):
            raise DigitnetError(msg("This model predicts classes, not numbers. Use `predictions`."))
        samples, numbers, inputs = self._chosen(source, rows, options)
        values = targets.predictions(self.predictor.outputs(samples.split.images[list(numbers)]))
        return Estimates(
            self.classes, values.reshape(len(numbers), -1), numbers, samples.ids, samples.notes, inputs
        )

    def evaluate(
        self, source: Any = "mnist", labels: Any = None, *, include_training: bool = False, **options: Any
    ) -> Evaluation:
        """Accuracy, loss, per-class scores and the confusion matrix, on labelled data.

        Samples that the model learnt from are left out, unless `include_training` is set or nearly all
        are such. A score that includes any has `on_training_data` set.
        """
        predictions = self.predictions(source, labels=labels, **options)
        return (predictions if include_training else predictions.unseen()).evaluation()

    def inputs(self, source: Any, **options: Any) -> Floats:
        """(n, features): what the first layer receives, after deskew and scaling."""
        preparation = self.trained.preparation
        pixels = self.predictor.deskewed(self._rows(source, options)).astype(np.float32)
        return pixels * np.float32(preparation.gain) + np.float32(preparation.offset)

    def activations(self, source: Any, member: int = 0, **options: Any) -> list[Activations]:
        """Every layer's weighted sums and outputs."""
        return self.predictor.networks[member].activations(
            self.predictor.deskewed(self._rows(source, options))
        )

    def evidence(self, source: Any, member: int = 0, **options: Any) -> Floats:
        """(n, features): how much each deskewed pixel spoke for the answer, or if negative, against it."""
        self.trained.require_classes()
        return pixel_evidence(self.trained, self.predictor, self._rows(source, options), member)

    def save(self, path: PathLike, *, overwrite: bool = True) -> Path:
        """Write the model file, whole or not at all. Without `overwrite`, a taken name gets a number."""
        self.path = write_atomically(path, model_bytes(self.trained), overwrite=overwrite)
        return self.path

    def to_torch(self) -> "torch.nn.Module":
        """An ordinary module in evaluation mode, from raw pixels to raw outputs or a regressor's numbers."""
        require("torch", "torch", "to_torch")
        from digitnet.engines.torch.network import build_module

        return build_module(self.trained)

    def export(self, path: PathLike, *, force: bool = False, input: str = "pixels") -> Path:
        """Write it as .onnx, a state_dict (.pt), a training script (.py) or a page to draw on (.html).

        `force` replaces a script or page that differs. With `input="training"`, an .onnx file takes values
        in the form of the training data, and not light ink from 0 to 255.
        """
        from digitnet.api.export import export_model

        return export_model(self.trained, path, force=force, input=input)

    def report(self, path: PathLike | None = None, **options: Any) -> Path:
        """Write one web page or Word file (.docx). Options: `data`, `language`, and `png` (a folder)."""
        from digitnet.api.report import write_report

        self.trained.require_classes()
        return write_report(self, path, **options)

    def figures(self, data: Any = None, **options: Any) -> "dict[str, Figure]":
        """The report's matplotlib figures, by name."""
        from digitnet.api.report import figures

        self.trained.require_classes()
        return figures(self, data, **options)

    def draw(self, *, language: str | None = None) -> "Frame":
        """The Draw page, which shows itself in a notebook's cell."""
        from digitnet.api.report import draw_frame

        self.trained.require_classes()
        return draw_frame(self, language)

    def _repr_html_(self) -> str | None:
        from digitnet.api.report import summary_html

        return None if self.trained.targets else summary_html(self)

    def __repr__(self) -> str:
        own = self.trained.own
        parts = [
            own.name if own else "-".join(map(str, self.architecture.widths)),
            f"{self.parameters:,} parameters",
        ]
        if len(self.trained.members) > 1:
            parts[0] = f"{len(self.trained.members)} x {parts[0]}"
        if self.history.test_accuracy is not None:
            kind = "training" if self.history.test_on_training_data else "test"
            parts.append(f"{kind} accuracy {self.history.test_accuracy:.2%}")
        return f"Model({', '.join(parts)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.trained, self.path)  # for joblib and copy: compiled parts are made again

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.trained)

    @cached_property
    def _labels(self) -> NDArray[Any]:
        whole = all(name.isdecimal() and len(name) < 19 and name == str(int(name)) for name in self.classes)
        return np.array([int(name) for name in self.classes] if whole else self.classes)

    def _chosen(
        self, source: Any, rows: slice | None, options: dict[str, Any]
    ) -> tuple[Samples, range, tuple[PathLike, ...]]:
        """The source, the numbers of the chosen samples, and the files that were read."""
        with protecting_inputs(*filter(None, [self.path])) as inputs:
            samples = self._samples(source, options)
        if not (numbers := range(len(samples.split))[rows or slice(None)]):
            raise DigitnetError(
                msg("No sample is chosen: the data has samples 0 to {last}.", last=len(samples.split) - 1)
            )
        return samples, numbers, tuple(inputs)

    def _samples(self, source: Any, options: dict[str, Any]) -> Samples:
        return load_samples(
            source, Unlabelled(self.input_format) if self.trained.targets else self.trained, **options
        )

    def _rows(self, source: Any, options: dict[str, Any]) -> Rows:
        rows = self._as_it_is(source, options)
        return np.ascontiguousarray(self._samples(source, options).split.images) if rows is None else rows

    def _as_it_is(self, source: Any, options: dict[str, Any]) -> Rows | None:
        """Bytes with black corners and bright ink, which loading would not change."""
        if options or type(source) is not np.ndarray or source.dtype != np.uint8 or not source.size:
            return None
        if source.shape not in self._shapes and source.shape[1:] not in self._shapes:
            return None
        rows: Rows = np.ascontiguousarray(source).reshape(-1, self.trained.architecture.inputs)
        width, item = self._shapes[0][-1], rows.item
        if len(rows) == 1:  # in a tenth of the time of the lines below
            is_dark = not (item(0) or item(width - 1) or item(-width) or item(-1))
            return rows if is_dark and item(rows.argmax()) > FAINT else None
        corners = rows[:, 0] | rows[:, width - 1] | rows[:, -width] | rows[:, -1]
        return rows if not corners.any() and rows.max(axis=1).min() > FAINT else None

    @cached_property
    def _shapes(self) -> tuple[tuple[int, ...], ...]:
        """Of one image whose bytes can be taken as they are."""
        form = self.input_format
        if not isinstance(form, ImageFormat) or form.scale != BYTES or form.cropped:
            return ()
        return (form.shape, (self.architecture.inputs,)) if form.paper or not form.inverted else ()
