"""Runs only where there is a CUDA device."""

import numpy as np
import pytest
import torch

import digitnet

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.mark.parametrize("optimizer", ["sgd", "momentum", "adam", "adamw"])
@pytest.mark.parametrize("more", [{}, {"batchnorm": True, "accumulate": 3, "distortion": 1, "locality": 10}])
def test_replayed_graphs_follow_the_cpu(small_mnist, optimizer, more):
    settings = {"activation": "tanh", "optimizer": optimizer, "schedule": "linear", "epochs": 2, **more}
    cpu, gpu = (digitnet.train("basic", small_mnist, device=device, **settings) for device in ("cpu", "cuda"))
    assert torch.cuda.get_device_name() in gpu.history.device and "GiB" in gpu.history.device
    for ours, theirs in zip(cpu.history.epochs, gpu.history.epochs, strict=True):
        assert ours.loss == pytest.approx(theirs.loss, rel=1e-3)
    np.testing.assert_allclose(*(model.trained.members[0]["fc2.weight"] for model in (cpu, gpu)), atol=1e-4)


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


def test_auto_passes_over_the_gpu_for_a_short_run(small_mnist, capsys):
    assert digitnet.train("basic", small_mnist).history.engine == "numba"
    assert "There is a GPU" in capsys.readouterr().err
