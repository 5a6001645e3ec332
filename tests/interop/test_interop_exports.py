import dataclasses
import io
import json

import numpy as np
import onnxruntime
import pytest
import torch

import digitnet
from digitnet.api.exchange import export, import_model
from digitnet.errors import DigitnetError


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


def test_pt_comes_back_unchanged(model, mnist, tmp_path):
    again = import_model(export(model, tmp_path / "model.pt"), verbose=False)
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
