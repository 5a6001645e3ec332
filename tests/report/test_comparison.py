import csv
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import digitnet
from digitnet.api.compare import compare
from digitnet.errors import DigitnetError
from digitnet.training.observer import Observer

SMALL = {"hidden": [24], "epochs": 2, "verbose": False}


@pytest.fixture(scope="module")
def comparison(small_mnist):
    return compare("linear", "batchnorm", data=small_mnist, seeds=3, seed=4, validation=0.1, **SMALL)


def test_runs_are_those_of_train(comparison, small_mnist):
    models = [
        digitnet.train("batchnorm", small_mnist, seed=seed, validation=0.1, **SMALL) for seed in (4, 5, 6)
    ]
    variant, accuracies = comparison["batchnorm"], [model.history.test_accuracy for model in models]
    assert variant.accuracies == accuracies
    assert variant.spread == pytest.approx(np.std(accuracies, ddof=1))
    assert variant.mean("test_loss") == pytest.approx(np.mean([m.history.test_loss for m in models]))
    assert variant.runs[0].validation_accuracy == models[0].history.epochs[-1].validation_accuracy
    assert variant.parameters == models[0].parameters


def test_disagreements_follow_most_seeds(comparison, small_mnist):
    labels = small_mnist.test.labels
    linear, batchnorm = (sum(run.guesses == labels for run in v.runs) for v in comparison.variants)
    rows = comparison.disagreements(wrong="linear", right="batchnorm")
    assert sorted(rows) == np.flatnonzero((linear <= 1) & (batchnorm >= 2)).tolist() != []
    assert all(comparison.usual_guess("linear", row) != labels[row] for row in rows)
    assert set(comparison.figures()) == {"accuracy", "curves", "validation", "layers", "disagreements"}
    assert f"{comparison['linear'].accuracy:.2%}" in comparison._repr_html_()


def test_processes_give_the_same_scores(comparison, small_mnist):
    again = compare(
        ["linear", "batchnorm"], data=small_mnist, seeds=3, seed=4, validation=0.1, jobs=2, **SMALL
    )
    assert [row | {"seconds": 0} for row in again.rows()] == [
        row | {"seconds": 0} for row in comparison.rows()
    ]


def test_a_grid_names_each_variant(small_mnist):
    vary = {"hidden": ["none", (8, 4)], "batchnorm": [True, True]}
    result = compare("basic", data=small_mnist, seeds=1, epochs=1, vary=vary, verbose=False)
    assert [variant.name for variant in result.variants][1:3] == [
        "hidden=none batchnorm=true (2)",
        "hidden=8-4 batchnorm=true",
    ]
    assert result.variants[2].recipe.hidden == (8, 4)


def test_when_every_run_diverges(small_mnist, tmp_path):
    result = compare("linear", data=small_mnist, seeds=2, learning_rate=1e6, **SMALL)
    assert result["linear"].accuracy is None and result["linear"].diverged == 2
    assert "Diverged" in result.report(tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": {"activaton": ["relu"]}}, "Did you mean activation"),
        ({"vary": {"activation": ["relu", "swish"]}}, "must be one of"),
        ({"vary": {"activation": "relu"}}, "list of values"),
        ({"vary": {"seed": [1, 2]}}, "--seeds"),
        ({"vary": {"epochs": range(1, 10**6)}}, "the limit is"),
        ({"vary": {"epochs": [1, 2]}, "epochs": 3}, "both set and varied"),
        ({"seeds": 0}, "seeds must be"),
        ({"jobs": -1}, "jobs must be"),
    ],
)
def test_mistakes_are_refused_before_the_data_is_read(options, message):
    with pytest.raises(DigitnetError, match=message):
        compare("basic", data="no such file", **options)


def test_the_command_keeps_a_diverged_run_as_a_row(cli, tmp_path):
    (tmp_path / "=方案.toml").write_text('base = "linear"', encoding="utf-8")
    (tmp_path / "comparison.html").write_text("mine")
    words = ["--vary", "learning-rate=0.01,1e6", "--vary", "hidden=16-8", "--epochs", 1, "--train-rows", 2000]
    output = cli(
        "compare", "=方案.toml", "linear", *words, "--seeds", 1, "--json", "--csv", "runs.csv"
    ).stdout
    good, bad, *_ = json.loads(output)["recipes"]
    assert good["test_accuracy"] > 0.15 and good["settings"]["hidden"] == [16, 8]
    assert bad["test_accuracy"] is None and bad["diverged"] == 1
    with (tmp_path / "runs.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["diverged"] for row in rows] == ["False", "True"] * 2
    assert rows[0]["recipe"].startswith("'=方案") and float(rows[0]["test_accuracy"]) == good["test_accuracy"]
    assert (tmp_path / "comparison.html").read_text() == "mine"
    assert "=方案" in (tmp_path / "comparison-2.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("moment", "kept"), [("started", [1, 1]), ("ended", [2, 1])])
def test_ctrl_c_in_a_run_ends_the_whole_comparison(small_mnist, monkeypatch, moment, kept):
    def press(self, training):
        if training.recipe.seed == 1:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Observer, moment, press)
    result = compare("linear", "relu", data=small_mnist, seeds=3, **SMALL)
    assert result.interrupted and [len(variant.runs) for variant in result.variants] == kept


@pytest.mark.skipif(os.name == "nt", reason="needs process groups")
def test_ctrl_c_at_a_terminal_ends_the_processes_too(tmp_path):
    words = [
        "compare",
        "basic",
        "--hidden",
        "8",
        "--vary",
        "epochs=1,100000",
        "--seeds",
        "2",
        "--jobs",
        "2",
        "--json",
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "digitnet", *words],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            next(line for line in process.stderr if line.startswith("  2/4"))
            os.killpg(process.pid, signal.SIGINT)
            output, errors = process.communicate(timeout=60)  # a live worker would keep the pipes open
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert process.returncode == 130 and "Traceback" not in errors and "Warning" not in errors
    result = json.loads(output)
    assert result["interrupted"] and [len(recipe["runs"]) for recipe in result["recipes"]] == [2]
