import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file

import digitnet
from digitnet.files import csv_bytes, write_atomically

FIXTURES = Path(__file__).with_name("format-1")
FIXTURE = FIXTURES / "committee.safetensors"


def rewritten(path, tensors=None, **changes):
    with safetensors.safe_open(FIXTURE, "numpy") as file:
        metadata = {name: value for name, value in (file.metadata() | changes).items() if value is not None}
    safetensors.numpy.save_file(tensors or safetensors.numpy.load_file(FIXTURE), path, metadata)
    return path


def test_a_format_1_file_opens_whole_and_predicts_as_it_did(mnist):
    model, expected = digitnet.load(FIXTURE), json.loads((FIXTURES / "probabilities.json").read_text())
    np.testing.assert_allclose(model.predict_proba(mnist.test.images[:5]), expected, atol=1e-4)
    assert model.recipe.members == 2 and len(model.history.epochs) == 4 and model.history.layers


def test_a_format_1_checkpoint_is_found_and_ends_as_its_run_did(small_mnist, tmp_path, capsys):
    """It was stopped in its last epoch. The losses are those of the same run, unbroken."""
    shutil.copy(FIXTURES / "run-6617918c.checkpoint", tmp_path)
    network = {"hidden": "6", "activation": "gelu", "locality": 5}
    run = {"optimizer": "adam", "epochs": 4, "focus": 0.5, "patience": 4}
    out = tmp_path / "run.safetensors"
    history = digitnet.train("batchnorm", small_mnist, out=out, resume=True, **network, **run).history
    assert "Resuming" in capsys.readouterr().err
    assert (history.epochs[-1].loss, history.test_loss) == pytest.approx((0.649060, 1.222880), abs=1e-4)


def test_tensors_load_into_the_pytorch_module(mnist):
    model, images = digitnet.load(FIXTURE), mnist.test.images[:100]
    module = model.to_torch()
    module.load_state_dict(load_file(FIXTURE))
    np.testing.assert_allclose(module(torch.tensor(images)).detach(), model.outputs(images), atol=1e-3)


def test_saving_keeps_everything(basic_model, mnist):
    for again in digitnet.load(basic_model.path), pickle.loads(pickle.dumps(basic_model)):
        assert (again.history, again.recipe, again.classes) == (
            basic_model.history,
            basic_model.recipe,
            tuple("0123456789"),
        )
        np.testing.assert_array_equal(again.outputs(mnist.test), basic_model.outputs(mnist.test))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: None, "no model file"),
        (lambda path: path.write_bytes(FIXTURE.read_bytes()[:-9]), "truncated"),
        (lambda path: torch.save({}, path), "digitnet import"),
        (lambda path: rewritten(path, digitnet_format=None), "not a digitnet model"),
        (lambda path: rewritten(path, digitnet_format="3"), "newer.*Upgrade"),
        (lambda path: rewritten(path, classes='["a"]'), "class names"),
        (
            lambda path: rewritten(path, {"members.0.fc1.bias": np.zeros(3, "f4")}),
            "should be .* but is missing",
        ),
    ],
)
def test_a_bad_file_gets_a_clear_error(tmp_path, spoil, message):
    spoil(tmp_path / "model")
    with pytest.raises(digitnet.DigitnetError, match=message):
        digitnet.load(tmp_path / "model")


def opens_and_works_or_is_refused(path):
    try:
        model = digitnet.load(path)
    except digitnet.DigitnetError as error:
        assert path.name in str(error)
    else:
        assert model.outputs(np.eye(28, dtype=np.uint8)[::-1] * 255).shape == (1, 10)
        assert repr(model) and model._repr_html_()


@settings(max_examples=200)
@given(st.lists(st.tuples(st.integers(0, 9000), st.integers(0, 255)), min_size=1, max_size=3))
def test_changed_bytes(tmp_path_factory, changes):
    content, path = bytearray(FIXTURE.read_bytes()), tmp_path_factory.getbasetemp() / "changed.safetensors"
    for place, byte in changes:
        content[place] = byte
    path.write_bytes(content)
    opens_and_works_or_is_refused(path)


@settings(max_examples=400)
@given(st.data())
def test_changed_fields(tmp_path_factory, data):
    with safetensors.safe_open(FIXTURE, "numpy") as file:
        fields = {name: json.loads(text) for name, text in file.metadata().items()}
    holder, key = fields, data.draw(st.sampled_from(sorted(fields)))
    while isinstance(holder[key], dict | list) and holder[key] and data.draw(st.integers(0, 3)):
        holder = holder[key]
        key = data.draw(st.sampled_from(sorted(holder) if isinstance(holder, dict) else range(len(holder))))
    holder[key] = data.draw(
        st.sampled_from([None, -1, 0, 1e-300, 10**12, 1e999, "x", [], [1e9, 1e9], {}, True])
    )
    path = tmp_path_factory.getbasetemp() / "fields.safetensors"
    opens_and_works_or_is_refused(
        rewritten(path, **{name: json.dumps(value) for name, value in fields.items()})
    )


@pytest.mark.skipif(os.name == "nt", reason="uses a POSIX limit")
def test_a_write_that_runs_out_of_room_leaves_the_earlier_file(cli, tmp_path):
    import resource

    (tmp_path / "model.safetensors").write_bytes(b"earlier")
    words = "train", "basic", "--epochs", 1, "--out", "model.safetensors"
    result = cli(
        *words, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000,) * 2)
    )
    assert "Cannot write model.safetensors" in result.stderr
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]


def test_a_taken_name_gets_a_number(tmp_path):
    names = [write_atomically(tmp_path / "new" / "m.bin", bytes([n]), overwrite=False).name for n in range(3)]
    assert names == ["m.bin", "m-2.bin", "m-3.bin"] and (tmp_path / "new" / "m.bin").read_bytes() == b"\0"


def test_csv_text_stays_text():
    cells = ["=1+1", "@x", "007", "-3.5", "12", "a,b", "七", -1]
    assert csv_bytes(["h"], [cells]).decode() == "\ufeffh\r\n'=1+1,'@x,'007,-3.5,12,\"a,b\",七,-1\r\n"
    assert csv_bytes(["h"], [["+", "-", '"a"']]).decode() == 'h\r\n\'+,\'-,"""a"""\r\n'
