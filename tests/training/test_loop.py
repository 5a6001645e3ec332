"""The loop, against a training loop written the way tutorials write it."""

import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import digitnet
from digitnet.data.dataset import Split
from digitnet.network.architecture import Architecture
from digitnet.network.initial import initial_weights
from digitnet.training.batches import cut_epoch, cut_steps
from digitnet.training.feed import INITIAL, ORDER, random_for
from digitnet.training.schedules import learning_rates


def train(data, recipe="basic", **options):
    return digitnet.train(recipe, data, verbose=False, **options)


def tutorial_loop(recipe, data, row_weights):
    network = Architecture.from_recipe(recipe, 784, 10)
    norm = nn.BatchNorm1d(24) if recipe.batchnorm else nn.Identity()
    module = nn.ModuleDict({"fc1": nn.Linear(784, 24), "bn1": norm, "fc2": nn.Linear(24, 10)})
    start = initial_weights(network, recipe, random_for(recipe, INITIAL))
    module.load_state_dict({name: torch.tensor(tensor) for name, tensor in start.items()})
    optimizer = torch.optim.SGD(module.parameters(), recipe.learning_rate, momentum=0.9)
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
    count, epoch_losses = recipe.train_rows, []
    images, labels = torch.tensor(data.train.images) / 255, torch.tensor(data.train.labels).long()
    for epoch in range(recipe.epochs):
        order = torch.tensor(random_for(recipe, ORDER, 0, epoch).permutation(count))
        batches, total = list(order.split(recipe.batch_size or count)), 0
        if recipe.batchnorm and len(batches[-1]) == 1:
            batches[-2:] = [torch.cat(batches[-2:])]
        for first in range(0, len(batches), recipe.accumulate):
            group = batches[first : first + recipe.accumulate]
            for rows in group:
                outputs = module.fc2(module.bn1(module.fc1((images[rows] - 0.1307) / 0.3081)).tanh())
                losses = nn.functional.cross_entropy(outputs, labels[rows], reduction="none")
                (losses @ row_weights[rows] / row_weights[torch.cat(group)].sum()).backward()
                total += losses.sum().item()
            optimizer.step()
            optimizer.zero_grad()
        schedule.step()
        epoch_losses.append(total / count)
    return module.state_dict(), epoch_losses


@pytest.mark.parametrize("engine", ["numba", "torch"])
@pytest.mark.parametrize(
    ("settings", "weighted"),
    [
        ({"train_rows": 65, "batchnorm": True}, False),  # a last batch of one
        ({"train_rows": 430, "batchnorm": True, "accumulate": 4}, False),  # a short last group
        ({"train_rows": 1000, "batch_size": 100, "accumulate": 3}, True),
        ({"train_rows": 700, "batch_size": 0}, False),
    ],
)
def test_a_run_equals_a_tutorial_loop(small_mnist, engine, settings, weighted):
    shared = {"hidden": 24, "activation": "tanh", "optimizer": "momentum", "learning_rate": 0.05, "epochs": 3}
    shared |= {"schedule": "step", "step_size": 1, "step_factor": 0.5}
    weights = np.where(small_mnist.train.labels < 3, 5, 1).astype("f4") if weighted else None
    model = train(small_mnist, engine=engine, row_weights=weights, **shared, **settings)
    state, losses = tutorial_loop(
        model.recipe, small_mnist, torch.tensor(weights) if weighted else torch.ones(2000)
    )
    assert [epoch.loss for epoch in model.history.epochs] == pytest.approx(losses, rel=1e-4)
    assert model.trained.members[0].keys() == state.keys() == model.to_torch().state_dict().keys()
    for name, tensor in model.trained.members[0].items():
        np.testing.assert_allclose(tensor, state[name], atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize(
    ("settings", "theirs"),
    [
        ({"schedule": "step", "step_size": 3, "step_factor": 0.3}, ("StepLR", 3, 0.3)),
        ({"schedule": "cosine"}, ("CosineAnnealingLR", 10)),
        ({"schedule": "cosine", "cosine_period": 4}, ("CosineAnnealingLR", 4)),
    ],
)
def test_schedules_are_pytorchs(settings, theirs):
    recipe = digitnet.Recipe(epochs=10, **settings)
    optimizer = torch.optim.SGD([torch.zeros(1)], recipe.learning_rate)
    schedule = getattr(torch.optim.lr_scheduler, theirs[0])(optimizer, *theirs[1:])
    for epoch in range(10):
        assert learning_rates(recipe, epoch, 2) == pytest.approx(schedule.get_last_lr() * 2, abs=1e-12)
        optimizer.step()
        schedule.step()


def test_the_linear_schedule_warms_up_and_falls_each_step():
    recipe = digitnet.Recipe(schedule="linear", warmup=1 / 3, learning_rate=1, epochs=2)
    assert [*learning_rates(recipe, 0, 3), *learning_rates(recipe, 1, 3)] == [0.5, 1, 1, 0.75, 0.5, 0.25]


@pytest.mark.parametrize(
    ("settings", "theirs"),
    [
        ({}, lambda weight: weight),
        (
            {"init": "xavier", "init_gain": 1.4, "init_bias": 0.01},
            lambda weight: nn.init.xavier_normal_(weight, 1.4),
        ),
        ({"init": "kaiming", "init_bias": 0.01}, nn.init.kaiming_normal_),
    ],
)
def test_initial_weights_have_pytorchs_distribution(settings, theirs):
    ours = initial_weights(Architecture(300, (), 900), digitnet.Recipe(**settings), np.random.default_rng(0))
    torch.manual_seed(0)
    layer, points = nn.Linear(300, 900).requires_grad_(False), [0.01, 0.2, 0.8, 0.99]
    expected = np.quantile(theirs(layer.weight), points)
    np.testing.assert_allclose(np.quantile(ours["fc1.weight"], points), expected, rtol=0.02)
    biases = [0.01] * 4 if settings else np.quantile(layer.bias, points)
    np.testing.assert_allclose(np.quantile(ours["fc1.bias"], points), biases, rtol=0.15)


@pytest.mark.parametrize("length", [1, 2, 5, 100])
def test_runs_cover_an_epoch_in_whole_updates_or_parts_of_one(length):
    batches = cut_epoch(3001, digitnet.Recipe(batch_size=700), largest_batch=256)
    runs = [batches[run] for run in cut_steps(batches, 0, length, whole=False)]
    assert np.array_equal(np.concatenate(runs), batches)
    for run in runs:
        assert len(run) <= length
        assert len(set(run["update"])) == 1 or (run["applies"][-1] and not run["adds"][0])


def test_history(basic_model):
    history = basic_model.history
    assert [step.step for step in history.steps] == [1, *range(100, 938, 100)]
    assert history.steps[0].loss == pytest.approx(np.log(10), abs=0.1)
    assert history.epochs[0].step == history.layers[-1].step == 938 and history.layers[0].step == 1
    assert history.test_accuracy == basic_model.evaluate().accuracy > 0.95


def test_validation_rows_are_not_trained_on_and_the_best_epoch_is_kept(small_mnist):
    noise = np.random.default_rng(0).integers(10, size=2000, dtype=np.int32)
    data = dataclasses.replace(small_mnist, train=Split(small_mnist.train.images, noise))
    settings = {"validation": 500, "learning_rate": 0.003}
    model = train(data, epochs=200, patience=25, **settings)
    epochs = model.history.epochs
    best = max(epochs, key=lambda epoch: (epoch.validation_accuracy, -epoch.validation_loss))
    assert (
        epochs[-1].accuracy > 0.7 and best.validation_accuracy < 0.16
    )  # random labels can only be memorised
    assert len(epochs) == best.number + 25
    np.testing.assert_array_equal(
        model.outputs(data.test), train(data, epochs=best.number, **settings).outputs(data.test)
    )


@pytest.mark.parametrize("engine", ["numba", "torch"])
def test_divergence_names_the_step_and_leaves_the_earlier_file(small_mnist, tmp_path, engine):
    out = tmp_path / "model.safetensors"
    out.write_bytes(b"earlier")
    with pytest.raises(digitnet.DivergedError, match=r"at step \d+\. Try a lower rate"):
        train(small_mnist, "linear", learning_rate=50, out=out, engine=engine)
    assert list(tmp_path.iterdir()) == [out] and out.read_bytes() == b"earlier"


def test_one_image_and_a_batch_give_the_same_answer(small_mnist):
    model, images = train(small_mnist, "deep", epochs=1, deskew=True), small_mnist.test.images
    singles = np.concatenate([model.predict_proba(image.reshape(28, 28)) for image in images[:20]])
    np.testing.assert_array_equal(singles, model.predict_proba(images)[:20])


@pytest.mark.parametrize("settings", [{}, {"loss": "mse"}, {"label_smoothing": 0.2}])
def test_confidence_matches_accuracy_for_every_loss(mnist, settings):
    model = train(mnist, epochs=1, train_rows=20_000, **settings)
    assert model.predictions(mnist).confidences.mean() == pytest.approx(model.history.test_accuracy, abs=0.02)


def test_a_committee_is_the_mean_of_different_networks(small_mnist, tmp_path):
    model = digitnet.load(train(small_mnist, "quick", members=3).save(tmp_path / "three.safetensors"))
    module, images = model.to_torch(), torch.tensor(small_mnist.test.images)
    outputs = torch.stack([member(images) for member in module.members]).detach()
    assert model.parameters == sum(parameter.numel() for parameter in module.parameters())
    assert not torch.allclose(outputs[0], outputs[1], atol=0.1)
    np.testing.assert_allclose(model.outputs(small_mnist.test), outputs.mean(dim=0), atol=1e-3)


def test_a_format_1_checkpoint_keeps_the_settings_that_its_recipe_had(tmp_path, capsys):
    """`quick` has changed since. The losses are those of the same run, unbroken, in that release."""
    shutil.copy(Path(__file__).with_name("format-1") / "quick-753bc09d.checkpoint", tmp_path)
    out = tmp_path / "quick.safetensors"
    history = digitnet.train("quick", out=out, resume=True, hidden="4", train_rows=500).history
    assert "Resuming" in capsys.readouterr().err
    assert (history.epochs[-1].loss, history.test_loss) == pytest.approx((2.153126, 2.149190), abs=1e-4)


def test_many_short_epochs_on_a_table_take_few_lines(capsys):
    table = np.random.default_rng(0).normal(size=(150, 5))
    model = digitnet.train("quick", (table, table[:, 0] > 0), hidden="8")
    lines = capsys.readouterr().err.splitlines()
    assert len(model.history.epochs) > 50 and sum(line.startswith("Epoch") for line in lines) < 30
    (adapted,) = (line for line in lines if line.startswith("Adapted"))
    assert adapted.split(": ")[1].split()[::2] == ["--epochs", "--batch-size"]
