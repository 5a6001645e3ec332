"""What training and models put into a notebook's cell. Both are plain HTML, so no extension is needed."""

import time
from dataclasses import dataclass

from digitnet.language import msg, translate

_PAUSE = 0.2  # seconds between updates; Jupyter drops output that comes too fast


class CellProgress:
    """A bar that is drawn again in its place."""

    def __init__(self, fraction: float) -> None:
        from IPython.display import display

        self._output = display(_bar(fraction), raw=True, display_id=True)
        self._drawn = time.monotonic()

    def update(self, fraction: float, *, last: bool = False) -> None:
        if last or time.monotonic() > self._drawn + _PAUSE:
            self._output.update(_bar(fraction), raw=True)
            self._drawn = time.monotonic()


def _bar(fraction: float) -> dict[str, str]:
    text = translate(msg("Training: {fraction:.0%}", fraction=fraction))
    bar = f'<progress value="{fraction:.3f}" style="width: 20em; vertical-align: middle"></progress>'
    return {"text/plain": text, "text/html": f"<label>{bar} {text}</label>"}


@dataclass(frozen=True)
class Frame:
    """A whole page inside a cell. Its scripts cannot reach the notebook."""

    title: str
    page: str

    def _repr_html_(self) -> str:
        import html  # every training run loads this file

        return (
            f'<iframe title="{html.escape(self.title)}" sandbox="allow-scripts" '
            f'srcdoc="{html.escape(self.page)}" style="width: 100%; height: 900px; border: 0"></iframe>'
        )

    def __repr__(self) -> str:
        return f"Frame({self.title!r})"
