"""The scripts that train the reader's weights, run for a few steps."""

import importlib
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from digitnet.data.mnist import load_mnist
from digitnet.network.modelfile import read_model
from digitnet.reading import networks
from digitnet.reading.strip import OUTSIDE, STRIP_STEP, region_ink

torch = pytest.importorskip("torch")
SCRIPTS = Path(__file__).parents[2] / "scripts" / "reader"


@pytest.fixture(scope="module")
def script():
    """Import a script by name. Their names are common ones, so they are forgotten afterwards."""
    threads = cv2.getNumThreads()
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(SCRIPTS)
        yield importlib.import_module
    cv2.setNumThreads(threads)
    for file in SCRIPTS.glob("*.py"):
        sys.modules.pop(file.stem, None)


def test_a_few_steps_of_training_save_networks_like_the_shipped_ones(script, tmp_path):
    digits = load_mnist().train
    np.savez(
        tmp_path / "extra.npz", images=digits.images[-100:].reshape(-1, 28, 28), labels=digits.labels[-100:]
    )
    options = "--steps 3 --batch-size 8 --reuse 2 --workers 0 --limit 100".split()  # noqa: SIM905
    script("train").main([str(tmp_path / "extra.npz"), "--out", str(tmp_path), *options])
    for shipped in networks.WEIGHTS.glob("*.safetensors"):
        before, after = read_model(shipped), read_model(tmp_path / shipped.name)
        assert (after.architecture, after.classes) == (before.architecture, before.classes)
        assert 0 < abs(after.members[0]["bn1.bias"]).max() < 0.01  # it starts at 0


def test_the_trainers_networks_answer_as_the_readers_do(script, sheet):
    reader = script("networks").Reader()
    reader.load(networks.WEIGHTS)
    (sweep,) = networks.sweep(
        networks.find_views([region_ink(sheet(330, 130).write("40.7").photo()[..., 0])])
    )
    strip = np.full((len(sweep.strip), 240), OUTSIDE, np.float32)
    strip[:, 5 * STRIP_STEP :][:, : sweep.strip.shape[1]] = sweep.strip
    with torch.no_grad():
        scores, _ = reader.eval().read_strips(torch.tensor(strip)[None])
    assert scores[0, 5:][: len(sweep.columns)].softmax(1).numpy() == pytest.approx(
        sweep.probabilities, abs=1e-3
    )


def test_the_shipped_weights_read_hard_synthetic_scenes(script):
    glyphs, validate = script("glyphs"), script("validate")
    bank = glyphs.mnist_bank(slice(glyphs.VALIDATION.start, glyphs.VALIDATION.start + 200))
    groups = validate.make_scenes(validate.Sources([bank, bank], glyphs.Fonts.find(None)), 40)
    assert validate.accuracy(groups.pop("digit")) >= 0.9
    assert validate.accuracy(groups["date or time"]) >= 0.7
    assert validate.accuracy([scene for scenes in groups.values() for scene in scenes]) >= 0.7
