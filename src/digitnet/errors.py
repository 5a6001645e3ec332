"""The errors that a user can cause and fix."""

import importlib.util

from digitnet.language import msg, translate


class DigitnetError(ValueError):
    """A mistake in what was asked for. The message names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message  # in English; put this inside another message

    def __str__(self) -> str:
        return translate(self.message)


class DivergedError(DigitnetError):
    """Training produced a loss or weights that are not finite."""


def require(module: str, extra: str, purpose: str) -> None:
    """Say how to install an optional dependency, if it is missing."""
    if importlib.util.find_spec(module) is None:
        raise DigitnetError(
            msg(
                "{purpose} needs {module}, which is not installed. "
                'In the digitnet folder, run: pip install ".[{extra}]"',
                purpose=purpose,
                module=module,
                extra=extra,
            )
        )
