"""Whole runs with each optimiser. `test_against_torch.py` compares single steps."""

import numpy as np
import pytest

import digitnet
from digitnet.network.definitions import OPTIMIZERS


class StopAfterOneEpoch(digitnet.Observer):
    done = False

    def epoch_ended(self, epoch):
        self.done = True

    def should_stop(self):
        return self.done


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("engine", ["numba", "torch"])
def test_a_resumed_run_ends_with_the_same_weights(optimizer, engine, small_mnist, tmp_path):
    settings = {"hidden": "8,6", "activation": "elu,silu", "l1": 1e-4, "epochs": 2, "train_rows": 200}
    settings |= {
        "optimizer": optimizer,
        "engine": engine,
        "out": tmp_path / "m.safetensors",
        "verbose": False,
    }
    whole = digitnet.train("basic", small_mnist, **settings)
    assert digitnet.train("basic", small_mnist, observer=StopAfterOneEpoch(), **settings).history.interrupted
    digitnet.train("basic", small_mnist, resume=True, **settings)
    resumed = digitnet.load(settings["out"])
    assert resumed.architecture.activations == ("elu", "silu")
    for name, tensor in whole.trained.members[0].items():
        np.testing.assert_array_equal(tensor, resumed.trained.members[0][name])
