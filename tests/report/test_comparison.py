import csv
import dataclasses
import json
import os
import shlex
import signal
import subprocess
import sys

import numpy as np
import pytest
from torch import nn, optim

import digitnet
from digitnet.api.compare import compare
from digitnet.data.dataset import Dataset, Split
from digitnet.errors import DigitnetError
from digitnet.network.history import History
from digitnet.report.comparison import accuracy_figures
from digitnet.report.comparison_content import comparison_document
from digitnet.report.document import Paragraph, SettingList, TableBlock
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


def test_the_report_names_the_seeds_and_why_a_row_is_bold(comparison):
    blocks = comparison_document(comparison, {}).blocks
    assert "4, 5, 6" in [value for b in blocks if isinstance(b, SettingList) for _, value in b.pairs]
    assert any("highest validation accuracy" in b.text for b in blocks if isinstance(b, Paragraph))
    tied = dataclasses.replace(comparison, variants=comparison.variants[:1] * 2)
    assert next(b for b in comparison_document(tied, {}).blocks if isinstance(b, TableBlock)).bold_row is None


def test_a_run_at_chance_and_a_tiny_test_set_are_pointed_out(comparison, small_mnist, capsys):
    data = dataclasses.replace(small_mnist, test=small_mnist.test.take(slice(20)))
    result = compare("linear", data=data, seeds=1, epochs=1, hidden=[4], learning_rate=1e-9)
    assert "no better than" in capsys.readouterr().err and "worth 5.0 percentage points" in repr(result)
    assert not comparison.notes and not any(run.problem for run in comparison["batchnorm"].runs)


def test_processes_give_the_same_scores(comparison, small_mnist):
    again = compare(
        ["linear", "batchnorm"], data=small_mnist, seeds=3, seed=4, validation=0.1, jobs=2, **SMALL
    )
    assert [row | {"seconds": 0} for row in again.rows()] == [
        row | {"seconds": 0} for row in comparison.rows()
    ]


def test_a_grid_names_each_variant(small_mnist, tmp_path):
    vary = {"hidden": ["none", (8, 4)], "batchnorm": [True, True]}
    result = compare("basic", data=small_mnist, seeds=1, epochs=1, vary=vary, keep=tmp_path, verbose=False)
    assert [variant.name for variant in result.variants][1:3] == [
        "hidden=none batchnorm=true (2)",
        "hidden=8-4 batchnorm=true",
    ]
    assert result.variants[2].recipe.hidden == (8, 4)
    kept = compare(result.variants[2].runs[0].path, data=small_mnist, verbose=False)
    assert kept.variants[0].name == "hidden=8-4 batchnorm=true"


def test_models_are_scored_beside_recipes_in_the_order_given(comparison, basic_model, small_mnist):
    relabelled = dataclasses.replace(  # the same network, with its outputs in another order
        basic_model.trained,
        classes=basic_model.classes[::-1],
        members=tuple(
            {k: v[::-1].copy() if k.startswith("fc2") else v for k, v in m.items()}
            for m in basic_model.trained.members
        ),
        recipe=None,
        history=History(),
    )
    sources = basic_model.path, "linear", basic_model, digitnet.Model(relabelled)
    result = compare(*sources, data=small_mnist, seeds=1, seed=4, validation=0.1, **SMALL)
    assert [variant.name for variant in result.variants] == ["basic", "linear", "basic (2)", "model"]
    right = np.mean(basic_model.predict(small_mnist.test.images) == small_mnist.test.labels)
    assert [v.accuracy for v in result.variants] == [right, comparison["linear"].accuracies[0], right, right]
    assert not len(result.disagreements("basic", "model")) and len(result.disagreements("linear", "model"))
    assert result.to_json()["recipes"][3]["settings"] is None and result.table()[1][3][0] == "model"
    assert basic_model.history.test_accuracy == basic_model.evaluate().accuracy != right


def test_kept_models_give_the_comparison_again(small_mnist, tmp_path):
    options = {"data": small_mnist, "verbose": False}
    vary = {"learning_rate": [0.1, 0.001, 0.01]}
    first = compare(
        "basic", vary=vary, seeds=2, keep=tmp_path, hidden=[8], epochs=1, validation=0.1, **options
    )
    assert (tmp_path / "learning_rate=0.01-seed1.safetensors").exists()
    again = compare([row["model"] for row in first.rows()], **options)
    assert again.rows() == first.rows() and len(again.variants) == 3
    assert {v.name: v.accuracies for v in compare(tmp_path, **options).variants} == {
        v.name: v.accuracies for v in first.variants
    }

    test, validation = again.figures()["sweep"].axes
    assert [label.get_text() for label in test.get_xticklabels()] == ["0.001", "0.01", "0.1"]
    means = [first[f"learning_rate={rate}"].accuracy for rate in (0.001, 0.01, 0.1)]
    assert test.lines[0].get_xydata() == pytest.approx(np.c_[[0, 0.5, 1], means])
    assert "logarithmic" in validation.get_xlabel()

    compare("basic", vary={"learning_rate": [0.01]}, seeds=1, keep=tmp_path, hidden=[4], epochs=1, **options)
    assert digitnet.load(tmp_path / "learning_rate=0.01-seed0.safetensors").recipe.hidden == (8,)


def test_two_settings_make_a_heat_map(small_mnist):
    vary = {"optimizer": ["sgd", "adam"], "batch_size": [0, 500, 100]}
    result = compare("linear", data=small_mnist, vary=vary, seeds=1, **SMALL)
    (axes,) = accuracy_figures(result)["sweep"].axes
    down, across = (
        [one.get_text() for one in side] for side in (axes.get_yticklabels(), axes.get_xticklabels())
    )
    assert down == ["100", "500", "all"] and len(axes.texts) == 6
    for cell in axes.texts:
        x, y = cell.get_position()
        variant = result[f"optimizer={across[x]} batch_size={down[y].replace('all', '0')}"]
        assert cell.get_text() == f"{variant.accuracy:.2%}"


def test_no_sample_that_any_model_learnt_is_scored(basic_model, mnist):
    new, seen = mnist.test.take(slice(100)), mnist.train.take(slice(30))
    mixed = Split(np.vstack([seen.images, new.images]), np.r_[seen.labels, new.labels])
    train = mnist.test.take(slice(90, 400))  # ten are in `new` too
    data = Dataset("mixed", mnist.shape, mnist.classes, train, mixed)
    result = compare(basic_model, "linear", data=data, seeds=1, **SMALL)
    assert np.array_equal(result.test.images, new.images[:90]) and result.to_json()["left_out"] == 40
    assert result["basic"].accuracy == basic_model.evaluate(new.images[:90], new.labels[:90]).accuracy
    assert "40 samples are left out" in repr(result) and "(training)" not in repr(result)

    result = compare(basic_model, "linear", data=dataclasses.replace(data, test=seen), seeds=1, **SMALL)
    assert [row["on_training_data"] for row in result.rows()] == [True, False]
    assert result["basic"].accuracy > result["linear"].accuracy and result.ranked()[0].name == "linear"
    assert all(
        f"{result['basic'].accuracy:.2%} (training)" in text for text in (repr(result), result._repr_html_())
    )


def test_a_users_own_module_is_trained_kept_and_reported(small_mnist, tmp_path):
    def Tiny():
        return nn.Sequential(nn.Flatten(), nn.Linear(784, 10))

    own = {"network": Tiny, "data": small_mnist, "verbose": False}
    code = {"loss": nn.MultiMarginLoss(), "optimizer": lambda weights: optim.Adamax(weights), "epochs": 1}
    first = compare("basic", vary={"learning_rate": [0.001, 0.01]}, seeds=1, keep=tmp_path, **own, **code)
    model = digitnet.train("basic", learning_rate=0.01, **own, **code)
    assert first["learning_rate=0.01"].accuracy == model.history.test_accuracy != first.variants[0].accuracy
    assert compare("basic", seeds=1, epochs=1, **own).variants[0].name == "basic-Tiny"
    settings = first.to_json()["recipes"][0]["settings"]
    assert "hidden" not in settings and settings["optimizer"].startswith("Adamax") and first.sweep()

    again = compare(tmp_path, "linear", seeds=1, epochs=1, **own)  # the files take the network
    assert [variant.parameters for variant in again.variants] == [7850, 7850, 266_610]
    assert again.variants[1].accuracy == model.history.test_accuracy
    assert [text.get_text() for text in again.figures()["layers"].legends[0].texts] == ["linear"]
    tables = {b.name: b for b in comparison_document(again, {}).blocks if isinstance(b, TableBlock)}
    assert [row[1] for row in tables["differing-0"].rows] == ["Tiny", "Tiny", "300, 100"]
    assert tables["module-0"].rows[-1] == ["Total", "7,850"] and "module-1" not in tables
    page = model.report(tmp_path / "page.html", data=small_mnist).read_text("utf-8")
    assert "7,850" in page and "MultiMarginLoss" in page and 'id="confusion"' in page
    assert not any(words in page for words in ('id="weights"', "Hidden layers", "fully connected"))
    with pytest.raises(DigitnetError, match="cannot apply hidden"):
        compare("basic", vary={"hidden": [4, 8]}, **own)


def test_what_makes_no_sense_for_a_model_is_refused(basic_model, small_mnist):
    with pytest.raises(DigitnetError, match="epochs cannot change a model"):
        compare(basic_model, epochs=3)
    with pytest.raises(DigitnetError, match="did not learn from MNIST"):
        compare(basic_model, digitnet.train("linear", small_mnist, **SMALL))
    with pytest.raises(DigitnetError, match="got int"):
        compare(basic_model, 3)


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
        ({"hidden": "1,024"}, "as 1024"),
        ({"vary": {"hidden": ["2", "048"]}}, "as 1024"),
        ({"seeds": 0}, "seeds must be"),
        ({"jobs": -1}, "jobs must be"),
    ],
)
def test_mistakes_are_refused_before_the_data_is_read(options, message):
    with pytest.raises(DigitnetError, match=message):
        compare("basic", data="no such file", **options)


def test_the_command_keeps_a_diverged_run_as_a_row(command, tmp_path):
    (tmp_path / "=方案.toml").write_text('base = "linear"', encoding="utf-8")
    (tmp_path / "comparison.html").write_text("mine")
    words = ["--vary", "learning-rate=0.01,1e6", "--vary", "hidden=16-8", "--epochs", 1, "--train-rows", 2000]
    output = command(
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
    words = shlex.split("compare basic --hidden 8 --vary epochs=1,100000 --seeds 2 --jobs 2 --json")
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
