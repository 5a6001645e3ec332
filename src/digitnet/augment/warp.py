"""Deskewing and distorting images of one shape."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Floats, Rows
from digitnet.augment.distortion import Distortions
from digitnet.augment.warp_layout import MARGIN, MOVES, ByteWarp, FloatWarp, Warp
from digitnet.compiler.library import kernel
from digitnet.compiler.records import vectors_for, zeros
from digitnet.compiler.target import LANES
from digitnet.compiler.threads import in_pieces, take_spare, threads_for

WARP_KERNEL = "digitnet.augment.warp_kernel"
_OPERATIONS_PER_PIXEL = 64


class Warper:
    """Deskew centres the ink by mass, shears it upright and may even out its width.

    Any number of threads may call at once.
    """

    def __init__(
        self, shape: tuple[int, ...], *, deskew: bool, even_width: float = 0.0, fields: Floats | None = None
    ) -> None:
        height, width = shape
        ys, xs = np.indices(shape, np.float32).reshape(2, -1)
        self._size = height * width
        self._settings: dict[str, Any] = {
            "height": height,
            "width": width,
            "deskew": deskew,
            "even_width": even_width,
            "xs": _as_vectors(xs - width / 2),
            "ys": _as_vectors(ys - height / 2),
            "fields": _as_vectors(np.zeros((0, self._size), np.float32) if fields is None else fields),
        }
        self._idle: dict[tuple[str, bool], list[Warp]] = {}

    def exact(self, images: Rows) -> Floats:
        """The images, deskewed, as floats. It uses the calling thread alone."""
        results = np.empty(images.shape, np.float32)
        self._fill("exact", images=self._checked(images), exact=results)
        return results

    def pixels(self, images: Rows, rows: NDArray[np.int32], distortions: Distortions | None = None) -> Rows:
        """images[rows], deskewed and distorted. Bytes stay bytes, which keeps training data small."""
        if len(rows) and not (rows.min() >= 0 and rows.max() < len(images)):
            raise ValueError("Some rows lie outside the images.")
        moves, choices = np.zeros((0, MOVES), np.float32), np.zeros((0, 2), np.int32)
        if distortions and len(rows):
            moves, choices = distortions.moves, distortions.field_choices
            known = choices.min() >= 0 and choices.max() < len(self._settings["fields"])
            if not (known and moves.shape == (len(rows), MOVES) and choices.shape == (len(rows), 2)):
                raise ValueError("The distortions do not fit these rows and fields.")
            if not np.isfinite(moves).all():
                raise ValueError("A distortion is not finite.")
        images = self._checked(images)
        results = np.empty((len(rows), self._size), images.dtype)
        by_row: dict[str, NDArray[Any]] = {
            "rows": rows,
            "moves": moves,
            "field_choices": choices,
            "pixels": results,
        }

        def work(piece: slice) -> None:
            self._fill("pixels", images=images, **{name: array[piece] for name, array in by_row.items()})

        in_pieces(len(rows), len(rows), threads_for(results.size * _OPERATIONS_PER_PIXEL), work)
        return results

    def _checked(self, images: Rows) -> Rows:
        if images.shape[1:] != (self._size,):
            raise ValueError(f"Expected rows of {self._size}; got {images.shape}.")
        return np.ascontiguousarray(images, np.uint8 if images.dtype == np.uint8 else np.float32)

    def _fill(self, results: str, images: Rows, **arrays: NDArray[Any]) -> None:
        of_bytes = images.dtype == np.uint8
        idle = self._idle.setdefault((results, of_bytes), [])
        job = take_spare(idle, lambda: self._new_job(images.dtype))
        job.update(images=images, **arrays)
        kernel(WARP_KERNEL, "warp_bytes" if of_bytes else "warp_floats")(job, 0)
        del job.arrays["images"]  # or a spare job would keep the caller's data alive
        idle.append(job)

    def _new_job(self, dtype: np.dtype[Any]) -> Warp:
        height, width = (self._settings[side] + 2 * MARGIN for side in ("height", "width"))
        padded, corners = vectors_for(self._size) * LANES, vectors_for(height * width) * LANES
        room = corners + width + LANES  # the last vectors read a line further on
        inside = zeros(room)
        inside[: height * width].reshape(height, width)[MARGIN:-MARGIN, MARGIN:-MARGIN] = 1
        lengths = {"flat": padded, "framed": room, "redrawn": room, "rounded": padded}
        fields = self._settings | {"inside": inside, "values": zeros(padded)}
        fields |= {name: zeros(1, length, dtype=dtype) for name, length in lengths.items()}
        if dtype == np.uint8:
            return ByteWarp(**fields, corners=zeros(corners, dtype=np.int32))
        return FloatWarp(**fields)


def _as_vectors(rows: Floats) -> Floats:
    """(..., n) to (..., vectors, LANES), padded with zeros."""
    *outer, count = rows.shape
    vectors = zeros(*outer, vectors_for(count), LANES)
    vectors.reshape(*outer, math.prod(vectors.shape[-2:]))[..., :count] = rows
    return vectors
