"""The Python calls that the studio is built on."""

import re

import numpy as np
import pytest
import torch
from PIL import Image

import digitnet
from digitnet import DigitnetError
from digitnet.draw import draw_page
from digitnet.files import never_a_formula


def enlarged(row):
    return Image.fromarray(255 - row.reshape(28, 28)).resize((140, 140), Image.Resampling.BICUBIC)


@pytest.mark.parametrize(("activation", "batchnorm"), [("relu", True), ("sigmoid", False), ("tanh", True)])
def test_a_neurons_arithmetic_is_pytorchs(small_mnist, activation, batchnorm):
    settings = {"hidden": (20, 12), "activation": activation, "batchnorm": batchnorm, "epochs": 1}
    model = digitnet.train("basic", small_mnist, verbose=False, **settings)
    image, module, seen = small_mnist.test.images[0].reshape(28, 28), model.to_torch(), {}
    for name, part in module.named_modules():
        part.register_forward_hook(
            lambda _, given, made, name=name: seen.update({name: (given[0][0], made[0])})
        )
    with torch.no_grad():
        module(torch.tensor(image, dtype=torch.float32)[None])

    trace = digitnet.trace(model, image)
    assert trace.answer == seen["fc3"][1].argmax()
    np.testing.assert_allclose(trace.pixels, image.ravel(), atol=1e-3)
    for layer, unit in [(1, 19), (2, 0), (3, 7)]:
        neuron = trace.neuron(layer, unit)
        inputs, sums = seen[f"fc{layer}"]
        np.testing.assert_allclose(neuron.inputs, inputs, atol=1e-4)
        assert neuron.products.sum() + neuron.bias == pytest.approx(neuron.sum, abs=1e-4)
        assert neuron.sum == pytest.approx(float(sums[unit]), abs=1e-4)
        outputs = seen[f"fc{layer + 1}"][0] if layer < 3 else sums
        assert neuron.output == pytest.approx(float(outputs[unit]), abs=1e-4)
        if batchnorm and layer < 3:
            assert neuron.normalisation.result == pytest.approx(float(seen[f"bn{layer}"][1][unit]), abs=1e-4)
        else:
            assert neuron.normalisation is None


def test_the_evidence_adds_up_to_what_the_ink_did_to_the_winning_output(small_mnist):
    model = digitnet.train(digitnet.RECIPES["default"], small_mnist, hidden=(32, 32), epochs=3, verbose=False)
    rows = small_mnist.test.images[:20]
    outputs, blank = model.outputs(rows), model.predictor.outputs(np.zeros_like(rows[:1]))[0]
    rise = outputs.max(axis=1) - blank[outputs.argmax(axis=1)]
    evidence = model.evidence(rows)
    np.testing.assert_allclose(evidence.sum(axis=1), rise, atol=0.1 * rise.mean())
    np.testing.assert_allclose(digitnet.trace(model, rows[-1]).evidence, evidence[-1], atol=1e-4)


def test_a_users_own_module_has_no_draw_page(small_mnist, new_workspace, tmp_path):
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(784, 10))
    model = digitnet.train("basic", small_mnist, network=network, epochs=1, train_rows=64, verbose=False)
    with pytest.raises(DigitnetError, match=r"Draw page.*PyTorch module"):
        draw_page(model.trained, "mine")
    with pytest.raises(DigitnetError, match=r"Draw page.*PyTorch module"):
        new_workspace(model.save(tmp_path / "mine.safetensors"))


def test_trace_refuses_many_images_and_missing_neurons(basic_model, mnist):
    with pytest.raises(DigitnetError, match="one image"):
        digitnet.trace(basic_model, mnist.test.images[:2])
    trace = digitnet.trace(basic_model, mnist.test.images[0])
    for place in [(0, 0), (3, 0), (1, 128), (2, -1)]:
        with pytest.raises(DigitnetError, match="has no unit"):
            trace.neuron(*place)


@pytest.mark.parametrize("recipe", ["basic", "deep", "default"])
def test_recording_curves_changes_no_weight(small_mnist, recipe):
    settings = {"hidden": (24, 16), "epochs": 3, "validation": 200, "batch_size": 16, "members": 2}
    recorder = digitnet.CurveRecorder(20)
    watched = digitnet.train(digitnet.RECIPES[recipe], small_mnist, observer=recorder, **settings)
    plain = digitnet.train(digitnet.RECIPES[recipe], small_mnist, verbose=False, **settings)
    for ours, theirs in zip(watched.trained.members, plain.trained.members, strict=True):
        for name, tensor in theirs.items():
            np.testing.assert_array_equal(ours[name], tensor)

    points, epochs = recorder.points, plain.history.epochs
    assert len(points) > 12 and points[-1].epochs == 6
    assert points[-1].validation_loss == pytest.approx(epochs[-1].validation_loss)
    spans = np.diff([0, *(point.epochs for point in points)])
    for field in ("loss", "accuracy"):  # every row is counted once
        total = spans @ [getattr(point, field) for point in points]
        assert total == pytest.approx(sum(getattr(epoch, field) for epoch in epochs))


def test_saved_drawings_are_a_data_set_and_none_is_replaced(tmp_path, mnist, basic_model):
    folder = tmp_path / "我的数字"
    pictures, labels = [enlarged(row) for row in mnist.test.images[:4]], mnist.test.labels[:4]
    paths = [digitnet.save_drawing(*pair, folder) for pair in zip(pictures, labels, strict=True)]
    second = digitnet.save_drawing(pictures[0], 7, folder)
    paths[0].unlink()  # so the next number is taken
    third = digitnet.save_drawing(pictures[0], 7, folder)
    assert second != third and second.exists() and third.parent == folder / "7"
    evaluation = basic_model.evaluate(folder)
    assert (evaluation.count, evaluation.accuracy) == (5, 1)


def test_any_label_makes_one_ordinary_folder_inside_the_chosen_one(tmp_path, mnist):
    labels = ["..", "../7", "a/b", "a\\b", "C:", "nul", "COM1.x", "7.", ".7", "7\n"]
    paths = [
        digitnet.save_drawing(enlarged(mnist.test.images[0]), label, tmp_path / "digits") for label in labels
    ]
    assert {path.resolve().parent.parent for path in paths} == {(tmp_path / "digits").resolve()}
    names = {path.parent.name for path in paths}
    assert len(names) == len(labels) and not any(
        re.search(r"^\.|\.$|[\\:\n]|^(nul|COM1)", name) for name in names
    )


def test_a_blank_drawing_is_not_saved(tmp_path):
    with pytest.raises(DigitnetError, match="blank"):
        digitnet.save_drawing(Image.new("L", (50, 50), 255), 7, tmp_path)


def test_text_is_never_a_formula_and_a_signed_number_stays_a_number():
    for text in ("=1+1", " =1", "\t@x", "-1+1", "+A1", '"=1"'):
        assert never_a_formula(text) == f"'{text}"
    for text in ("-3.5", "+7,700", "-", "007", "1-2", ""):
        assert never_a_formula(text) == text
