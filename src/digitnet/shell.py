"""Users' text, made safe to show in a terminal or to paste into one."""

import os
import shlex


def printable(text: str) -> str:
    """A name from a file, without the control characters that a terminal would obey."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
    )


def shell_words(*words: object) -> str:
    """A command that can be pasted into this system's shell."""
    texts = [str(word) for word in words]
    if os.name != "nt":
        return shlex.join(texts)
    return " ".join(
        text if shlex.quote(text.replace("\\", "/")) == text.replace("\\", "/") else f'"{text}"'
        for text in texts
    )
