"""The Train tab's list of runs. One trains at a time, on a thread; all are kept in the work folder."""

import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from digitnet.data.dataset import Dataset
from digitnet.errors import DigitnetError
from digitnet.language import msg
from digitnet.recipe import Recipe
from digitnet.shell import printable
from digitnet.studio.limits import MAX_RUNS, gone
from digitnet.studio.plans import Plan
from digitnet.studio.run import Controls, Run, RunRecord
from digitnet.studio.storage import Shelf, translations


class Runs:
    def __init__(self, dataset: Dataset, folder: Path) -> None:
        self._dataset, self._controls, self._shelf = dataset, Controls(), Shelf(folder)
        self._trainer = ThreadPoolExecutor(1)
        self._queue: dict[int, Recipe] = {}
        self._runs: dict[int, Run] = {}
        self._shelf.delete_removed()
        for record in self._shelf.records(RunRecord):
            if record.is_active:
                record.state = "stopped"
            self._runs[record.number] = Run(record, self._shelf.folder(record), self._controls)

    def __getitem__(self, number: int) -> Run:
        if number not in self._runs:
            raise gone()
        return self._runs[number]

    def add(self, plans: Sequence[tuple[Plan, str]], *, alone: bool = False) -> list[int]:
        """Queue all of these plans, each with its label, or none. Returns their numbers.

        A plan that is in the queue already would give the same model, so it is not added again.
        With `alone`, the other runs leave the charts.
        """
        with self._controls.changed:
            records = self._records()
            queued = {r.command: r.number for r in records if r.is_active and not self[r.number].stopping}
            if len(records) + sum(plan.command not in queued for plan, _ in plans) > MAX_RUNS:
                raise DigitnetError(msg("The list holds {limit} runs at most. Remove some.", limit=MAX_RUNS))
            numbers = [queued.get(plan.command) or self._queue_up(plan, label) for plan, label in plans]
            for record in records if alone else ():
                self.change(record.number, shown=False)
            for number in numbers:
                self.change(number, shown=True)
            self.control(paused=False)
        return numbers

    def change(self, number: int, *, shown: bool | None = None, removed: bool | None = None) -> None:
        """A run that is removed in training stops, and one that waits is passed over until it is back."""
        with self._controls.changed:
            run = self[number]
            record = run.record
            if removed is not None and removed != record.removed:
                record.removed, shown = removed, not removed
                run.stopping |= removed and record.state == "training"
                self._trainer.submit(self._train_next)
            if shown is not None and shown != (record.colour is not None):
                taken = {other.colour for other in self._records()}
                record.colour = next(n for n in itertools.count() if n not in taken) if shown else None
            self._controls.changed.notify_all()
            self._shelf.save(record)

    def control(
        self, *, paused: bool | None = None, seconds: float | None = None, stop: int | None = None
    ) -> None:
        """The run numbered `stop` ends and keeps its model, and the queue goes on."""
        with self._controls.changed:
            if stop is not None:
                self[stop].stopping, paused = True, False
            if paused is not None:
                self._controls.paused = paused
            if seconds is not None:
                self._controls.seconds = seconds
            self._controls.changed.notify_all()

    def close(self) -> None:
        with self._controls.changed:
            self._queue.clear()
            for run in self._runs.values():
                run.stopping = True
            self._controls.changed.notify_all()
        self._trainer.shutdown()
        self._shelf.delete_removed()

    def to_json(self) -> dict[str, Any]:
        with self._controls.changed:
            runs = [record.model_copy() for record in self._records()]
            return {"runs": runs, "paused": self._controls.paused, "seconds": self._controls.seconds}

    def _records(self) -> list[RunRecord]:
        return [run.record for run in self._runs.values() if not run.record.removed]

    def _queue_up(self, plan: Plan, label: str) -> int:
        recipe, (height, width) = plan.recipe, self._dataset.shape
        record = RunRecord(
            number=self._shelf.new_number(),
            recipe=recipe.name,
            changes=plan.changes,
            command=plan.command,
            label=translations(label),
            data=printable(self._dataset.name),
            shape=(height, width),
            classes=len(self._dataset.classes),
            epochs=recipe.epochs * recipe.members,
        )
        self._runs[record.number] = Run(record, self._shelf.folder(record), self._controls)
        self._queue[record.number] = recipe
        self._trainer.submit(self._train_next)
        return record.number

    def _train_next(self) -> None:
        with self._controls.changed:
            run = next((self[number] for number in self._queue if not self[number].record.removed), None)
            if run is None:
                return
            record = run.record
            recipe, record.state = self._queue.pop(record.number), "training"
        state, error = run.execute(recipe, self._dataset)
        with self._controls.changed:
            record.state, record.error = state, translations(error)
            try:
                self._shelf.save(record)
            except DigitnetError as failure:
                record.error = translations(failure.message)
