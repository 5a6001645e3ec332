import argparse
import json
import sys
import types
from collections import OrderedDict

import numpy as np
import pytest
import safetensors.torch
import torch
from click.testing import CliRunner
from PIL import Image
from torch import nn

import digitnet
from digitnet.api.exchange import export, import_model
from digitnet.cli.main import program

STANDARD = {"scale": 255, "mean": 0.1307, "std": 0.3081}


def trained(network, images, labels, *, loss=nn.functional.cross_entropy, epochs=3):
    """Trained as a tutorial would, on images that are scaled already."""
    optimizer = torch.optim.Adam(network.parameters(), 0.003, fused=True)
    for _ in range(epochs):
        for rows in torch.randperm(len(labels)).split(100):
            optimizer.zero_grad()
            loss(network(images[rows]), labels[rows]).backward()
            optimizer.step()
    return network.eval()


def scaled(pixels, scale=255, mean=0, std=1):
    return (torch.tensor(pixels).flatten(1) / scale - mean) / std


def on_mnist(network, mnist, scaling, **options):
    rows = mnist.train.take(slice(10_000))
    return trained(network, scaled(rows.images, **scaling), torch.tensor(rows.labels).long(), **options)


def assert_same(model, network, pixels, scaling):
    expected = network(scaled(pixels, **scaling)).detach()
    np.testing.assert_allclose(model.outputs(pixels), expected, rtol=1e-4, atol=2e-4)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def pixels(mnist):
    return mnist.test.images[:200]


@pytest.fixture(scope="module")
def tutorial(mnist):
    """A network with a class of its own, whose layers are declared out of order."""
    home = types.ModuleType("tutorial")

    class Net(nn.Module):
        __module__, __qualname__ = "tutorial", "Net"

        def __init__(self):
            super().__init__()
            self.classifier = nn.Linear(24, 10)
            self.layers = nn.ModuleList([nn.Sequential(nn.Flatten(), nn.Linear(784, 32)), nn.Linear(32, 24)])
            self.drop, self.criterion, self.act = nn.Dropout(0.1), nn.CrossEntropyLoss(), nn.functional.relu

        def forward(self, x):
            for layer in self.layers:
                x = self.drop(self.act(layer(x)))
            return self.classifier(x)

    home.Net = Net
    torch.manual_seed(0)
    return on_mnist(Net(), mnist, STANDARD), home


def save(contents, path, home, **options):
    """Saved where its class is known, to be read where it is not."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "tutorial", home)
        torch.save(contents, path, **options)


def checkpoint(network):
    optimizer = torch.optim.Adam(network.parameters())
    for parameter in network.parameters():
        optimizer.state[parameter]["exp_avg"] = torch.zeros_like(parameter)
    return {
        "epoch": 3,
        "accuracy": np.float64(0.9),
        "losses": np.ones(5),
        "args": argparse.Namespace(lr=0.1),
        "confusion": torch.eye(10),
        "optimizer_state": optimizer.state_dict(),
        "optimizer": optimizer,
        "run": {"model_state_dict": network.state_dict()},
    }


FORMS = {
    "state_dict": lambda network: network.state_dict(),
    "parallel": lambda network: {f"module.{name}": value for name, value in network.state_dict().items()},
    "double": lambda network: {name: value.double() for name, value in network.state_dict().items()},
    "checkpoint": checkpoint,
    "whole": lambda network: network,
    "whole in a checkpoint": lambda network: {"net": network, "epoch": 1},
    "from scratch": lambda network: [parameter.detach().t() for parameter in network.parameters()],
}


@pytest.mark.parametrize("form", [*FORMS, "old format", "safetensors"])
def test_every_way_of_saving_gives_the_same_model(form, tutorial, pixels, tmp_path):
    (network, home), path = tutorial, tmp_path / "模型.pkl"
    if form == "safetensors":
        path.write_bytes(safetensors.torch.save(network.state_dict()))
    elif form == "old format":
        save(network.state_dict(), path, home, _use_new_zipfile_serialization=False)
    else:
        save(FORMS[form](network), path, home)
    allowed = set(torch.serialization.get_safe_globals())
    model = import_model(path, activation="relu", deskew=False, **STANDARD, verbose=False)
    assert_same(model, network, pixels, STANDARD)
    assert set(torch.serialization.get_safe_globals()) == allowed


def test_the_command_asks_for_the_activation_and_measures_the_rest(tutorial, pixels, tmp_path, monkeypatch):
    network, home = tutorial
    monkeypatch.chdir(tmp_path)
    save(network, tmp_path / "net.pkl", home)
    (tmp_path / "net.safetensors").write_text("earlier work")
    result = CliRunner().invoke(program, ["import", "net.pkl"], input="\n")
    assert result.exit_code == 1 and "add: --activation relu" in result.stderr

    monkeypatch.setattr("digitnet.cli.import_model.at_terminal", lambda: True)
    result = CliRunner().invoke(program, ["import", "net.pkl", "--json"], input="\n")
    assert "[relu]" in result.stderr
    assert "--activation relu --scale 255 --mean 0.1307 --std 0.3081\n" in result.stderr
    model = digitnet.load(json.loads(result.stdout)["model"])
    expected = network(scaled(pixels, **STANDARD)).softmax(dim=1).detach()
    np.testing.assert_allclose(model.predict_proba(pixels), expected, atol=1e-5)
    assert (tmp_path / "net.safetensors").read_text() == "earlier work"

    result = CliRunner().invoke(program, ["import", "net.pkl", "--activation", "relu", "--out", "net.pkl"])
    assert result.exit_code == 1 and "also an input" in result.stderr


def test_a_half_trained_network_is_not_guessed_at(mnist, pixels, tmp_path):
    network, rows = two_layers(nn.Tanh()), mnist.train.take(slice(1000))
    trained(network, scaled(rows.images), torch.tensor(rows.labels).long(), epochs=1)
    torch.save(network.state_dict(), tmp_path / "net.pt")
    with pytest.raises(digitnet.DigitnetError, match="cannot decide"):
        import_model(tmp_path / "net.pt", activation="tanh")
    assert_same(import_model(tmp_path / "net.pt", activation="tanh", scale=255), network, pixels, {})


def test_a_linear_network_with_huge_outputs_does_not_pass_for_another_scale(mnist, tmp_path):
    """With raw pixels its outputs are 255 times the usual size, and with pixel / 255 they look right."""
    network = on_mnist(nn.Linear(784, 10, bias=False), mnist, {}, epochs=6)
    torch.save(network.state_dict(), tmp_path / "net.pt")
    with pytest.raises(digitnet.DigitnetError, match=r"(?s)cannot decide.*--scale 1 "):
        import_model(tmp_path / "net.pt")


def two_layers(*between):
    return nn.Sequential(nn.Linear(784, 48), *between, nn.Linear(48, 10))


@pytest.mark.parametrize(
    ("between", "scaling", "asked"),
    [
        (lambda: [nn.GELU()], {}, "gelu"),
        (lambda: [nn.SiLU()], {"mean": 0.5, "std": 0.5}, "silu"),
        (lambda: [nn.Tanh()], {}, None),
        (lambda: [nn.Sigmoid()], STANDARD, None),
        (list, STANDARD, None),
        (lambda: [nn.BatchNorm1d(48), nn.ReLU()], {"scale": 1}, "relu"),
        (lambda: [nn.ReLU(), nn.BatchNorm1d(48), nn.Dropout(0.2)], {}, "relu"),
        (lambda: [nn.ReLU(), nn.Linear(48, 48), nn.Tanh()], STANDARD, "relu,tanh"),
    ],
)
def test_files_with_the_same_keys_are_measured_or_asked_about(
    between, scaling, asked, mnist, pixels, tmp_path
):
    network = on_mnist(two_layers(*between()), mnist, scaling)
    torch.save(network.state_dict(), tmp_path / "net.pt")
    if asked:
        with pytest.raises(digitnet.DigitnetError, match="--activation relu"):
            import_model(tmp_path / "net.pt")
    assert_same(import_model(tmp_path / "net.pt", activation=asked, verbose=False), network, pixels, scaling)


def test_a_squared_error_network_gets_honest_confidences(mnist, pixels, tmp_path):
    def loss(outputs, labels):
        return nn.functional.mse_loss(outputs, nn.functional.one_hot(labels, 10).float())

    network = on_mnist(two_layers(nn.Sigmoid()), mnist, {}, loss=loss)
    torch.save(network.state_dict(), tmp_path / "net.pt")
    model = import_model(tmp_path / "net.pt", verbose=False)
    assert_same(model, network, pixels, {})
    accuracy = np.mean(model.predict(pixels) == mnist.test.labels[:200])
    assert model.predict_proba(pixels).max(axis=1).mean() == pytest.approx(accuracy, abs=0.06)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc1, self.fc2, self.fc3 = nn.Linear(784, 32), nn.Linear(32, 32), nn.Linear(32, 10)

    def forward(self, x):
        x = self.fc1(x).relu()
        return self.fc3(x + self.fc2(x).relu())


def test_a_residual_link_is_noticed_and_needs_its_code(mnist, pixels, tmp_path):
    network = on_mnist(Residual(), mnist, STANDARD)
    torch.save(network.state_dict(), tmp_path / "net.pt")
    for options in ({}, {"activation": "relu"}, {"activation": "relu", **STANDARD}):
        with pytest.raises(digitnet.DigitnetError, match=r"residual link.*network="):
            import_model(tmp_path / "net.pt", **options)
    import_model(tmp_path / "net.pt", network=Residual, verbose=False).save(tmp_path / "m.safetensors")
    assert_same(digitnet.load(tmp_path / "m.safetensors", network=Residual), network, pixels, STANDARD)
    Residual().load_state_dict(torch.load(export(tmp_path / "m.safetensors", tmp_path / "again.pt")))
    with pytest.raises(digitnet.DigitnetError, match="your own PyTorch module"):
        export(tmp_path / "m.safetensors", tmp_path / "m.onnx")


def test_a_convolutional_module_is_run_as_it_is(mnist, pixels):
    layers = nn.Conv2d(1, 6, 5, stride=3), nn.ReLU(), nn.Flatten(), nn.Linear(384, 10), nn.LogSoftmax(dim=1)
    network = on_mnist(nn.Sequential(nn.Unflatten(1, (1, 28, 28)), *layers), mnist, STANDARD)
    assert_same(import_model(network[1:], verbose=False), network, pixels, STANDARD)


def test_learning_from_deskewed_images_is_noticed(mnist, tmp_path):
    model = digitnet.train("basic", epochs=1, deskew=True, verbose=False)
    np.savez(tmp_path / "net.npz", **model.trained.members[0])
    with pytest.raises(digitnet.DigitnetError, match="add --deskew"):
        import_model(tmp_path / "net.npz", activation="relu")
    again = import_model(tmp_path / "net.npz", activation="relu", deskew=True, verbose=False)
    assert again.trained.preparation == model.trained.preparation


@pytest.mark.parametrize("outputs", [1, 2])
def test_a_network_of_two_classes(outputs, mnist, tmp_path):
    def loss(z, labels):
        return nn.functional.cross_entropy(nn.functional.pad(z, (2 - outputs, 0)), labels)

    rows = mnist.train.take(np.flatnonzero(np.isin(mnist.train.labels, (3, 8))))
    network = nn.Sequential(nn.Linear(784, 16), nn.ReLU(), nn.Linear(16, outputs))
    trained(network, scaled(rows.images, **STANDARD), torch.tensor(rows.labels == 8).long(), loss=loss)
    torch.save(network.state_dict(), path := tmp_path / "net.pt")
    with pytest.raises(digitnet.DigitnetError, match="--classes"):
        import_model(path, activation="relu", data="mnist")
    z = network(scaled(rows.images[:50], **STANDARD)).detach()
    for options in ({"data": "mnist", "classes": [3, 8]}, {"data": (rows.images, rows.labels)}):
        model = import_model(path, activation="relu", verbose=False, **options)
        expected = z.sigmoid() if outputs == 1 else z.softmax(dim=1)
        np.testing.assert_allclose(model.predict_proba(rows.images[:50])[:, 1], expected[:, -1], atol=1e-5)
        assert model.classes == ("3", "8")


def test_pictures_are_resized_as_the_network_needs(tutorial, mnist, tmp_path):
    rows = mnist.train.take(slice(300))
    for number, (image, label) in enumerate(zip(rows.images, rows.labels, strict=True)):
        (folder := tmp_path / "pictures" / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image.reshape(28, 28)).resize((40, 40)).save(folder / f"{number}.png")
    torch.save(tutorial[0].state_dict(), tmp_path / "net.pt")
    model = import_model(tmp_path / "net.pt", activation="relu", data=tmp_path / "pictures", **STANDARD)
    assert_same(model, tutorial[0], rows.images, STANDARD)
    assert model.evaluate(tmp_path / "pictures").accuracy > 0.85


@pytest.mark.parametrize("dark_ink", [False, True])
def test_own_data_gives_the_size_the_classes_and_the_polarity(dark_ink, mnist, tmp_path):
    chosen = np.flatnonzero(mnist.train.labels < 3)[:3000]
    images, labels = mnist.train.images[chosen].reshape(-1, 28, 28)[:, ::2, ::2], mnist.train.labels[chosen]
    images = 255 - images if dark_ink else images
    network = nn.Sequential(nn.Linear(196, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Linear(16, 3))
    trained(network, scaled(images), torch.tensor(labels).long())
    torch.save(network.state_dict(), tmp_path / "net.pt")
    data = images, np.array(list("abc"))[labels]
    model = import_model(tmp_path / "net.pt", activation="relu", data=data, verbose=False)
    assert model.classes == ("a", "b", "c")
    assert_same(model, network, images[:100], {})


def test_a_sequential_model_needs_only_its_scaling(tmp_path):
    layers = (
        nn.BatchNorm1d(5),
        nn.Linear(5, 8),
        nn.Tanh(),
        nn.BatchNorm1d(8, eps=0.1),
        nn.Linear(8, 3, bias=False),
    )
    network, rows = nn.Sequential(*layers, nn.Softmax(dim=1)), torch.randn(20, 5) * 3 + 1
    network(rows)
    torch.save(network.eval(), tmp_path / "net.pt")
    model = import_model(tmp_path / "net.pt", scale=1, classes="x, y, z", verbose=False)
    assert model.classes == ("x", "y", "z")
    np.testing.assert_allclose(model.predict_proba(rows.numpy()), network(rows).detach(), atol=1e-5)


def test_key_chooses_among_networks(tmp_path):
    first, second, rows = nn.Linear(5, 3), nn.Linear(5, 3), torch.randn(4, 5)
    torch.save(OrderedDict(last=first.state_dict(), best=second.state_dict()), tmp_path / "two.pt")
    with pytest.raises(digitnet.DigitnetError, match="--key: 'last', 'best'"):
        import_model(tmp_path / "two.pt", scale=1)
    model = import_model(tmp_path / "two.pt", scale=1, key="best", verbose=False)
    np.testing.assert_allclose(model.outputs(rows.numpy()), second(rows).detach(), atol=1e-5)


@pytest.mark.parametrize("standardised", [False, True])
def test_a_scaler_of_columns_is_noticed(standardised):
    z = torch.randn(2000, 3)
    rows, labels = z * torch.tensor([1, 2, 0.5]) + 1, (z.sum(dim=1) + 0.5 * torch.randn(2000) > 0).long()
    network = trained(nn.Linear(3, 2), z if standardised else rows, labels, epochs=60)
    data = rows.numpy(), labels.numpy()
    if standardised:
        with pytest.raises(digitnet.DigitnetError, match="scaled one by one"):
            import_model(network, data=data)
    else:
        assert_same(import_model(network, data=data), network, data[0], {"scale": 1})
