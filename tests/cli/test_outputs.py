"""Nothing that a command writes loses anything."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import digitnet
from digitnet.files import csv_bytes

READ_AND_WRITE = (
    "predict m.safetensors own.csv --out {}",
    "predict m.safetensors x.npy --labels y.csv --out {}",
    "train basic --epochs 1 --data own.csv --out {}",
    "train recipe.toml --data x.npy --labels y.csv --test-data own.csv --out {}",
    "train --from m.safetensors --data own.csv --out {}",
    "compare recipe.toml --data own.csv --seeds 1 --csv {}",
    "data digit.png --sheet {}",
    "read digit.png --annotate {}",
)


@pytest.fixture
def files(command, basic_model, mnist):
    rows = mnist.test.take(slice(60))
    shutil.copy(basic_model.path, "m.safetensors")
    np.savetxt("own.csv", np.c_[rows.labels, rows.images], "%d", ",")
    np.savetxt("y.csv", rows.labels, "%d")
    np.save("x.npy", rows.images)
    Path("recipe.toml").write_text('base = "basic"\nepochs = 1\n')
    Image.fromarray(rows.images[0].reshape(28, 28)).save("digit.png")
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("line", READ_AND_WRITE)
def test_no_command_changes_a_file_that_it_reads(command, files, line):
    for name in files.keys() & line.split():
        os.link(name, f"link-{name}")
        # All commands share one check, so the first of them tries the easier spellings for all.
        easier = (name, Path(name).absolute()) if line == READ_AND_WRITE[0] else ()
        for spelling in (f"link-{name}", *easier):
            command(*line.format(spelling).split(), status=1)
        Path(f"link-{name}").unlink()
    assert {name: Path(name).read_bytes() for name in files} == files


def test_python_does_not_either(files):
    with pytest.raises(digitnet.DigitnetError, match="also an input"):
        digitnet.train("basic", "own.csv", out="own.csv")
    for name in ("own.csv", "m.safetensors"):
        with pytest.raises(digitnet.DigitnetError, match="also an input"):
            digitnet.load("m.safetensors").predictions("own.csv").save(name)


def test_a_read_only_model_is_kept(command, files):
    Path("m.safetensors").chmod(0o444)
    assert "read-only" in command("train", "basic", "--out", "m.safetensors", status=1).stderr


class StopAfterOneEpoch(digitnet.Observer):
    stop = False

    def epoch_ended(self, epoch):
        self.stop = True

    def should_stop(self):
        return self.stop


def test_the_finished_model_gets_the_name(command, files):
    options = {"out": "basic.safetensors", "overwrite": False, "epochs": 3, "observer": StopAfterOneEpoch()}
    assert digitnet.train("basic", "own.csv", **options).path.name == "basic-unfinished.safetensors"
    command("train", "basic", "--data", "own.csv", "--epochs", 3, "--resume")
    assert len(digitnet.load("basic.safetensors").history.epochs) == 3


def test_training_goes_on_without_checkpoints(files, monkeypatch, capsys):
    def refuse(path, content):
        raise digitnet.DigitnetError("The disk is full.")

    monkeypatch.setattr("digitnet.training.checkpoints.write_atomically", refuse)
    monkeypatch.setattr("digitnet.training.checkpoints.Checkpoints.is_time", lambda *_: True)
    assert len(digitnet.train("basic", "own.csv", out="a.safetensors", epochs=3).history.epochs) == 3
    assert capsys.readouterr().err.count("The disk is full") == 1


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_standard_output_gets_a_message():
    with Path("/dev/full").open("w") as full:
        words = [sys.executable, "-m", "digitnet", "recipes"]
        result = subprocess.run(words, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (
        1,
        "Error: Cannot write the output: No space left on device.\n",
    )


def test_a_submission_keeps_the_files_own_ids(command, files):
    titles = ",".join(["id", *(f"pixel{n}" for n in range(784))])
    np.savetxt("ids.csv", np.c_[[0, 7, 3], np.load("x.npy")[:3]], "%d", ",", header=titles, comments="")
    lines = command("predict", "m.safetensors", "ids.csv", "--kaggle").stdout.split()
    assert [line.split(",")[0] for line in lines] == ["ImageId", "0", "7", "3"]


def test_the_next_commands_run_whatever_the_files_name(command, files):
    Path("own.csv").rename("-x.csv")
    told = command("train", "basic", "--epochs", 1, "--data=-x.csv").stderr
    for line in told.partition("Try next:\n")[2].splitlines()[:2]:
        assert command(*shlex.split(line)[1:]).stdout


def test_text_that_a_spreadsheet_would_change_is_marked():
    changed = [
        "=1+1",
        "@x",
        "007",
        "1e5",
        "14.800",
        "7,700",
        ".5",
        "1/2",
        "3-4",
        "TRUE",
        "5%",
        "Mar-1",
        "1" * 16,
    ]
    kept = ["12", "false", "-3.5", "七", "e", "March", "a1", "img1.png", "T-shirt/top"]
    lines = csv_bytes(["h"], [[cell] for cell in changed + kept]).decode().split("\r\n")[1:-1]
    assert [line.strip('"') for line in lines] == [f"'{cell}" for cell in changed] + kept
