"""digitnet through its public `train`, paused between epochs so that the others can have their turn."""

import threading

import digitnet
from digitnet.data.dataset import Dataset
from digitnet.network.history import Epoch
from digitnet.recipe import Recipe


class Trainer(digitnet.Observer):
    def __init__(self, recipe: Recipe, data: Dataset, device: str) -> None:
        self.go, self.done = threading.Semaphore(0), threading.Semaphore(0)

        def run() -> None:
            self.go.acquire()
            try:
                self.model = digitnet.train(recipe, data, device=device, observer=self)
            finally:
                self.done.release()

        threading.Thread(target=run, daemon=True).start()

    def epoch_ended(self, epoch: Epoch) -> None:
        self.done.release()
        self.go.acquire()

    def epoch(self) -> None:
        self.go.release()
        self.done.acquire()

    def accuracy(self) -> float:
        self.epoch()  # let the run end
        return self.model.history.test_accuracy
