import csv
import io
import json
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from digitnet.cli.main import program


@pytest.fixture
def folder(sheet, tmp_path):
    folder = tmp_path / "照片"
    folder.mkdir()
    for name, text in {"2.png": "007 35\n-4.5", "10.JPG": "86", "11.png": ""}.items():
        Image.fromarray(sheet().write(text).photo()).save(folder / name)
    (folder / "notes.txt").touch()
    return folder


def run(*words):
    return CliRunner().invoke(program, ["read", *map(str, words)])


def test_one_picture_prints_only_its_text(folder):
    run(folder / "2.png")  # a first run may say that it compiles
    result = run(folder / "2.png")
    assert (result.exit_code, result.stdout, result.stderr) == (0, "007 35\n-4.5\n", "")


def test_a_folder_is_read_in_natural_order(folder):
    answers = [json.loads(line) for line in run(folder, "--json").stdout.splitlines()]
    assert [answer["text"] for answer in answers] == ["007 35\n-4.5", "86", ""]
    assert answers[1]["file"] == str(folder / "10.JPG")
    assert [digit["text"] for digit in answers[1]["numbers"][0]["digits"]] == ["8", "6"]


def test_csv_keeps_leading_zeros_from_a_spreadsheet(folder):
    rows = csv.DictReader(io.StringIO(run(folder / "2.png", "--csv").stdout_bytes.decode("utf-8-sig")))
    assert [(row["line"], row["text"]) for row in rows] == [("1", "'007"), ("1", "35"), ("2", "-4.5")]


def test_an_unreadable_file_is_reported_and_the_rest_are_read(folder):
    result = run(folder / "notes.txt", folder / "absent.png", folder / "10.JPG", "--json")
    answers = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.exit_code == 1
    assert [("error" in answer, answer["text"]) for answer in answers] == [
        (True, ""),
        (True, ""),
        (False, "86"),
    ]
    assert "notes.txt is not a picture" in result.stderr


def test_annotating_overwrites_nothing(folder, tmp_path):
    assert run(folder / "2.png", folder / "2.png", "--annotate", tmp_path / "out").exit_code == 0
    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == ["2-read-2.png", "2-read.png"]
    pixels = np.asarray(Image.open(tmp_path / "out" / "2-read.png")).astype(int)
    assert (pixels[..., 2] - pixels[..., 0] > 100).sum() > 1000  # the blue of the boxes


def test_mistakes(folder, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "no pictures" in run(tmp_path / "empty").stderr
    assert "one of" in run(folder, "--json", "--csv").stderr
    assert "no model file" in run(folder, "--model", tmp_path / "absent").stderr


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_twelve_megapixels_in_under_500_megabytes(sheet, tmp_path):
    digitnet_code = (
        "import sys, digitnet; print(digitnet.read(sys.argv[1]).text, open('/proc/self/status').read())"
    )
    Image.fromarray(sheet(800, 600).write("2718").photo()).resize((4000, 3000)).save(tmp_path / "large.jpg")
    assert run(tmp_path / "large.jpg").stdout == "2718\n"  # and any kernels are compiled by now
    command = [sys.executable, "-c", digitnet_code, tmp_path / "large.jpg"]
    words = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert words[0] == "2718"
    assert int(words[words.index("VmHWM:") + 1]) < 500_000
