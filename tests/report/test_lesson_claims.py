"""The lesson runs from top to bottom, and shows what it says that it shows."""

import contextlib
import io
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from digitnet.api.compare import Comparison
from digitnet.cli.main import program

TEXT = (Path(__file__).parents[2] / "docs" / "lesson.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"^```(python|sh)\n(.*?)^```", TEXT, re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def lesson(tmp_path_factory):
    """What its Python prints, and the variants of each comparison by the name of its page."""
    found, names, write = {}, {}, Comparison.report

    def report(self, path, **options):
        found[Path(path).stem] = self.variants
        return write(self, path, **options)

    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(io.StringIO()) as printed:
        patch.chdir(tmp_path_factory.mktemp("lesson"))
        patch.setattr(Comparison, "report", report)
        for language, code in BLOCKS:
            if language == "python":
                exec(code, names)
            for line in code.splitlines() if language == "sh" else []:
                result = CliRunner().invoke(program, shlex.split(line)[1:], catch_exceptions=False)
                assert result.exit_code == 0, f"{line}\n{result.output}"
    return found | {"printed": printed.getvalue()}


def test_the_code_prints_what_its_comments_say(lesson):
    assert re.findall(r"loss (\S+)", lesson["printed"]) == ["2.127", "1.643", "1.243"]
    by_hand, with_pytorch = map(float, re.findall(r"([\d.]+)%", lesson["printed"]))
    assert 94 < by_hand < 96.5 and 95 < with_pytorch < 97


def test_momentum_can_replace_the_hand_written_update(mnist):
    (code,) = (code for _, code in BLOCKS if "network.mathematics" in code)
    momentum = "; ".join(re.search(r"`(p.m = .*?)`, and then `(.*?)`", TEXT).groups())
    changed, names = code.replace("p.value -= 0.5 * p.gradient", momentum), {"np": np, "mnist": mnist}
    exec(changed, names)
    assert changed != code and 0.94 < np.mean(names["guesses"] == mnist.test.labels) < 0.965


def test_hidden_units_need_an_activation(lesson):
    none, relu = lesson["activations"]
    assert 0.905 < none.accuracy < 0.93 and relu.accuracy > 0.96


def test_each_sigmoid_layer_quarters_the_gradient(lesson):
    sigmoid, relu = lesson["vanishing"]
    shrunk, kept = (variant.runs[0].history.layers[0].gradient_sizes for variant in (sigmoid, relu))
    assert 3.5 < (shrunk[4] / shrunk[0]) ** 0.25 < 4.5 and shrunk[0] < 0.001 * shrunk[5]
    assert max(kept) < 3 * min(kept)
    assert sigmoid.accuracy < 0.12 and relu.accuracy > 0.9


def test_high_rates_kill_relus(lesson):
    variants = lesson["dying"]
    few, most, nearly_all = (max(v.runs[0].history.layers[-1].inactive_fractions) for v in variants)
    assert few < 0.2 and most > 0.5 and nearly_all > 0.9 and variants[2].accuracy < 0.12


def test_batchnorm_learns_sooner(lesson):
    relu, batchnorm = lesson["batchnorm"]
    assert batchnorm.accuracy > relu.accuracy + 0.04


def test_dropout_lessens_overfitting(lesson):
    plain, dropout = (variant.runs[0].history.epochs for variant in lesson["overfitting"])
    assert plain[-1].accuracy == 1 and 0.88 < plain[-1].validation_accuracy < 0.91
    assert plain[-1].validation_loss > 1.1 * min(epoch.validation_loss for epoch in plain)
    assert dropout[-1].validation_loss < plain[-1].validation_loss
