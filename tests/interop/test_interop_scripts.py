import ast
import dataclasses
import functools
import http.server
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import torch

import digitnet
from digitnet.api.exchange import export, import_model
from digitnet.augment.distortion import draw_distortions, elastic_fields
from digitnet.augment.warp import Warper
from digitnet.data import mnist as mnist_package
from digitnet.interop import script_trainer
from digitnet.interop.script import model_script, recipe_script
from digitnet.metrics import least_loss
from digitnet.network.definitions import ACTIVATIONS, LOSSES, OPTIMIZERS
from digitnet.network.initial import initial_weights
from digitnet.recipe import RECIPES, SETTINGS, Recipe
from digitnet.recipe.catalogue import CLASSIC
from digitnet.training.feed import INITIAL, ORDER, random_for
from digitnet.training.focus import Focus

EXAMPLES = Path(__file__).parents[2] / "examples"
SINGLE = [recipe for recipe in RECIPES.values() if recipe.members == 1]
OTHERS = [
    Recipe("step", optimizer="momentum", weight_decay=0.01, schedule="step", step_size=1, init="kaiming"),
    Recipe("smooth", activation="tanh", loss="mse", label_smoothing=0.2, mean=-0.5, std=2, beta2=0.9),
    Recipe("grouped", schedule="linear", warmup=0.3, accumulate=2, optimizer="adamw"),
    Recipe("full", schedule="linear", batch_size=0, optimizer="sgd", learning_rate=0.5),
    Recipe("period", schedule="cosine", cosine_period=5, hidden=()),
    Recipe("local", activation="gelu", locality=20, learning_rate=0.01, accumulate=2),
    Recipe("mixed", hidden=(1,) * len(ACTIVATIONS), activation=list(ACTIVATIONS), init="kaiming"),
    *(Recipe(name, optimizer=name, l1=0.001, rmsprop_alpha=0.9, accumulate=2) for name in OPTIMIZERS),
    *(Recipe(name, loss=name, weight_decay=0.1) for name in LOSSES),
]


def loaded(source, folder):
    names = {"__name__": "script", "__file__": str(folder / "script.py")}
    exec(source, names)
    return names


@pytest.mark.parametrize("recipe", CLASSIC, ids=lambda recipe: recipe.name)
def test_the_examples_are_current(recipe):
    path = EXAMPLES / f"{recipe.name}.py"
    assert path.read_text(encoding="utf-8") == recipe_script(recipe), f"digitnet export {recipe.name} {path}"


@pytest.mark.parametrize("recipe", SINGLE + OTHERS, ids=lambda recipe: recipe.name)
def test_a_script_learns_what_digitnet_learns(recipe, small_mnist, tmp_path, monkeypatch):
    """From the same weights and the same order of rows, with nothing else left to chance."""
    size = recipe.batch_size and 32
    recipe = recipe.replace(
        hidden=(12,) * len(recipe.hidden), epochs=3, batch_size=size, dropout=0, distortion=0, focus=0
    )
    rows = small_mnist.train.take(slice(161))  # leaves one row over
    model = digitnet.train(recipe, dataclasses.replace(small_mnist, train=rows), verbose=False)

    script, lines = loaded(recipe_script(recipe), tmp_path), []
    script["print"] = lines.append

    def order(count, device):
        return torch.tensor(random_for(recipe, ORDER, 0, len(lines)).permutation(count), device=device)

    monkeypatch.setattr(torch, "randperm", order)
    start = initial_weights(model.architecture, recipe, random_for(recipe, INITIAL))
    network, device = script["Network"](), script["DEVICE"]
    network.load_state_dict({name: torch.tensor(tensor) for name, tensor in start.items()})
    script["train"](
        network.to(device),
        torch.tensor(rows.images, device=device),
        torch.tensor(rows.labels).long().to(device),
    )
    # digitnet rounds deskewed training images to bytes, and Adam magnifies small differences.
    tolerance = 0.02 if recipe.deskew else 1e-3
    losses = [float(line.split()[-1]) for line in lines]
    np.testing.assert_allclose(losses, [epoch.loss for epoch in model.history.epochs], tolerance, 1e-4)
    network.load_state_dict(model.to_torch().state_dict())
    found = network.cpu().eval()(torch.tensor(rows.images)).detach()
    np.testing.assert_allclose(found, model.outputs(rows.images), rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("more", [{}, {"accumulate": 2, "loss": "mse"}, {"batch_size": 0}])
def test_a_script_focuses_as_digitnet_does(more, small_mnist, tmp_path, monkeypatch):
    recipe = Recipe(hidden=(12,), focus=0.7, label_smoothing=0.2, epochs=4, **more)
    script, lines = loaded(recipe_script(recipe), tmp_path), []
    ours, theirs = (
        Focus(0.7, 500, least_loss(10, recipe.loss, 0.2)),
        script["Focus"](0.7, 500, script["LEAST_LOSS"], "cpu"),
    )
    losses = np.random.default_rng(0).exponential(0.7, (5, 500)).astype(np.float32)
    for epoch in range(5):
        offset = np.random.default_rng(epoch).random()
        monkeypatch.setattr(torch, "rand", lambda _, offset=offset: np.float64(offset))
        drawn, rows = ours.draw(epoch, np.random.default_rng(epoch)), theirs.draw()
        np.testing.assert_array_equal(np.sort(drawn), rows.cpu())
        ours.record(0, losses[epoch, drawn])
        ours.end_epoch(epoch)
        theirs.record(rows, torch.tensor(losses[epoch], device=rows.device)[rows])
        theirs.end_epoch()

    script["print"], device, data = lines.append, script["DEVICE"], small_mnist.train
    images, labels = torch.tensor(data.images, device=device), torch.tensor(data.labels, device=device).long()
    script["train"](script["Network"]().to(device), images, labels)
    assert float(lines[1].split()[-1]) < float(lines[0].split()[-1]) and len(lines) == 4


def test_a_script_distorts_as_much_as_digitnet(small_mnist, tmp_path):
    images, random = small_mnist.train.images, np.random.default_rng(0)
    fields = elastic_fields((28, 28), random)
    moves = draw_distortions(np.ones(len(images), np.float32), (28, 28), len(fields), random)
    ours = Warper((28, 28), deskew=False, fields=fields).pixels(
        images, np.arange(2000, dtype=np.int32), moves
    )
    script = loaded(recipe_script(Recipe(distortion=1)), tmp_path)
    torch.manual_seed(0)
    theirs = script["distort"](torch.tensor(images).reshape(-1, 1, 28, 28).float(), 1).flatten(1).numpy()
    change = [np.abs(result.astype(float) - images).mean() for result in (ours, theirs)]
    assert change[1] == pytest.approx(change[0], rel=0.04)


def test_a_script_runs_alone_and_its_weights_come_back(cli, mnist, tmp_path):
    (tmp_path / "mine.toml").write_text(
        'base = "default"\nhidden = [48]\nbatchnorm = true\ndeskew = true\ndistortion = 0.5\ndropout = 0.1\n'
        'init = "xavier"\nepochs = 2\nbatch_size = 64\ntrain_rows = 6000\npatience = 1\n'
    )
    cli("export", "mine.toml", "脚本.py")
    assert "import digitnet" not in (tmp_path / "脚本.py").read_text(encoding="utf-8")
    output = subprocess.check_output(
        [sys.executable, "-X", "utf8", "脚本.py"], cwd=tmp_path, encoding="utf-8"
    )
    accuracy = float(output.split("Test accuracy ")[1].split("%")[0]) / 100
    assert accuracy > 0.92 and "validation accuracy" in output

    model = import_model(tmp_path / "脚本-weights.pt", verbose=False)
    assert model.trained.preparation.deskew
    assert np.mean(model.predict(mnist.test.images) == mnist.test.labels) == pytest.approx(accuracy, abs=3e-4)


def test_without_digitnet_a_script_downloads_mnist_once(mnist, tmp_path, monkeypatch):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=mnist_package.__path__[0])
    script = loaded(recipe_script(RECIPES["basic"]), tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        script |= {"find_spec": lambda name: None, "MNIST_URL": f"http://127.0.0.1:{server.server_port}/"}
        script["load_mnist"]("t10k", "cpu")
        server.shutdown()
    images, labels = script["load_mnist"]("t10k", "cpu")
    np.testing.assert_array_equal(images.flatten(1).cpu(), mnist.test.images)
    np.testing.assert_array_equal(labels.cpu(), mnist.test.labels)


@pytest.mark.parametrize("kind", ["images", "features"])
def test_the_script_of_a_model_of_other_data_trains_on_that(kind, small_mnist, tmp_path, monkeypatch, capsys):
    x, labels = small_mnist.train.images.reshape(-1, 28, 28)[:, ::2, ::2], small_mnist.train.labels % 2
    if kind == "features":  # on scales that no single division would suit
        x = np.random.default_rng(0).normal(labels[:, None], 0.5, (2000, 3)) * [1e-3, 1, 1e4] + [0, 1.7e9, 0]
    monkeypatch.chdir(tmp_path)
    np.savez("data.npz", x_train=x[:1500], y_train=labels[:1500], x_test=x[1500:], y_test=labels[1500:])
    model = digitnet.train("basic", "data.npz", epochs=3, verbose=False)
    monkeypatch.setattr(sys, "argv", ["script.py", "data.npz"])
    script = loaded(export(model, "script.py").read_text(encoding="utf-8"), tmp_path)
    script["main"]()
    assert float(capsys.readouterr().out.split("Test accuracy ")[1].split("%")[0]) > 80

    network, samples = script["Network"](), digitnet.load_data("data.npz").test
    network.load_state_dict({name: torch.tensor(tensor) for name, tensor in model.trained.members[0].items()})
    np.testing.assert_allclose(
        network(torch.tensor(samples.images)).detach(), model.outputs(samples), atol=1e-4
    )


def test_the_uncut_script_is_the_default_recipes(tmp_path):
    for name, setting in SETTINGS.items():
        assert getattr(script_trainer, name.upper(), setting.default) == setting.default
    assert repr(script_trainer.Network()) == repr(loaded(recipe_script(Recipe()), tmp_path)["Network"]())


def test_a_script_holds_only_what_its_recipe_uses():
    basic, default = recipe_script(RECIPES["basic"]), recipe_script(RECIPES["default"])
    for word in "Deskew", "distort", "Focus", "LOCALITY", "schedule", "LABEL_SMOOTHING":
        assert word in default and word not in basic


def test_words_from_a_model_file_do_not_become_code(basic_model):
    words = '"""\nraise SystemExit\n"""\\'
    trained = dataclasses.replace(basic_model.trained, recipe=Recipe(words, words))
    assert not any(isinstance(node, ast.Raise) for node in ast.walk(ast.parse(model_script(trained))))
