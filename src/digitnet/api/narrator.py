"""Telling the user, on standard error, how a run is going."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from digitnet.network.history import Epoch, Step
from digitnet.shell import printable
from digitnet.training.loop import Training
from digitnet.training.observer import Observer

if TYPE_CHECKING:
    from rich.progress import Progress

_MOST_EPOCH_LINES = 200  # a longer run shows one epoch in every twentieth of it


class Narrator(Observer):
    def __init__(self, log_every: int = 0) -> None:
        self.step_interval = log_every
        self._bar: Progress | None = None

    def note(self, text: str) -> None:
        # While rich shows the bar, it keeps this above it.
        print(printable(text), file=sys.stderr, flush=True)

    def started(self, training: Training) -> None:
        self._recipe, network, feed = training.recipe, training.architecture, training.feed
        held = f", {len(feed.validation_rows):,} more for validation" if len(feed.validation_rows) else ""
        self.note(f"Training {self._recipe.name} on {training.dataset.name}: {len(feed.rows):,} rows{held}")
        self.note(f"Engine {training.engine.name}, device {training.engine.device}")
        lines = [(f"{layer.name}  {layer.describe()}", layer.parameters) for layer in network.layers]
        members = self._recipe.members
        lines.append((f"parameters{f' in {members} networks' * (members > 1)}", network.parameters * members))
        width = max(len(text) for text, _ in lines)
        for text, count in lines:
            self.note(f"  {text:{width}} {count:>12,}")
        if sys.stderr.isatty() or "ipykernel" in sys.modules:
            from rich.console import Console
            from rich.progress import Progress

            self._bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._task = self._bar.add_task("Training", total=1, completed=int(training.fraction))
            self._bar.start()

    def stepped(self, step: Step) -> None:
        self.note(f"  step {step.step:,}  loss {step.loss:.4f}")

    def advanced(self, training: Training) -> None:
        if self._bar:
            self._bar.update(self._task, completed=training.fraction)

    def epoch_ended(self, epoch: Epoch) -> None:
        total, members = self._recipe.epochs, self._recipe.members
        if total > _MOST_EPOCH_LINES and epoch.number % (total // 20) and epoch.number not in (1, total):
            return
        line = f"Network {epoch.member + 1}/{members}, epoch" if members > 1 else "Epoch"
        line += (
            f" {epoch.number:{len(str(total))}}/{total}  loss {epoch.loss:.4f}  accuracy {epoch.accuracy:.2%}"
        )
        if epoch.validation_accuracy is not None:
            line += f"  validation loss {epoch.validation_loss:.4f}  accuracy {epoch.validation_accuracy:.2%}"
        self.note(f"{line}  {epoch.seconds:.2f} s")

    def ended(self, training: Training) -> None:
        if self._bar:
            self._bar.stop()
        if training.history.interrupted:
            self.note(f"Stopped at {training.fraction:.0%} of the run.")

    def saved(self, path: Path) -> None:
        self.note(f"Saved {path}")
