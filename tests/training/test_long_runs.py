"""Stopping, killing and resuming, and runs over several processes."""

import os
import runpy
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import digitnet
from digitnet.network.modelfile import read_resume

posix_only = pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")


class StopAfter(digitnet.Observer):
    def __init__(self, calls):
        self.calls = calls

    def should_stop(self):
        self.calls -= 1
        return self.calls < 0


def assert_same(model, other, tolerance=0):
    for ours, theirs in zip(model.trained.members, other.trained.members, strict=True):
        for name in ours:
            np.testing.assert_allclose(ours[name], theirs[name], rtol=0, atol=tolerance, err_msg=name)
    losses = [[epoch.loss for epoch in each.history.epochs] for each in (model, other)]
    np.testing.assert_allclose(*losses, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [
        ("deep", {"distortion": 1, "deskew": True, "members": 2, "patience": 5}),
        ("batchnorm", {"focus": 0.7, "locality": 10, "epochs": 5, "members": 2, "hidden": "700,300"}),
        ("deep", {"engine": "torch", "hidden": "32,32"}),
        (
            "wide",
            {"optimizer": "momentum", "hidden": "2000,1000", "learning_rate": 1e-5},
        ),  # stops inside an update
    ],
)
def test_resuming_again_and_again_equals_an_unbroken_run(small_mnist, tmp_path, recipe, settings):
    options = {"epochs": 3, "out": tmp_path / "模型.safetensors", "verbose": False, **settings}
    whole = digitnet.train(recipe, small_mnist, **options)
    for stops in range(20):
        model = digitnet.train(recipe, small_mnist, observer=StopAfter(stops), resume=stops > 0, **options)
        if not model.history.interrupted:
            break
        assert model.path != whole.path and len(digitnet.load(model.path).predict(small_mnist.test)) == 500
    assert stops > 1
    assert_same(model, whole)
    assert not list(tmp_path.glob("*.checkpoint"))


def test_a_committees_members_are_the_runs_of_consecutive_seeds(small_mnist):
    options = {"hidden": 16, "epochs": 4, "distortion": 1, "focus": 0.5, "dropout": 0.1, "verbose": False}
    committee = digitnet.train("basic", small_mnist, members=2, seed=3, **options).trained.members
    for seed, member in enumerate(committee, 6):
        (alone,) = digitnet.train("basic", small_mnist, seed=seed, **options).trained.members
        np.testing.assert_equal(member, alone)


def test_no_run_overwrites_anothers_checkpoint(small_mnist, tmp_path):
    def run(calls, **more):
        digitnet.train(
            "basic", small_mnist, out=tmp_path / "m.safetensors", observer=StopAfter(calls), **more
        )

    run(3)
    (first,) = tmp_path.glob("*.checkpoint")
    position = read_resume(first)[0]
    with pytest.raises(digitnet.DigitnetError, match="other settings"):
        run(99, seed=1, resume=True)
    run(0)
    run(99, seed=1)
    assert read_resume(first)[0] == position


@posix_only
def test_ctrl_c_and_then_kill_9(cli, tmp_path):
    words = ["train", "basic", "--dropout", "0.1", "--epochs", "12", "--out"]

    def start(*more):
        # Checkpoints as often as can be, so that the kill may well fall inside a save.
        script = (
            "from digitnet.training import checkpoints; from digitnet.cli.main import main;"
            "checkpoints._LEAST_INTERVAL, checkpoints._TIME_SHARE = 0, 9; main()"
        )
        process = subprocess.Popen(
            [sys.executable, "-c", script, *words, "broken.safetensors", *more],
            cwd=tmp_path,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        next(line for line in process.stderr if line.startswith("Epoch"))
        return process

    first = start()
    first.send_signal(signal.SIGINT)
    assert "--resume" in first.communicate()[1] and first.returncode == 130
    assert digitnet.load(tmp_path / "broken-unfinished.safetensors").evaluate().accuracy > 0.9
    second = start("--resume")
    time.sleep(0.1)
    second.kill()
    second.communicate()
    assert "Resuming" in cli(*words, "broken.safetensors", "--resume").stderr
    cli(*words, "whole.safetensors")
    assert_same(*(digitnet.load(tmp_path / f"{name}.safetensors") for name in ("broken", "whole")))


def torchrun(folder, *words):
    launcher = [
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
    ]
    command = [sys.executable, "-m", *launcher, "--local-addr=127.0.0.1", "-m", "digitnet", "train", *words]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    result = subprocess.run(command, cwd=folder, env=os.environ | loopback, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result


@posix_only
def test_two_processes_equal_one_at_the_same_global_batch(tmp_path):
    # 64 × 4 + 37: the last batch does not divide between two.
    settings = {
        "train_rows": 293,
        "epochs": 3,
        "focus": 0.5,
        "locality": 2,
        "optimizer": "momentum",
        "distortion": 0.5,
        "learning_rate": 0.05,
    }
    recipe = digitnet.RECIPES["basic"].replace(**settings)
    result = torchrun(
        tmp_path, "basic", "--json", "--device", "cpu", *recipe.flags_from(digitnet.RECIPES["basic"])
    )
    assert len(result.stdout.splitlines()) == 1 and result.stderr.count("Test accuracy") == 1
    assert [file.name for file in tmp_path.iterdir()] == ["basic.safetensors"]
    assert_same(digitnet.load(tmp_path / "basic.safetensors"), digitnet.train(recipe, verbose=False), 1e-5)


@posix_only
def test_two_processes_equal_one_with_the_users_own_module(tmp_path):
    file = Path(__file__).parents[1] / "own" / "own_modules.py"
    network = runpy.run_path(str(file))["logarithms"]
    # 64 × 2 + 3: the last batch is too small to divide.
    recipe = digitnet.RECIPES["basic"].replace(train_rows=131, epochs=2, optimizer="momentum")
    flags = recipe.flags_from(digitnet.RECIPES["basic"])
    torchrun(tmp_path, "basic", "--device", "cpu", "--network", f"{file}:logarithms", *flags)
    shared = digitnet.load(tmp_path / "basic-logarithms.safetensors", network=network)
    assert "2 processes" in shared.history.device
    assert_same(shared, digitnet.train(recipe, network=network, device="cpu", verbose=False), 1e-6)


@posix_only
def test_two_processes_with_batchnorm_accumulation_and_a_tiny_last_batch(tmp_path):
    torchrun(
        tmp_path,
        "deep",
        "--hidden",
        "64",
        "--train-rows",
        "1283",
        "--learning-rate",
        "0.02",
        "--epochs",
        "4",
        "--patience",
        "1",
        "--validation",
        "192",
        "--device",
        "cpu",
    )
    assert digitnet.load(tmp_path / "deep.safetensors").history.test_accuracy > 0.8
