"""Runs only where there is a CUDA device."""

import numpy as np
import pytest
import torch
from torch import nn

import digitnet
from digitnet.engines.torch import fused
from digitnet.network.definitions import OPTIMIZERS

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.fixture(params=["Triton", "autograd"])
def _each_way(request, monkeypatch):
    if request.param == "autograd":
        monkeypatch.setattr(fused, "runs_on", lambda device: False)
    elif not fused.runs_on("cuda"):
        pytest.skip("Triton does not run here")


@pytest.mark.usefixtures("_each_way")
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("more", [{}, {"batchnorm": True, "accumulate": 3, "distortion": 1, "locality": 10}])
def test_training_follows_the_cpu(small_mnist, optimizer, more):
    settings = {"activation": "tanh", "optimizer": optimizer, "schedule": "linear", "epochs": 4, **more}
    cpu, gpu = (digitnet.train("basic", small_mnist, device=device, **settings) for device in ("cpu", "cuda"))
    assert torch.cuda.get_device_name() in gpu.history.device and "GiB" in gpu.history.device
    for ours, theirs in zip(cpu.history.epochs, gpu.history.epochs, strict=True):
        assert ours.loss == pytest.approx(theirs.loss, rel=1e-3)
    np.testing.assert_allclose(*(model.trained.members[0]["fc2.weight"] for model in (cpu, gpu)), atol=1e-4)


@pytest.mark.usefixtures("_each_way")
def test_resume_gives_the_same_weights_with_dropout(small_mnist, tmp_path):
    class Stop(digitnet.Observer):
        done = False

        def epoch_ended(self, epoch):
            self.done = epoch.number == 2

        def should_stop(self):
            return self.done

    options = {"device": "cuda", "epochs": 4, "out": tmp_path / "model.safetensors"}
    whole = digitnet.train("deep", small_mnist, **options)
    assert digitnet.train("deep", small_mnist, observer=Stop(), **options).history.interrupted
    resumed = digitnet.train("deep", small_mnist, resume=True, **options)
    for name, tensor in whole.trained.members[0].items():
        np.testing.assert_array_equal(tensor, resumed.trained.members[0][name])


def test_your_own_module_follows_the_cpu(small_mnist):
    def network():
        return nn.Sequential(nn.Flatten(), nn.Linear(784, 32), nn.Tanh(), nn.Linear(32, 10))

    cpu, gpu = (
        digitnet.train("basic", small_mnist, network=network, epochs=2, device=device)
        for device in ("cpu", "cuda")
    )
    assert torch.cuda.get_device_name() in gpu.history.device
    assert gpu.history.epochs[-1].loss == pytest.approx(cpu.history.epochs[-1].loss, rel=1e-3)


def test_auto_passes_over_the_gpu_for_a_short_run(small_mnist, capsys):
    assert digitnet.train("basic", small_mnist).history.engine == "numba"
    assert "There is a GPU" in capsys.readouterr().err
