import dataclasses
import io
import json

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from click.testing import CliRunner

import digitnet
from digitnet.api.exchange import export, import_model
from digitnet.cli.main import program
from digitnet.errors import DigitnetError
from digitnet.network.definitions import ACTIVATIONS


@pytest.fixture(scope="module")
def committee(small_mnist):
    """Deskew, BatchNorm, dropout, a temperature, several members and class names that are not ASCII."""
    data = dataclasses.replace(small_mnist, classes=tuple("零一二三四五六七八九"))
    recipe = digitnet.RECIPES["committee"].replace(hidden=(24, 16), members=2, epochs=3, dropout=0.1)
    return digitnet.train(recipe, data, verbose=False)


@pytest.fixture(params=["basic_model", "committee"])
def model(request):
    return request.getfixturevalue(request.param)


def test_onnx_runtime_gives_the_same_probabilities(model, mnist, tmp_path, capfd):
    content = export(model, tmp_path / "模型.onnx").read_bytes()
    session = onnxruntime.InferenceSession(content)
    images = mnist.test.images[:300].reshape(-1, 28, 28).copy()
    images[1], images[2] = 0, 0
    images[2, 14, 5:20] = 255  # a blank image and a flat stroke have no slant to measure
    for batch in (images[:1], images):
        (found,) = session.run(["probabilities"], {"pixels": batch.astype(np.float32)})
        np.testing.assert_allclose(found, model.predict_proba(batch), atol=2e-5)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == list(model.classes)
    assert b"network.py" not in content, "the file names folders of the machine that wrote it"
    assert capfd.readouterr() == ("", "")


def test_pt_is_the_state_dict_of_to_torch(model, mnist, tmp_path):
    state = torch.load(export(model, tmp_path / "model.pt"), weights_only=True)
    module = model.to_torch()
    for tensor in module.state_dict().values():
        tensor.zero_()
    module.load_state_dict(state)
    images = mnist.test.images[:50]
    np.testing.assert_allclose(module(torch.tensor(images)).detach(), model.outputs(images), atol=1e-4)


@pytest.mark.parametrize("name", ["model.pt", "model.onnx"])
def test_an_export_comes_back_unchanged(name, model, mnist, tmp_path):
    told = {"activation": model.architecture.activation} if name == "model.pt" else {}  # which it says itself
    again = import_model(export(model, tmp_path / name), verbose=False, **told)
    images = mnist.test.images[:50]
    assert again.classes == model.classes
    np.testing.assert_array_equal(again.predict_proba(images), model.predict_proba(images))


def test_weights_that_contradict_their_description_are_refused(basic_model, tmp_path):
    state = torch.load(io.BytesIO(export(basic_model, tmp_path / "a.pt").read_bytes()), weights_only=True)
    state["fc2.bias"] = torch.zeros(3)
    torch.save(state, tmp_path / "b.pt")
    with pytest.raises(DigitnetError, match="description does not fit"):
        import_model(tmp_path / "b.pt")


@pytest.mark.parametrize(
    ("source", "out", "message"),
    [
        ("basic", "model.h5", r"\.onnx, \.pt, \.py or \.html"),
        ("basic", "model.onnx", "train it first"),
        ("committee", "model.py", "one network"),
        ("absent.safetensors", "model.pt", "no model file"),
    ],
)
def test_mistakes_are_named_and_write_nothing(source, out, message, tmp_path):
    with pytest.raises(DigitnetError, match=message):
        export(source, tmp_path / out)
    assert not list(tmp_path.iterdir())


def test_every_activation_runs_in_onnx_runtime_and_opencv(small_mnist, tmp_path):
    names = list(ACTIVATIONS)
    settings = {"hidden": (16,) * len(names), "activation": names, "epochs": 1}
    model, images = (
        digitnet.train("default", small_mnist, verbose=False, **settings),
        small_mnist.test.images[:20],
    )
    path, expected = model.export(tmp_path / "model.onnx"), model.predict_proba(images)
    onnx.checker.check_model(path, full_check=True)
    pixels = images.reshape(-1, 28, 28).astype(np.float32)
    np.testing.assert_allclose(
        onnxruntime.InferenceSession(path).run(None, {"pixels": pixels})[0], expected, atol=2e-5
    )
    network = cv2.dnn.readNetFromONNX(str(path))
    network.setInput(pixels[:, None])
    np.testing.assert_allclose(network.forward(), expected, atol=2e-5)
    assert "GridSample" not in {node.op_type for node in onnx.load(path).graph.node}, "OpenCV 4 lacks it"


@pytest.mark.parametrize("dark_ink", [False, True])
def test_onnx_states_its_input_and_can_take_the_training_data(dark_ink, small_mnist, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images = small_mnist.train.images.reshape(-1, 28, 28) / np.float32(255)
    images = 1 - images if dark_ink else images
    model = digitnet.train(
        "quick", (images, small_mnist.train.labels), epochs=1, out="m.safetensors", verbose=False
    )
    said = CliRunner().invoke(program, ["export", "m.safetensors", "m.onnx"]).stderr
    assert "background is 0 and full ink is 255" in said and "--input training" in said
    said = CliRunner().invoke(program, ["export", "m.safetensors", "m.onnx", "--input", "training"]).stderr
    assert f"background is {dark_ink:d} and full ink is {not dark_ink:d}." in said
    (found,) = onnxruntime.InferenceSession("m.onnx").run(None, {"pixels": images[:50]})
    np.testing.assert_allclose(found, model.predict_proba(images[:50]), atol=2e-5)


@pytest.mark.parametrize("name", ["mine.py", "draw.html"])
def test_an_edited_export_is_kept(name, basic_model, tmp_path):
    path = basic_model.export(tmp_path / name)
    original = basic_model.export(path).read_bytes()
    path.write_bytes(original + b"\nmy edit")
    with pytest.raises(DigitnetError, match="--force"):
        export(basic_model.path, path)
    assert path.read_bytes().endswith(b"my edit")
    assert CliRunner().invoke(program, ["export", str(basic_model.path), str(path), "--force"]).exit_code == 0
    assert path.read_bytes() == original


@pytest.mark.parametrize(("start", "dtype"), [(2000, np.float32), (1.7e9, np.float64)])
def test_onnx_of_a_table_takes_its_columns_unscaled(start, dtype, tmp_path):
    rows = (np.random.default_rng(0).normal(size=(300, 3)) * [10, 0.01, 1] + [start, 0, 5]).astype(dtype)
    model = digitnet.train("basic", (rows, rows[:, 0] > start), epochs=3, verbose=False)
    session = onnxruntime.InferenceSession(model.export(tmp_path / "table.onnx"))
    np.testing.assert_allclose(session.run(None, {"pixels": rows})[0], model.predict_proba(rows), atol=2e-5)
    assert dtype.__name__ in session.get_modelmeta().description
