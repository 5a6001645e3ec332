"""The form that a model's images take: chosen from its training data, and kept to fit other data to it."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from digitnet.data.looks import (
    MNIST_FILL,
    MNIST_SHAPE,
    has_light_paper,
    in_mnist_frame,
    look_of,
    stacked_by_shape,
)
from digitnet.data.pixels import BYTES, Range, chunks, sample_rows
from digitnet.data.raw import Array
from digitnet.errors import DigitnetError

SAMPLE_SIZE = 200
LARGEST_KEPT_SIDE = 64  # larger pictures are scaled down: a dense network gains nothing from them


@dataclass(frozen=True)
class Style:
    """The defaults describe MNIST."""

    shape: tuple[int, ...] = MNIST_SHAPE
    kind: str = "mnist"  # "mnist": writing in MNIST's frame; "strokes": writing in another; or "plain"
    prepared: bool = False  # the training images were raw, and were cropped and centred
    fill: float = MNIST_FILL  # the ink's longer side, as a share of the frame's
    pixel_range: Range = BYTES
    paper: bool = True  # there is a background, by which other data's polarity can be told
    inverted: bool = False  # the training images were dark on light

    def to_loading(self) -> dict[str, Any]:
        """As a model file keeps it. `verbatim` says that light-on-dark bytes of this shape need no work."""
        fields = asdict(self) | {"pixel_range": list(self.pixel_range)}
        del fields["shape"]
        return fields | {"verbatim": self.paper and self.pixel_range == BYTES and not self.prepared}

    @classmethod
    def from_loading(cls, loading: dict[str, Any], shape: tuple[int, ...]) -> "Style":
        if "kind" not in loading:
            return cls() if shape == MNIST_SHAPE else cls(shape, "plain", paper=False)
        try:
            low, high = map(float, loading["pixel_range"])
            flags = {name: bool(loading[name]) for name in ("prepared", "paper", "inverted")}
            style = cls(shape, loading["kind"], fill=float(loading["fill"]), pixel_range=(low, high), **flags)
            writing = style.kind in ("mnist", "strokes") and len(shape) == 2
            if (writing or style.kind == "plain") and 0 < style.fill <= 1 and 0 < high - low < math.inf:
                return style
        except (KeyError, TypeError, ValueError):
            pass
        raise DigitnetError("The model is damaged: its record of how its data was loaded cannot be read.")


def choose_style(sample: list[Array], *, pictures: bool, asked: str | None) -> Style:
    """The style for a model that learns from grey images like these. Only raw handwriting is altered."""
    shape = tuple(int(side) for side in np.median([image.shape for image in sample], axis=0))
    if len(shape) != 2:
        return Style(shape, "plain", paper=False)
    look = look_of([image[:: len(image) // 256 + 1, :: len(image) // 256 + 1] for image in sample])
    is_writing = look.strokes if asked is None else asked == "handwriting"
    stacks = stacked_by_shape(sample)
    inverted = look.paper and np.concatenate([has_light_paper(stack) for stack in stacks]).mean() > 0.5
    uniform = len(stacks) == 1
    oversized = max(shape) > LARGEST_KEPT_SIDE
    if is_writing and (oversized or not uniform):
        return Style(prepared=True, inverted=bool(inverted))
    if not is_writing:
        scale = LARGEST_KEPT_SIDE / max(shape) if oversized and pictures else 1
        shape = tuple(max(round(side * scale), 1) for side in shape)
        return Style(shape, "plain", fill=1, paper=look.paper, inverted=bool(inverted))

    images = light_on_dark(stacks[0], Style(shape, "strokes"))[0]
    if in_mnist_frame(images):
        return Style(inverted=bool(inverted))
    from_paper = inverted or np.median(images) > 16
    if asked or (from_paper and min(shape) > 20):
        return Style(prepared=True, inverted=bool(inverted))
    return Style(shape, "strokes", fill=look.fill, inverted=bool(inverted))


def light_on_dark(images: Array, style: Style) -> tuple[Array, int]:
    """The images with light ink, and how many were inverted. Writing is judged an image at a time."""
    if images.ndim != 3 or not style.paper:
        return (255 - images, len(images)) if style.inverted else (images, 0)
    share = has_light_paper(sample_rows(images, SAMPLE_SIZE)).mean()
    if style.kind == "plain" or not 0.05 < share < 0.95:
        return (255 - images, len(images)) if share > 0.5 else (images, 0)
    light = np.concatenate([has_light_paper(images[rows]) for rows in chunks(images)])
    return images ^ (light * np.uint8(255))[:, None, None], int(light.sum())
