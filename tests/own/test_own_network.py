import json
import pickle
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import digitnet
from digitnet.data.dataset import Dataset
from digitnet.training.feed import Feed

from . import own_modules as modules


@pytest.fixture(scope="module")
def data(mnist):
    return Dataset(
        "few", mnist.shape, mnist.classes, mnist.train.take(slice(321)), mnist.test.take(slice(200))
    )


@pytest.fixture(scope="module")
def fit(data):
    return partial(digitnet.train, "basic", data, epochs=2, learning_rate=0.01, batch_size=32, verbose=False)


@pytest.fixture(scope="module")
def saved(fit, tmp_path_factory):
    return fit(network=modules.Convolutional, out=tmp_path_factory.mktemp("own") / "cnn.safetensors")


def assert_same(first, second, tolerance=0):
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_allclose(first[name], second[name], rtol=0, atol=tolerance, err_msg=name)


def two_rates(parameters):
    groups = [{"params": parameters[:2]}, {"params": parameters[2:], "lr": 0.001}]
    return torch.optim.SGD(groups, lr=0.004, momentum=0.9)


@pytest.mark.parametrize(
    ("network", "given", "loss", "optimizer"),
    [
        (
            modules.flat,
            {"optimizer": "nesterov"},
            F.cross_entropy,
            partial(torch.optim.SGD, lr=0.02, momentum=0.9, nesterov=True),
        ),
        (
            modules.logarithms,
            {"loss": nn.NLLLoss, "optimizer": torch.optim.Adadelta},
            F.nll_loss,
            partial(torch.optim.Adadelta, lr=0.02),
        ),
        (
            modules.flat,
            {"loss": nn.CrossEntropyLoss(reduction="sum"), "optimizer": two_rates},
            partial(F.cross_entropy, reduction="sum"),
            two_rates,
        ),
        (
            modules.probabilities,
            {"loss": nn.MSELoss(), "optimizer": "sgd"},
            lambda p, y: F.mse_loss(p, torch.eye(10)[y]),
            partial(torch.optim.SGD, lr=0.02),
        ),
        (
            modules.flat,
            {"loss": lambda z, y: -z.softmax(1)[range(len(y)), y], "optimizer": "sgd"},
            lambda z, y: -z.softmax(1)[range(len(y)), y].mean(),
            partial(torch.optim.SGD, lr=0.02),
        ),
    ],
)
def test_training_is_what_a_hand_written_loop_does(data, network, given, loss, optimizer):
    recipe = digitnet.RECIPES["basic"].replace(
        epochs=2, batch_size=32, learning_rate=0.02, schedule="step", step_size=1, validation=33, seed=3
    )
    model = digitnet.train(recipe, data, network=network, verbose=False, **given)

    torch.manual_seed(3)
    module, feed = network(), Feed(recipe, data)
    x, y = (torch.tensor(data.train.images) / 255 - 0.1307) / 0.3081, torch.tensor(data.train.labels).long()
    update = optimizer(list(module.parameters()))
    schedule = torch.optim.lr_scheduler.StepLR(update, 1)
    for number, epoch in enumerate(model.history.epochs):
        assert epoch.learning_rate == pytest.approx(schedule.get_last_lr()[0])
        losses = []
        for rows in feed.rows[feed.order(0, number)].reshape(-1, 32):
            update.zero_grad()
            losses.append(loss(module(x[rows]), y[rows]))
            losses[-1].backward()
            update.step()
        schedule.step()
        assert epoch.loss == pytest.approx(torch.stack(losses).mean().item(), rel=1e-4)
        held = np.split(feed.validation_rows, [32])
        validation = sum(loss(module(x[rows]), y[rows]).item() * len(rows) for rows in held) / 33
        assert epoch.validation_loss == pytest.approx(validation, rel=1e-4)
    assert_same(model.trained.members[0], {k: v.numpy() for k, v in module.state_dict().items()}, 1e-5)


def test_the_ending_does_not_change_what_is_learnt(fit, data):
    networks = modules.flat, modules.logarithms, modules.probabilities, modules.SoftmaxInEvaluation
    raw, *others = (fit(network=network) for network in networks)
    assert [model.trained.own.ending for model in others] == ["log-softmax", "softmax", "softmax"]
    for model in others:
        np.testing.assert_allclose(model.predict_proba(data.test), raw.predict_proba(data.test), atol=2e-3)


@pytest.mark.parametrize(
    ("network", "shape"),
    [(modules.lazy, (784,)), (modules.Recurrent, (28, 28)), (modules.Convolutional, (1, 28, 28))],
)
def test_modules_get_the_shape_that_they_expect(fit, data, network, shape):
    model = fit(network=network, accumulate=2, epochs=4)
    assert model.trained.own.sample_shape == shape
    assert model.history.test_accuracy > 0.3
    assert model.predict(data.test.images[0]) == model.predict(data.test)[0]


def test_a_committee_gets_deskew_distortion_focus_and_its_own_seeds(data):
    model = digitnet.train(
        "default", data, network=modules.flat, members=2, epochs=8, patience=9, verbose=False
    )
    first, second = model.trained.members
    assert not np.allclose(first["0.weight"], second["0.weight"], atol=0.01)
    assert model.recipe.deskew and model.recipe.distortion and model.recipe.focus
    assert model.history.test_accuracy > 0.6
    with torch.no_grad():
        outputs = model.to_torch()(torch.tensor(data.test.images))
    np.testing.assert_allclose(outputs, model.outputs(data.test), atol=2e-3)


def test_an_instance_gives_the_first_weights_and_is_left_alone(fit):
    module = modules.flat()
    module[0].requires_grad_(False)
    before, random = {k: v.numpy().copy() for k, v in module.state_dict().items()}, torch.get_rng_state()
    for network in (module, lambda: module):
        (weights,) = fit(network=network).trained.members
        assert np.array_equal(weights["0.weight"], before["0.weight"])
        assert not np.array_equal(weights["2.weight"], before["2.weight"])
        assert_same(before, {k: v.numpy() for k, v in module.state_dict().items()})
    assert torch.equal(random, torch.get_rng_state())


@pytest.mark.parametrize("optimizer", ["adam", lambda parameters: torch.optim.NAdam(parameters)])
def test_resuming_is_exact(fit, tmp_path, optimizer):
    class Stop(digitnet.Observer):
        calls = 0

        def should_stop(self):
            self.calls += 1
            return self.calls == 2

    run = partial(fit, network=modules.Convolutional, optimizer=optimizer, distortion=0.5, epochs=3)
    assert run(out=tmp_path / "m.safetensors", observer=Stop()).history.interrupted
    with pytest.raises(digitnet.DigitnetError, match="other settings"):
        run(out=tmp_path / "m.safetensors", resume=True, network=modules.flat)
    assert_same(run(out=tmp_path / "m.safetensors", resume=True).trained.members[0], run().trained.members[0])


def test_a_model_file_needs_the_same_code_again(saved, fit, data, tmp_path):
    for copy in (digitnet.load(saved.path, network=modules.Convolutional), pickle.loads(pickle.dumps(saved))):
        assert np.array_equal(copy.outputs(data.test), saved.outputs(data.test))
    with pytest.raises(digitnet.DigitnetError, match=r"--network FILE\.py:Convolutional"):
        digitnet.load(saved.path)
    with pytest.raises(digitnet.DigitnetError, match="do not fit"):
        digitnet.load(saved.path, network=modules.flat)
    with pytest.raises(digitnet.DigitnetError, match="computes other outputs"):
        digitnet.load(fit(network=modules.flat).save(tmp_path / "m.safetensors"), network=modules.flat_tanh)


def test_what_needs_our_layers_says_so(saved, data):
    for call in (saved.activations, saved.evidence, partial(digitnet.trace, saved)):
        with pytest.raises(digitnet.DigitnetError, match="your own PyTorch module"):
            call(data.test.images[0])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"network": modules.WrongWidth}, r"own_modules.py.*return self.fc\(x\).*5x576"),
        ({"network": modules.TooFewOutputs}, r"\(5, 10\).*gave \(5, 9\).*own_modules.py.*\[:, :9\]"),
        ({"network": modules.FailsInTraining}, r"scale = 1 /.*ZeroDivisionError"),
        ({"network": lambda: nn.Linear(700, 10)}, r"lambda: nn.Linear\(700, 10\).*cannot be multiplied"),
        ({"network": nn.Linear}, "needs the arguments in_features, out_features"),
        ({"network": "Net"}, "must be a torch.nn.Module"),
        ({"loss": lambda z, y: z.tpyo()}, r"z.tpyo\(\).*AttributeError"),
        ({"loss": lambda z, y: z.sum().item()}, "must give a tensor"),
        ({"loss": F.nll_loss}, "ends in log_softmax"),
        ({"loss": F.cross_entropy, "label_smoothing": 0.1}, "cannot apply label_smoothing"),
        ({"optimizer": torch.optim.SGD(modules.flat().parameters())}, "lambda parameters"),
        ({"optimizer": lambda _: torch.optim.SGD(modules.flat().parameters())}, "lambda parameters"),
        ({"optimizer": two_rates, "weight_decay": 0.1}, "cannot apply weight_decay"),
        ({"hidden": "32"}, "cannot apply hidden"),
        ({"engine": "numba"}, "torch engine"),
        ({"network": None, "loss": F.cross_entropy}, "Add network="),
    ],
)
def test_mistakes_are_named(fit, options, words):
    with pytest.raises(digitnet.DigitnetError, match=f"(?s){words}"):
        fit(**{"network": modules.flat} | options)


def test_a_weight_decay_of_zero_reaches_the_users_optimizer(fit):
    model = fit(network=modules.flat, optimizer=torch.optim.AdamW, weight_decay=0, epochs=1)
    assert "weight_decay=0" in model.trained.own.optimizer


def test_dropout_in_evaluation_is_pointed_out(fit, capsys):
    for network, expected in ((modules.AlwaysDrops, True), (modules.Convolutional, False)):
        fit(network=network, epochs=1, verbose=True)
        assert ("training=self.training" in capsys.readouterr().err) == expected


def test_the_gradient_check_finds_a_wrong_backward(data):
    check = partial(digitnet.gradcheck, data=data, samples=4)
    assert check(network=modules.Convolutional, loss=nn.NLLLoss(torch.rand(10))).passed
    assert check(network=modules.Recurrent).passed
    wrong = [tensor.name for tensor in check(network=modules.WrongBackward).tensors if not tensor.passed]
    assert wrong == ["input", "first.weight", "first.bias"]
    assert torch.get_default_dtype() == torch.float32


def test_commands_take_a_network_from_a_file(command, data, tmp_path):
    np.savez(tmp_path / "d.npz", x=data.train.images, y=data.train.labels)
    network, file = ("--network", f"{modules.__file__}:flat"), "basic-flat.safetensors"
    trained = command("train", "basic", "--data", "d.npz", *network, "--json")
    assert f"digitnet eval {file} --data d.npz --network" in trained.stderr
    scored = command("eval", file, "--data", "d.npz", *network, "--json")
    assert json.loads(scored.stdout)["accuracy"] == json.loads(trained.stdout)["test_accuracy"]
    assert len(command("predict", file, "d.npz", "--rows", "0:3", *network).stdout.splitlines()) == 4
    command("gradcheck", *network, "--samples", 2)
    command("train", "--from", file, *network, "--data", "d.npz", "--epochs", 1, "--train-rows", 200)


def test_a_split_is_a_pytorch_dataset(data):
    images, labels = next(iter(torch.utils.data.DataLoader(data.train, batch_size=8)))
    assert (images.shape, images.dtype, labels.dtype) == ((8, 1, 28, 28), torch.float32, torch.int64)
    assert torch.equal(images.flatten(1), torch.tensor(data.train.images[:8]) / 255)
    assert labels.tolist() == data.train.labels[:8].tolist()
    assert len(list(data.test.take(slice(3)))) == 3

    table = np.random.default_rng(0).normal(1.7e9, 3, (200, 3))
    features = torch.stack([sample for sample, _ in digitnet.load_data((table, np.arange(200) % 2)).train])
    assert features.shape[1:] == (3,) and features.mean().abs() < 0.2 and 0.8 < features.std() < 1.2
