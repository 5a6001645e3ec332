"""The lesson's own commands show what it says that they show."""

import re
import shlex
from itertools import takewhile
from pathlib import Path

import numpy as np
import pytest

from digitnet.api.compare import compare
from digitnet.cli.compare import command
from digitnet.cli.settings import given

DOCS = Path(__file__).parents[2] / "docs"


def code_of(page):
    blocks = re.findall(r"```(?:python|sh)\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)
    return re.sub(r" *#.*| --language zh", "", "".join(blocks)).splitlines()


@pytest.fixture
def variants_of(mnist):
    def run(page):
        (line,) = (line for line in code_of("lesson.md") if line.endswith(f"--out {page}.html"))
        options = given(command.make_context("compare", shlex.split(line)[2:]).params)
        for name in ("out", "as_json"):
            del options[name]
        return compare(options.pop("sources"), data=mnist, verbose=False, **options).variants

    return run


def test_both_languages_run_the_same_code():
    assert code_of("lesson.md") == code_of("lesson.zh-CN.md") != []


@pytest.mark.parametrize(
    "update", ["p.value -= 0.5 * p.gradient", "p.m = 0.9 * p.m + p.gradient; p.value -= 0.1 * p.m"]
)
def test_a_hand_written_update_trains_a_real_network(update, mnist):
    lines = code_of("lesson.md")
    first = next(number for number, line in enumerate(lines) if "network.mathematics" in line)
    code = "\n".join(takewhile(lambda line: not line.startswith("print"), lines[first:]))
    names = {"np": np, "mnist": mnist}
    exec(code.replace("p.value -= 0.5 * p.gradient", update), names)
    assert 0.94 < np.mean(names["guesses"] == mnist.test.labels) < 0.965


def test_hidden_units_need_an_activation(variants_of):
    none, relu = variants_of("activations")
    assert 0.905 < none.accuracy < 0.93 and relu.accuracy > 0.96


def test_each_sigmoid_layer_quarters_the_gradient(variants_of):
    sigmoid, relu = variants_of("vanishing")
    shrunk, kept = (variant.runs[0].history.layers[0].gradient_sizes for variant in (sigmoid, relu))
    assert 3.5 < (shrunk[4] / shrunk[0]) ** 0.25 < 4.5 and shrunk[0] < 0.001 * shrunk[5]
    assert max(kept) < 3 * min(kept)
    assert sigmoid.accuracy < 0.12 and relu.accuracy > 0.9


def test_high_rates_kill_relus(variants_of):
    variants = variants_of("dying")
    few, most, nearly_all = (max(v.runs[0].history.layers[-1].inactive_fractions) for v in variants)
    assert few < 0.2 and most > 0.5 and nearly_all > 0.9 and variants[2].accuracy < 0.12


def test_batchnorm_learns_sooner(variants_of):
    relu, batchnorm = variants_of("batchnorm")
    assert batchnorm.accuracy > relu.accuracy + 0.04


def test_dropout_lessens_overfitting(variants_of):
    plain, dropout = (variant.runs[0].history.epochs for variant in variants_of("overfitting"))
    assert plain[-1].accuracy == 1 and 0.88 < plain[-1].validation_accuracy < 0.91
    assert plain[-1].validation_loss > 1.1 * min(epoch.validation_loss for epoch in plain)
    assert dropout[-1].validation_loss < plain[-1].validation_loss
