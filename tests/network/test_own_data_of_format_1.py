"""Models and checkpoints that format 1 made from users' own data."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_wine

import digitnet

FIXTURES = Path(__file__).with_name("format-1") / "own-data"
OWN_DATA = runpy.run_path(str(Path(__file__).with_name("own_data.py")))
EXPECTED = json.loads((FIXTURES / "probabilities.json").read_text())


@pytest.mark.parametrize("name", OWN_DATA["SOURCES"])
def test_the_model_answers_as_it_did_also_once_saved_again(name, tmp_path):
    data, probe = OWN_DATA["SOURCES"][name](tmp_path)
    model = digitnet.load(FIXTURES / f"{name}.safetensors")
    for each in (model, digitnet.load(model.save(tmp_path / "again.safetensors"))):
        np.testing.assert_allclose(each.predict_proba(probe), EXPECTED[name], atol=1e-4)
        result = each.evaluate(data)
        assert result.left_out and result.accuracy == pytest.approx(model.history.test_accuracy)


def test_the_estimators_model_answers_as_it_did():
    probabilities = digitnet.load(FIXTURES / "estimator.safetensors").predict_proba(load_wine().data[::30])
    np.testing.assert_allclose(probabilities, EXPECTED["estimator"], atol=1e-4)


@pytest.mark.parametrize("name", OWN_DATA["SOURCES"])
def test_the_checkpoint_ends_as_its_run_did(name, tmp_path, capsys):
    data, _ = OWN_DATA["SOURCES"][name](tmp_path)
    shutil.copy(next(FIXTURES.glob(f"{name}-*.checkpoint")), tmp_path)
    out = tmp_path / f"{name}.safetensors"
    resumed = digitnet.train("basic", data, out=out, resume=True, **OWN_DATA["SETTINGS"])
    assert "Resuming" in capsys.readouterr().err
    for key, tensor in digitnet.load(FIXTURES / out.name).trained.members[0].items():
        np.testing.assert_allclose(resumed.trained.members[0][key], tensor, atol=1e-5)
