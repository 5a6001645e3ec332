import csv
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn import metrics

import digitnet
from digitnet.recipe import find_recipe


def test_train_tells_the_whole_story_and_never_overwrites(cli, command, tmp_path):
    first = cli("train", "basic", "--epochs", 2, "--validation", 0.1, "--log-every", 500, "--json")
    result = json.loads(first.stdout)
    assert (result["model"], result["parameters"], len(result["epoch_seconds"])) == (
        "basic.safetensors",
        101_770,
        2,
    )
    assert result["test_accuracy"] > 0.96 and 0.05 < result["test_loss"] < 0.15
    for words in (
        "numba, device cpu",
        "784 -> 128",
        "step 1,500",
        "Epoch 2/2",
        "validation",
        "Test accuracy",
        "Try next",
    ):
        assert words in first.stderr
    before = (tmp_path / "basic.safetensors").read_bytes()
    assert "Saved basic-2.safetensors" in command("train", "basic", "--epochs", 1, "--train-rows", 500).stderr
    assert (tmp_path / "basic.safetensors").read_bytes() == before


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar(tmp_path):
    import pty

    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "digitnet", "train", "basic", "--epochs", "1", "--hidden", "8"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=theirs, env=os.environ | {"TERM": "xterm"}):
        shown = b""
        while b"Try next" not in shown:
            shown += os.read(ours, 9999)
    assert b"100%" in shown and b"Epoch 1/1" in shown


def test_eval_agrees_with_scikit_learn(command, basic_model, mnist):
    result = json.loads(command("eval", basic_model.path, "--json").stdout)
    true, guessed = mnist.test.labels, basic_model.predict(mnist.test.images)
    assert (result["count"], result["accuracy"]) == (10_000, metrics.accuracy_score(true, guessed))
    assert result["confusion"] == metrics.confusion_matrix(true, guessed).tolist()
    assert result["precision"] == pytest.approx(metrics.precision_score(true, guessed, average=None))
    assert result["recall"] == pytest.approx(metrics.recall_score(true, guessed, average=None))
    assert result["loss"] == pytest.approx(
        metrics.log_loss(true, basic_model.predict_proba("mnist")), rel=1e-4
    )
    assert f"Accuracy {result['accuracy']:.2%}" in command("eval", basic_model.path).stdout


def test_predict(command, basic_model, mnist, tmp_path):
    header, *rows = map(
        str.split, command("predict", basic_model.path, "mnist", "--rows", "0:10").stdout.splitlines()
    )
    assert header == ["row", "label", "confidence", "true", "result"]
    assert "".join(row[3] for row in rows) == "7210414959"
    assert all((row[1] == row[3]) == (row[4] == "right") for row in rows)
    shown = command("predict", basic_model.path, "mnist", "--rows", 3, "--show", "--scores").stdout
    assert "@@" in shown and "output" in shown and "probability" in shown

    command("predict", basic_model.path, "mnist", "--rows", "5:8", "--scores", "--out", "结果/answers.csv")
    table = list(csv.DictReader((tmp_path / "结果" / "answers.csv").read_text().splitlines()))
    written = [[float(row[f"output_{digit}"]) for digit in range(10)] for row in table]
    np.testing.assert_allclose(written, basic_model.outputs(mnist.test.images[5:8]), atol=1e-5)
    assert (
        command("predict", basic_model.path, "mnist", "--rows", ":2", "--kaggle").stdout
        == "ImageId,Label\n1,7\n2,2\n"
    )


def test_a_printed_recipe_trains_after_editing_in_notepad(command, tmp_path):
    assert all(name in command("recipes").stdout for name in ("basic", "wide", "committee"))
    text = (
        command("recipes", "deep")
        .stdout.replace("epochs = 20", "epochs = 1")
        .replace("train_rows = 0", "train_rows = 500")
    )
    (tmp_path / "我的.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    command("train", "我的.toml", "--no-batchnorm", "--hidden", "9,8")
    changes = {"epochs": 1, "train_rows": 500, "batchnorm": False, "hidden": (9, 8)}
    assert (
        digitnet.load(tmp_path / "我的.safetensors").recipe.settings()
        == digitnet.RECIPES["deep"].settings() | changes
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train nothing", "Recipes: basic"),
        ("train --epochs 0", "epochs must be a whole number, at least 1"),
        ("train --hidden 12,x", "hidden must be"),
        ("train --learning-rate nan", "learning_rate must be"),
        ("train basic --hidden 60000,60000", "the limit is 250,000,000"),
        ("train batchnorm --batch-size 1", "at least two samples"),
        ("train basic --validation 60000", "none to train on"),
        ("train basic --device cuda:99", "--device cpu"),
        ("train basic --engine numba --device cuda", "--engine torch"),
        ("train basic --out .", "it is a folder"),
        ("eval nothing.safetensors", "no model file"),
        ("predict MODEL mnist --rows 20000:", "samples 0 to 9999"),
        ("predict MODEL mnist --rows a-b", "START:STOP"),
    ],
)
def test_a_mistake_gets_a_short_message(command, basic_model, tmp_path, words, message):
    result = command(*(basic_model.path if word == "MODEL" else word for word in words.split()), status=1)
    assert message in result.stderr and "Epoch" not in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(digitnet.DigitnetError, match=r'pip install "\.\[torch\]"'):
        digitnet.train("basic", device="cuda")


@pytest.mark.parametrize("encoding", ["utf-16", "gbk"])
def test_a_recipe_saved_on_windows_is_read(tmp_path, encoding):
    (tmp_path / "mine.toml").write_text('# 我的配方\nbase = "Deep"\nepochs = 2\n', encoding, newline="\r\n")
    assert find_recipe(tmp_path / "mine.toml").flags_from(digitnet.RECIPES["deep"]) == ["--epochs", "2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "no settings"), ('base = ""', "base must be"), ("epochs = ", "TOML"), ("epoch = 1", "epochs")],
)
def test_a_bad_recipe_file(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(digitnet.DigitnetError, match=f"mine.toml.*{message}"):
        digitnet.train(tmp_path / "mine.toml")


def test_a_misspelt_setting_gets_a_suggestion():
    with pytest.raises(digitnet.DigitnetError, match="Did you mean learning_rate"):
        digitnet.train("basic", lr=0.1)


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [("--help", "numpy"), ("train basic --epochs 1", "numba torch cv2 pyarrow PIL matplotlib scipy rich")],
)
def test_commands_import_only_what_they_use(tmp_path, words, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "digitnet", *words.split()]
    lines = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, check=True
    ).stderr.splitlines()
    imported = {line.split("|")[-1].strip() for line in lines}
    assert "click" in imported and not imported & set(unwanted.split())
