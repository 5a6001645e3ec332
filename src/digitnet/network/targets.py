"""The numbers that a regressor predicts."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from digitnet.arrays import Array, Floats


@dataclass(frozen=True)
class TargetScaling:
    """The network learns (target - centre) / scale. In float64, or a timestamp would lose its last digits."""

    centres: tuple[float, ...]
    scales: tuple[float, ...]

    def __post_init__(self) -> None:
        for name in ("centres", "scales"):
            object.__setattr__(self, name, tuple(map(float, getattr(self, name))))
        finite = np.isfinite([*self.centres, *self.scales]).all()
        if not (finite and len(self.centres) == len(self.scales) and min(self.scales) > 0):
            raise ValueError("the scaling of the targets is impossible")

    @classmethod
    def of(cls, targets: Array, weights: Array | None = None, *, rescale: bool = True) -> Self:
        """Standardises each column of (n, targets)."""
        if not rescale:
            return cls((0.0,) * targets.shape[1], (1.0,) * targets.shape[1])
        centres, ranges = np.average(targets, axis=0, weights=weights), np.ptp(targets, axis=0)
        units = np.where(ranges > 0, ranges, 1)  # so that no square overflows
        deviations = np.sqrt(np.average(((targets - centres) / units) ** 2, axis=0, weights=weights)) * units
        return cls(tuple(centres), tuple(np.where(ranges > 0, deviations, 1)))

    def scaled(self, targets: Array) -> Floats:
        return np.asarray((targets - self.centres) / self.scales, np.float32)

    def predictions(self, outputs: Floats) -> Array:
        """In the targets' own units: (n,) for one target, and (n, targets) for several."""
        values: Array = outputs.astype(np.float64) * self.scales + self.centres
        return values[:, 0] if len(self.scales) == 1 else values
