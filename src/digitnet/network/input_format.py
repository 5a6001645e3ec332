"""What a model takes as input. It is decided once, from the training data, and stored with the model."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from digitnet.arrays import Array, Rows, chunks
from digitnet.imaging.measures import MNIST_FILL, MNIST_SHAPE
from digitnet.imaging.scale import BYTES, Scale


@dataclass(frozen=True)
class ImageFormat:
    """Grey images, which reach the model as light ink on black from 0 to 255. The defaults are MNIST's."""

    shape: tuple[int, ...] = MNIST_SHAPE  # (height, width), or (pixels,) if that is not known
    content: Literal["mnist", "writing", "plain"] = (
        "mnist"  # writing in MNIST's frame, in another, or neither
    )
    fill: float = MNIST_FILL  # the ink's longer side, as a fraction of the frame's
    paper: bool = True  # there is a background, by which each image's polarity is told
    # What the training images were like:
    scale: Scale = BYTES
    extent: tuple[float, float] = (0.0, 255.0)  # their least and greatest value
    dimmest: float = 1.0  # the brightest value of the dimmest, from 0 to 1
    inverted: bool = False  # they were dark on light
    cropped: bool = False  # they were raw handwriting, and were cropped and centred
    blank_class: bool = False  # blank ones made a class, so a blank has an answer
    rounded: bool = False  # they were rounded and clipped to bytes, as in format 1 of the model file

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", tuple(map(int, self.shape)))
        object.__setattr__(
            self, "scale", Scale(float(self.scale[0]), float(self.scale[1]), int(self.scale[2]))
        )
        object.__setattr__(self, "extent", (float(self.extent[0]), float(self.extent[1])))
        known = self.content == "plain" or (self.content in ("mnist", "writing") and len(self.shape) == 2)
        spans = self.scale.span, self.extent[1] - self.extent[0]
        if not (
            known
            and 0.01 < self.fill <= 1
            and 0 <= self.dimmest <= 1
            and all(1e-30 < span < math.inf for span in spans)
        ):
            raise ValueError("its input format is impossible")

    @property
    def is_writing(self) -> bool:
        return self.content != "plain"

    def scaled(self, rows: Rows) -> Rows:
        return rows


@dataclass(frozen=True)
class FeatureFormat:
    """Columns of any numbers. A network gets (value - centre) / scale, then divides by `common_scale`."""

    shape: tuple[int, ...]  # (features,)
    names: tuple[str, ...] = ()  # of the columns, if they had any
    label: str = ""  # the column of labels, as --labels names it: its title, or else "first" or "last"
    centres: tuple[float, ...] = ()  # none, if the columns are used as they are
    scales: tuple[float, ...] = ()
    common_scale: float = 1.0  # costs nothing, and lets columns of bytes stay bytes

    def __post_init__(self) -> None:
        for name, kind in {"shape": int, "names": str, "centres": float, "scales": float}.items():
            object.__setattr__(self, name, tuple(map(kind, getattr(self, name))))
        counts = {len(self.names), len(self.centres), len(self.scales)} - {0}
        finite = np.isfinite([*self.centres, *self.scales]).all() and min(self.scales, default=1) > 0
        if not (finite and counts <= {math.prod(self.shape)} and len(self.centres) == len(self.scales)):
            raise ValueError("its input format is impossible")

    @property
    def is_writing(self) -> bool:
        return False

    def scaled(self, rows: Any) -> Rows:
        """Rows for an engine, from an array or a sparse matrix."""
        if not self.scales and isinstance(rows, np.ndarray) and rows.dtype in (np.uint8, np.float32):
            return np.ascontiguousarray(rows)
        result, (centres, scales) = np.empty(rows.shape, np.float32), self._scaling
        for part in chunks(rows):
            # In float64, or a timestamp would lose its last digits before it is centred.
            result[part] = (dense(rows[part]) - centres) / scales if self.scales else dense(rows[part])
        return result

    @cached_property
    def _scaling(self) -> tuple[Array, Array]:
        return np.array(self.centres), np.array(self.scales)


InputFormat = ImageFormat | FeatureFormat
MNIST_FORMAT = ImageFormat()


def default_format(shape: tuple[int, ...]) -> InputFormat:
    """For a network or an array of which only the shape is known."""
    return MNIST_FORMAT if shape == MNIST_SHAPE else plain_format(shape)


def plain_format(shape: tuple[int, ...]) -> InputFormat:
    """Takes its samples as they are."""
    return FeatureFormat(shape) if len(shape) == 1 else ImageFormat(shape, "plain", fill=1, paper=False)


def format_to_json(input_format: InputFormat) -> dict[str, Any]:
    return {"kind": "images" if isinstance(input_format, ImageFormat) else "features"} | asdict(input_format)


def format_from_json(fields: dict[str, Any]) -> InputFormat:
    kind = {"images": ImageFormat, "features": FeatureFormat}[fields["kind"]]
    input_format: InputFormat = kind(**{name: value for name, value in fields.items() if name != "kind"})
    return input_format


def format_from_loading(
    loading: dict[str, Any], shape: tuple[int, ...], classes: tuple[str, ...]
) -> InputFormat:
    """From the record that format 1 of the model file kept."""
    if loading.get("kind") in (None, "features"):
        return FeatureFormat(shape) if "kind" in loading else default_format(shape)
    black, white = map(float, loading["pixel_range"])
    steps = 255 if (black, white) in ((0, 255), (0, 1), (-1, 1)) else 16 * ((black, white) == (0, 16))
    return ImageFormat(
        shape,
        {"strokes": "writing"}.get(loading["kind"], loading["kind"]),  # type: ignore[arg-type]
        float(loading["fill"]),
        bool(loading["paper"]),
        Scale(black, white, steps),
        (black, white),
        dimmest=0.125,
        inverted=bool(loading["inverted"]),
        cropped=bool(loading["prepared"]),
        blank_class=not all(map(str.isalnum, classes)) or max(map(len, classes)) > 1,  # such as "empty"
        rounded=True,
    )


def dense(rows: Any) -> Array:
    return np.asarray(rows.toarray() if hasattr(rows, "toarray") else rows)
