import json

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import digitnet
from digitnet.api.gradcheck import gradcheck
from digitnet.engines.numba.engine import NumbaEngine


@pytest.mark.parametrize("name", ["basic", "sigmoid", "linear", "batchnorm", "wide", "deep", "default"])
def test_recipes_pass(name, small_mnist):
    check = gradcheck(name, small_mnist, samples=4, use_torch=name == "deep")
    assert check.passed and check.torch_passed is (True if name == "deep" else None)
    network = digitnet.RECIPES[name]
    assert len(check.tensors) == 3 + len(network.hidden) * (4 if network.batchnorm else 2)
    assert max(tensor.error for tensor in check.tensors) < 1e-4


@settings(max_examples=15)
@given(
    hidden=st.lists(st.sampled_from([2, 7, 33, 70]), max_size=10),
    activation=st.sampled_from(["relu", "sigmoid", "tanh", "none"]),
    batchnorm=st.booleans(),
    loss=st.sampled_from(["cross-entropy", "mse"]),
    scale=st.sampled_from([1, 255]),
    seed=st.integers(0, 999),
)
def test_no_false_alarms(small_mnist, hidden, activation, batchnorm, loss, scale, seed):
    changes = {"hidden": hidden, "activation": activation, "batchnorm": batchnorm, "loss": loss}
    assert gradcheck(
        "basic", small_mnist, samples=4, use_torch=False, scale=scale, seed=seed, **changes
    ).passed


def test_a_wrong_derivative_fails_in_the_layers_before_it(small_mnist, monkeypatch):
    class WrongSigmoid(torch.autograd.Function):
        @staticmethod
        def forward(context, z):
            context.save_for_backward(a := z.sigmoid())
            return a

        @staticmethod
        def backward(context, outer):
            (a,) = context.saved_tensors
            return outer * a * (1 - a * a)  # should be a * (1 - a)

    options = {"engine": "torch", "hidden": [20], "activation": "sigmoid"}
    assert gradcheck("basic", small_mnist, **options).passed
    monkeypatch.setattr(torch.nn.Sigmoid, "forward", lambda self, z: WrongSigmoid.apply(z))
    check = gradcheck("basic", small_mnist, **options)
    assert {tensor.name for tensor in check.tensors if not tensor.passed} == {
        "input",
        "fc1.weight",
        "fc1.bias",
    }
    assert not check.passed and check.torch_passed is False
    assert "FAILED" in check.verdict()


def one_percent_large(gradient):
    gradient *= 1.01


def last_row_lost(gradient):
    gradient[-1] = 0


def not_a_number(gradient):
    gradient.flat[5] = np.nan


@pytest.mark.parametrize("name", ["input", "fc1.weight", "bn1.weight"])
@pytest.mark.parametrize("spoil", [one_percent_large, last_row_lost, not_a_number])
def test_a_small_fault_is_found_and_named(small_mnist, monkeypatch, name, spoil):
    right = NumbaEngine.gradients

    def wrong(*arguments):
        found = right(*arguments)
        spoil(found.inputs if name == "input" else found.parameters[name])
        return found

    monkeypatch.setattr(NumbaEngine, "gradients", wrong)
    check = gradcheck("batchnorm", small_mnist, hidden=[40], samples=4, use_torch=False)
    assert [tensor.name for tensor in check.tensors if not tensor.passed] == [name]
    assert json.loads(json.dumps(check.to_json(), allow_nan=False))["passed"] is False


def test_the_command_needs_no_pytorch(cli, tmp_path):
    (tmp_path / "torch.py").write_text("raise SystemExit('PyTorch was imported')")  # first on the path
    result = json.loads(cli("gradcheck", "--hidden", "16", "--no-torch", "--json").stdout)
    assert result["passed"] and result["torch_passed"] is None
    assert [tensor["shape"] for tensor in result["tensors"]] == [[16, 784], [16, 784], [16], [10, 16], [10]]
