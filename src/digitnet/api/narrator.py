"""Telling the user, on standard error, how a run is going."""

import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from digitnet.language import msg, translate
from digitnet.network.history import Epoch, Step
from digitnet.report.cell import CellProgress
from digitnet.shell import in_notebook, table_lines, tell
from digitnet.training.observer import Observer, TrainingState

if TYPE_CHECKING:
    from rich.progress import Progress

_EPOCH_LINES = 20  # of quick epochs; between them, a line is shown only after a silence
_LONGEST_SILENCE = 1.0  # seconds of training


class Narrator(Observer):
    def __init__(self, log_every: int = 0) -> None:
        self.step_interval, self._silence = log_every, 0.0
        self._bar: Progress | None = None
        self._cell: CellProgress | None = None

    def note(self, text: str) -> None:
        tell(text)  # while rich shows the bar, it keeps this above it

    def started(self, training: TrainingState) -> None:
        self._recipe, network, feed = training.recipe, training.architecture, training.feed
        self._regression = feed.regression
        name, held = self._recipe.name, len(feed.validation_rows)
        line = msg(
            "Training {recipe} on {data}: {count:,} samples",
            recipe=name,
            data=training.dataset.name,
            count=len(feed.rows),
        )
        self.note(
            msg("{training}, and {count:,} more for validation", training=line, count=held) if held else line
        )
        self.note(
            msg(
                "Engine {engine}, device {device}", engine=training.engine.name, device=training.engine.device
            )
        )
        if training.own:
            lines = list(training.own.parts)
        else:
            lines = [(f"{layer.name}  {layer.describe()}", layer.parameters) for layer in network.layers]
        members = self._recipe.members
        total = msg("parameters in {count} networks", count=members) if members > 1 else msg("parameters")
        header, *rows = [(*text.partition("  ")[::2], f"{count:>12,}") for text, count in lines]
        rows.append(("", total, f"{network.parameters * members:>12,}"))
        for row in table_lines(header, rows, left=[0, 1]):
            self.note(f"  {row}")
        if in_notebook():
            self._cell = CellProgress(training.fraction)
        elif sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress

            self._bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._task = self._bar.add_task(
                translate(msg("Training")), total=1, completed=int(training.fraction)
            )
            self._bar.start()

    def stepped(self, step: Step) -> None:
        self.note(msg("  step {step:,}  loss {loss:.4f}", step=step.step, loss=step.loss))

    def advanced(self, training: TrainingState) -> None:
        if self._cell:
            self._cell.update(training.fraction)
        if self._bar:
            self._bar.update(self._task, completed=training.fraction)

    def epoch_ended(self, epoch: Epoch) -> None:
        total, members = self._recipe.epochs, self._recipe.members
        self._silence += epoch.seconds
        is_marked = epoch.number in (1, total) or epoch.number % math.ceil(total / _EPOCH_LINES) == 0
        if not is_marked and self._silence < _LONGEST_SILENCE:
            return
        self._silence = 0.0
        number = f"{epoch.number:{len(str(total))}}/{total}"
        line = msg("Epoch {number}", number=number)
        if members > 1:
            line = msg(
                "Network {member}/{members}, epoch {number}",
                member=epoch.member + 1,
                members=members,
                number=number,
            )
        line = msg(
            "{line}  loss {loss:.4f}  {score}", line=line, loss=epoch.loss, score=self._score(epoch.accuracy)
        )
        if epoch.validation_accuracy is not None:
            scores = {"loss": epoch.validation_loss, "score": self._score(epoch.validation_accuracy)}
            line = msg("{line}  validation loss {loss:.4f}  {score}", line=line, **scores)
        self.note(msg("{line}  {seconds:.2f} s", line=line, seconds=epoch.seconds))

    def _score(self, score: float) -> str:
        return f"R² {score:.4f}" if self._regression else msg("accuracy {accuracy:.2%}", accuracy=score)

    def ended(self, training: TrainingState) -> None:
        if self._cell:
            self._cell.update(training.fraction, last=True)
        if self._bar:
            self._bar.stop()
        if training.history.interrupted:
            self.note(msg("Stopped at {fraction:.0%} of the run.", fraction=training.fraction))

    def saved(self, path: Path) -> None:
        self.note(msg("Saved {path}", path=path))
