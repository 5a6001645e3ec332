"""The errors that a user can cause and mend."""

import importlib.util


class DigitnetError(ValueError):
    """A mistake in what was asked for. The message names the cause and the remedy."""


class DivergedError(DigitnetError):
    """Training produced a loss or weights that are not finite."""


def require(module: str, extra: str, purpose: str) -> None:
    """Say how to install an optional dependency, if it is missing."""
    if importlib.util.find_spec(module) is None:
        raise DigitnetError(
            f"{purpose} needs {module}, which is not installed. "
            f'In the digitnet folder, run: pip install ".[{extra}]"'
        )
