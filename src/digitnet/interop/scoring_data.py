"""The labelled samples on which an imported network is measured, and the scalings that are worth trying."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from digitnet.arrays import Labels, Rows
from digitnet.data.dataset import Dataset
from digitnet.data.loading import load_data
from digitnet.errors import DigitnetError
from digitnet.interop.options import ImportOptions, Scaling
from digitnet.language import listing, msg
from digitnet.network.input_format import FeatureFormat, ImageFormat, InputFormat

SAMPLES, SAMPLES_FOR_SCALING = 4000, 12_000
_USUAL_SCALINGS: list[Scaling] = [(255, 0, 1), (255, 0.1307, 0.3081), (255, 0.5, 0.5), (1, 0, 1)]


@dataclass(frozen=True, eq=False)
class ScoringData:
    name: str
    classes: tuple[str, ...]  # in the order of the network's outputs
    samples: Rows
    labels: Labels
    input_format: InputFormat

    @property
    def inverted(self) -> bool:
        return isinstance(self.input_format, ImageFormat) and self.input_format.inverted

    def with_scaled_columns(self) -> list[Rows]:
        """A table as StandardScaler and MinMaxScaler would leave it."""
        if isinstance(self.input_format, ImageFormat):
            return []
        rows = self.samples
        ways = (rows.mean(axis=0), rows.std(axis=0)), (rows.min(axis=0), np.ptp(rows, axis=0))
        return [(rows - centres) / np.where(spreads > 0, spreads, 1) for centres, spreads in ways]

    def scalings(self) -> list[Scaling]:
        """The tutorials' own; the data standardised; and the data as its file holds it."""
        if not isinstance(self.input_format, ImageFormat):
            return _USUAL_SCALINGS
        pixels, (low, high) = self.samples[:1000] / np.float32(255), self.input_format.scale[:2]
        mean, std = float(pixels.mean()), round(float(pixels.std()), 4) or 1
        means = (mean, 1 - mean) if self.inverted else (mean,)
        scalings = list(_USUAL_SCALINGS)
        for scaling in [*((255, round(one, 4), std) for one in means), (255 / (high - low), 0 - low, 1)]:
            if not any(np.allclose(_ends(scaling), _ends(known), rtol=0.05, atol=0.05) for known in scalings):
                scalings.append(scaling)
        return scalings


def scoring_data(
    shape: tuple[int, ...], outputs: int, options: ImportOptions, columns: FeatureFormat | None = None
) -> ScoringData:
    """Training samples at the network's size, of the classes that it knows."""
    data = load_for_scoring(options)
    if options.data is None:  # MNIST's digits, under any names
        classes, positions = options.class_names or data.classes, np.arange(outputs)
    else:
        classes = options.class_names or _classes(data, outputs)
        positions = np.array([classes.index(name) if name in classes else -1 for name in data.classes])
    split = data.train or data.test
    if split is None or split.labels is None:
        raise DigitnetError(
            msg("{name} has no labels to score with. Name them with --labels.", name=data.name)
        )
    if not len(known := np.flatnonzero(positions[split.labels] >= 0)):
        raise DigitnetError(
            msg(
                "--classes names none of the classes of {name}: {classes}.",
                name=data.name,
                classes=listing(data.classes, 12),
            )
        )
    count = SAMPLES if options.scaling else SAMPLES_FOR_SCALING
    chosen = np.random.default_rng(0).choice(known, min(count, len(known)), replace=False)
    samples, labels = split.images[chosen], positions[split.labels[chosen]].astype(np.int32)
    if math.prod(data.shape) == math.prod(shape):
        shape = data.shape
    else:
        samples = _resized(samples, data, shape)
    if isinstance(form := data.input_format, ImageFormat):
        if shape != data.shape:  # its other pictures must be only resized too, and not cropped
            form = replace(form, shape=shape, content="plain")
        return ScoringData(data.name, classes, samples, labels, form)
    # The centres and scales that digitnet would train with are not this network's.
    form = replace(columns or FeatureFormat(shape), names=form.names, label=form.label)
    return ScoringData(data.name, classes, form.scaled(samples), labels, form)


def load_for_scoring(options: ImportOptions) -> Dataset:
    if options.data is None:
        return load_data("mnist")
    data = load_data(options.data, **options.data_options)
    cropped = isinstance(data.input_format, ImageFormat) and data.input_format.cropped
    if cropped and not options.data_options.get("style"):  # other people's programs do not crop and centre
        return load_data(options.data, **dict[str, Any](options.data_options, style="plain"))
    return data


def _classes(data: Dataset, outputs: int) -> tuple[str, ...]:
    numbers = tuple(map(str, range(outputs)))
    if len(data.classes) != outputs and not set(data.classes) <= set(numbers):
        raise DigitnetError(
            msg(
                "Its network has {outputs} outputs, but {name} has {count} classes: {classes}. "
                "Name the class of each output with --classes.",
                outputs=outputs,
                name=data.name,
                count=len(data.classes),
                classes=listing(data.classes, 12),
            )
        )
    return data.classes if len(data.classes) == outputs else numbers


def _resized(samples: Rows, data: Dataset, shape: tuple[int, ...]) -> Rows:
    if not len(shape) == len(data.shape) == 2:
        raise DigitnetError(
            msg(
                "Its network has {inputs} inputs, but a sample of {name} has {values} values. "
                "If its pictures were resized, give their size with --shape.",
                inputs=math.prod(shape),
                name=data.name,
                values=math.prod(data.shape),
            )
        )
    import cv2

    images = samples.reshape(-1, *data.shape)
    return np.array(
        [cv2.resize(image, shape[::-1], interpolation=cv2.INTER_AREA).ravel() for image in images]
    )


def _ends(scaling: Scaling) -> list[float]:
    scale, mean, std = scaling
    return [(pixel / scale - mean) / std for pixel in (0, 255)]
