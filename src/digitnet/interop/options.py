"""What the user says about a network that is being imported."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from digitnet.data.options import Options
from digitnet.errors import DigitnetError
from digitnet.language import msg
from digitnet.network.architecture import INPUT_SETTINGS
from digitnet.recipe import SETTINGS

RUN_SETTINGS = ("activation", *INPUT_SETTINGS)

Scaling = tuple[float, float, float]  # scale, mean, std


@dataclass(frozen=True)
class ImportOptions:
    """None means that it is to be found."""

    activation: str | tuple[str, ...] | None = None
    scale: float | None = None
    mean: float | None = None
    std: float | None = None
    deskew: bool | None = None
    even_width: float | None = None
    batchnorm: str | None = None  # "before" or "after" the activation
    classes: Sequence[object] | None = None
    key: str | None = None
    data: Any = None
    data_options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in RUN_SETTINGS:
            if getattr(self, name) is not None:
                object.__setattr__(self, name, SETTINGS[name].parse(getattr(self, name)))
        if self.batchnorm not in (None, "before", "after"):
            raise DigitnetError(
                msg("batchnorm must be before or after; got {value!r}.", value=self.batchnorm)
            )
        Options.parse(self.data_options)

    @property
    def class_names(self) -> tuple[str, ...] | None:
        names = self.classes.replace("，", ",").split(",") if isinstance(self.classes, str) else self.classes
        return None if names is None else tuple(str(name).strip() for name in names)

    @property
    def scaling(self) -> Scaling | None:
        """Giving one of the three sets the other two."""
        given = (self.scale, self.mean, self.std) != (None, None, None)
        return (self.scale or 255, self.mean or 0, self.std or 1) if given else None

    @property
    def shape(self) -> tuple[int, ...] | None:
        return Options.parse(self.data_options).shape
