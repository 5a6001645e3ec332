"""What a written number is worth, and the spreadsheet format that shows it as it was written."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

_DECIMAL = re.compile(r"([-+]?)([0-9]*)(?:([.,])([0-9]+))?")
_THOUSANDS = re.compile(r"([-+]?)([1-9][0-9]{0,2}(?:,[0-9]{3})+)(?:(\.)([0-9]+))?")
_POINTED_THOUSANDS = re.compile(r"([-+]?)([1-9][0-9]{0,2}(?:\.[0-9]{3})+)(?:(,)([0-9]+))?")
_MOST_DIGITS = 15  # that a spreadsheet's number holds
_COMMA_LOCALE = "[$-407]"  # German


class Value(NamedTuple):
    number: float
    format: str


def column_values(texts: Sequence[str]) -> list[Value | None]:
    """Return each text's value, or None where it must stay text.

    `7,700` has a decimal comma, unless its column has whole numbers and no clear decimals,
    or a number such as `1,250.5` whose comma can only mark thousands.
    Likewise `7.700` has a decimal point, unless its column has a number such as `1.250.000`.
    """
    matches = [(_DECIMAL.fullmatch(text), _THOUSANDS.fullmatch(text)) for text in texts if text]
    clear = [decimal for decimal, thousands in matches if decimal and not thousands]
    whole_numbers = any(len(found[2]) > 2 for found in clear) and not any(found[3] for found in clear)
    in_thousands = whole_numbers or any(thousands and not decimal for decimal, thousands in matches)
    patterns = [_THOUSANDS, _DECIMAL] if in_thousands else [_DECIMAL, _THOUSANDS]
    if any(_POINTED_THOUSANDS.fullmatch(text) and not _DECIMAL.fullmatch(text) for text in texts):
        patterns.insert(0, _POINTED_THOUSANDS)
    return [_value(next(filter(None, (one.fullmatch(text) for one in patterns)), None)) for text in texts]


def _value(found: re.Match[str] | None) -> Value | None:
    if not found:
        return None
    sign, written, mark, decimals = found.groups("")
    whole = re.sub("[.,]", "", written)
    if not 0 < len(whole + decimals) <= _MOST_DIGITS:
        return None
    number = float(f"{sign}{whole}.{decimals}")
    shown = (
        "#,##0" if whole != written else "0" * len(whole) if whole.startswith("0") else "0" if whole else "#"
    )
    shown += "." + "0" * len(decimals) if mark else ""
    if sign == "+":
        shown = f"+{shown};-{shown}"
    return Value(number, _COMMA_LOCALE + shown if mark == "," or "." in written else shown)
