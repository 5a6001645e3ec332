"""How a setting is declared, and how a value for it is read, checked and written."""

import math
import numbers
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeVar

from digitnet.errors import DigitnetError
from digitnet.language import listing, msg

T = TypeVar("T")
MAX_LAYERS = 100


@dataclass(frozen=True)
class Setting:
    """One setting. Flags, TOML, the studio's form and the reference page derive from these."""

    name: str
    default: Any  # its type is the setting's: bool, int, float, str, or a tuple of widths
    group: str
    title: str
    help: str
    choices: tuple[str, ...] = ()
    low: float = 0
    high: float = math.inf
    above_low: bool = False  # the bound itself is not allowed
    below_high: bool = False
    per_layer: bool = False  # it takes one choice, or a tuple with one for each hidden layer

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def allowed(self) -> str:
        """The values that it takes, in words."""
        if self.per_layer:
            return msg(
                "one of {choices}, or a list with one for each hidden layer", choices=listing(self.choices)
            )
        if self.choices:
            return msg("one of {choices}", choices=listing(self.choices))
        if isinstance(self.default, bool):
            return msg("true or false")
        if isinstance(self.default, tuple):
            return msg(
                "up to {count} widths from 1 to {high:,}, such as 512,256, or none",
                count=MAX_LAYERS,
                high=self.high,
            )
        kind = msg("a whole number") if isinstance(self.default, int) else msg("a number")
        low = msg("above {low:,}", low=self.low) if self.above_low else msg("at least {low:,}", low=self.low)
        high = (
            msg("below {high:,}", high=self.high)
            if self.below_high
            else msg("at most {high:,}", high=self.high)
        )
        if self.high < math.inf:
            return msg("{kind}, {low} and {high}", kind=kind, low=low, high=high)
        return msg("{kind}, {low}", kind=kind, low=low) if self.low > -math.inf else kind

    def parse(self, value: object) -> Any:
        """The checked value of this setting, from a Python value or from text."""
        if isinstance(self.default, bool):
            words = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
            return words[word] if (word := str(value).lower()) in words else self._refuse(value)
        if isinstance(self.default, str):
            words_given = self._list(value) if self.per_layer else [value]
            chosen = tuple(self._choice(word) for word in words_given) or self._refuse(value)
            return chosen if len(chosen) > 1 else chosen[0]
        if isinstance(self.default, tuple):
            widths = [] if isinstance(value, str) and value.lower() == "none" else self._list(value)
            if any(isinstance(width, str) and re.fullmatch(r"0+[1-9]\d*", width) for width in widths):
                raise DigitnetError(
                    msg(
                        "Commas separate layers, so write a width as 1024, not 1,024; got {value}.",
                        value=value,
                    )
                )
            return tuple(self._number(width, int) for width in widths)
        return self._number(value, type(self.default))

    def format(self, value: Any) -> str:
        """The value as it is typed after the flag."""
        if isinstance(value, tuple):
            return ",".join(map(str, value)) or "none"
        return str(value).lower()

    def _list(self, value: object) -> list[object]:
        if isinstance(value, str):
            value = value.replace("，", ",").replace(",", " ").split()
        items = list(value) if isinstance(value, Iterable) else [value]
        if len(items) > MAX_LAYERS:
            self._refuse(f"{len(items)} layers")
        return items

    def _choice(self, value: object) -> str:
        return word if (word := str(value).lower()) in self.choices else self._refuse(value)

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
        raise DigitnetError(
            msg(
                "{name} must be {allowed}; got {value}.",
                name=self.name,
                allowed=self.allowed,
                value=repr(value),
            )
        )


def setting(default: T, group: str, title: str, help: str, **limits: Any) -> T:
    """A dataclass field that carries its own declaration."""
    return field(default=default, metadata={"group": group, "title": title, "help": help, **limits})
