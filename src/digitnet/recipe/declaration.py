"""How a setting is declared, and how a value for it is read, checked and written."""

import math
import numbers
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeVar

from digitnet.errors import DigitnetError

T = TypeVar("T")
MAX_LAYERS = 100


@dataclass(frozen=True)
class Setting:
    """One setting. Flags, TOML, the studio's form and the reference page derive from these."""

    name: str
    default: Any  # its type is the setting's: bool, int, float, str, or a tuple of widths
    group: str
    help: str
    choices: tuple[str, ...] = ()
    low: float = 0
    high: float = math.inf
    above_low: bool = False  # the bound itself is not allowed
    below_high: bool = False

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def allowed(self) -> str:
        """The values that it takes, in words."""
        if self.choices:
            return "one of " + ", ".join(self.choices)
        if isinstance(self.default, bool):
            return "true or false"
        if isinstance(self.default, tuple):
            return f"up to {MAX_LAYERS} widths from 1 to {self.high:,}, such as 512,256, or none"
        bounds = []
        if self.low > -math.inf:
            bounds.append(f"{'above' if self.above_low else 'at least'} {self.low:,}")
        if self.high < math.inf:
            bounds.append(f"{'below' if self.below_high else 'at most'} {self.high:,}")
        kind = "a whole number" if isinstance(self.default, int) else "a number"
        return f"{kind}, {' and '.join(bounds)}" if bounds else kind

    def parse(self, value: object) -> Any:
        """The checked value of this setting, from a Python value or from text."""
        if isinstance(self.default, bool):
            words = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
            return words[word] if (word := str(value).lower()) in words else self._refuse(value)
        if isinstance(self.default, str):
            return word if (word := str(value).lower()) in self.choices else self._refuse(value)
        if isinstance(self.default, tuple):
            return self._widths(value)
        return self._number(value, type(self.default))

    def format(self, value: Any) -> str:
        """The value as it is typed after the flag."""
        if isinstance(value, tuple):
            return ",".join(map(str, value)) or "none"
        return str(value).lower()

    def _widths(self, value: object) -> tuple[int, ...]:
        if isinstance(value, str):
            value = [] if value.lower() == "none" else value.replace("，", ",").replace(",", " ").split()
        widths = list(value) if isinstance(value, Iterable) else [value]
        if len(widths) > MAX_LAYERS:
            self._refuse(f"{len(widths)} widths")
        return tuple(self._number(width, int) for width in widths)

    def _number(self, value: object, kind: type) -> Any:
        if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
            self._refuse(value)
        try:
            number = float(value)
        except (ValueError, OverflowError):
            self._refuse(value)
        above = number > self.low if self.above_low else number >= self.low
        below = number < self.high if self.below_high else number <= self.high
        if not (above and below and math.isfinite(number) and kind(number) == number):
            self._refuse(value)
        return kind(number)

    def _refuse(self, value: object) -> NoReturn:
        raise DigitnetError(f"{self.name} must be {self.allowed}; got {value!r}.")


def setting(default: T, group: str, help: str, **limits: Any) -> T:
    """A dataclass field that carries its own declaration."""
    return field(default=default, metadata={"group": group, "help": help, **limits})
