"""Whether small images have light or dark paper. Each is judged alone."""

import numpy as np

from digitnet.arrays import Array, Mask

CLEAR = 0.15  # a lightness nearer to 0 shows no paper: the ink may fill the frame
_LEAST_CONTRAST = 32  # of 255; less may be only the paper's grain


def paper_lightness(images: Array) -> Array:
    """For each of (n, height, width): from -1, for clearly dark paper, to 1, for clearly light.

    Paper shows at the corners, along the edge and over most of the area. An even image is all paper.
    """
    least, most = (ends.astype(np.float32) for ends in (images.min(axis=(1, 2)), images.max(axis=(1, 2))))
    light = images > np.where(most - least < _LEAST_CONTRAST, 127, (least + most) / 2)[:, None, None]
    parts = corners(light), edge(light), light.reshape(len(light), -1)
    return np.asarray(sum(count_true(part) / part.shape[1] for part in parts) * 2 / 3 - 1)


def has_light_paper(images: Array, *, expected: bool) -> Array:
    """As `expected`, unless an image clearly says otherwise. Four black corners always mean dark paper."""
    light = np.asarray(corners(images).any(axis=1))
    if light.any():
        light[light] = paper_lightness(images[light]) > (-CLEAR if expected else CLEAR)
    return light


def count_true(masks: Mask) -> Array:
    """In each of (n, ...). `np.count_nonzero` takes twice as long."""
    return np.asarray(masks.view(np.uint8).sum(axis=tuple(range(1, masks.ndim)), dtype=np.int32))


def corners(images: Array) -> Array:
    return images[:, (0, 0, -1, -1), (0, -1, 0, -1)]


def edge(images: Array) -> Array:
    sides = (images[..., 0, :], images[..., -1, :], images[..., 1:-1, 0], images[..., 1:-1, -1])
    return np.concatenate(sides, axis=-1)
