"""The studio's requests, without a browser."""

import base64
import csv
import io
import json
import re
import shlex

import numpy as np
import pytest
from PIL import Image

import digitnet
from digitnet.recipe import RECIPES, SETTINGS
from digitnet.studio import limits
from digitnet.studio.app import STATIC
from digitnet.studio.examples import example_sheet
from digitnet.studio.lessons import LESSONS

SMALL = {"hidden": "16", "train_rows": "1000", "epochs": "2"}


@pytest.fixture
def seven(mnist):
    return Image.fromarray(255 - mnist.test.images[0].reshape(28, 28)).resize((140, 140))


def start(client, recipe="basic", **settings):
    return client.post("/runs", json={"recipe": recipe, "settings": SMALL | settings})


def test_a_trace_shows_what_the_python_api_computes(client, basic_model, seven):
    trace = client.post("/models/0/trace", content=seven.tobytes()).json()
    np.testing.assert_allclose(trace["probabilities"], basic_model.predict_proba(seven)[0])
    neuron = trace["neuron"]
    assert (trace["answer"], neuron["layer"], neuron["unit"]) == (7, 2, 7)
    assert sum(term[3] for term in neuron["terms"]) + neuron["rest"] + neuron["bias"] == pytest.approx(
        basic_model.outputs(seven)[0, 7], abs=1e-4
    )
    evidence, exact = (
        np.frombuffer(base64.b64decode(trace["evidence"]), np.int8),
        digitnet.trace(basic_model, seven).evidence,
    )
    assert np.corrcoef(evidence, exact)[0, 1] > 0.98


def test_a_blank_drawing_can_be_traced(client):
    assert (
        client.post("/models/0/trace?layer=1&unit=3", content=b"\xff" * 140**2).json()["neuron"]["unit"] == 3
    )


def test_a_run_gives_the_model_that_its_command_gives(client, runs_when, cli, tmp_path):
    start(client, "deep", dropout="0.1", mean="-0.5", batchnorm="false")
    [run] = runs_when(client)
    assert run["state"] == "done" and len(run["gradient_sizes"]) == 2
    (tmp_path / "studio.safetensors").write_bytes(client.get(f"/models/{run['number']}/file").content)
    cli(*shlex.split(run["command"])[1:], "--out", "command.safetensors")
    ours, theirs = (digitnet.load(tmp_path / f"{name}.safetensors") for name in ("studio", "command"))
    assert ours.recipe == theirs.recipe and run["test_accuracy"] == theirs.history.test_accuracy
    weights = theirs.trained.members[0]["fc1.weight"]
    np.testing.assert_array_equal(ours.trained.members[0]["fc1.weight"], weights)
    last = np.frombuffer(base64.b64decode(client.get(f"/runs/{run['number']}/weights").json()[-1]), np.int8)
    assert np.corrcoef(last, weights[-1])[0, 1] > 0.99


def test_a_paused_run_stands_still_and_a_stopped_one_keeps_its_model(client, runs_when, seven):
    client.patch("/runs", json={"seconds": 600})
    start(client)
    start(client)
    runs_when(client, lambda runs: runs[0]["points"])
    client.patch("/runs", json={"paused": True, "seconds": 0})
    for _ in range(10):
        assert client.post("/models/0/trace", content=seven.tobytes()).json()["answer"] == 7
    first, second = client.get("/runs").json()["runs"]
    assert (first["state"], len(first["points"]), second["state"]) == ("training", 1, "waiting")
    client.patch("/runs", json={"stop": True})
    [run] = runs_when(client)
    assert run["state"] == "stopped" and run["test_accuracy"] is None
    assert client.post(f"/models/{run['number']}/trace", content=seven.tobytes()).is_success


def test_a_diverged_run_is_reported_and_the_next_one_trains(client, runs_when):
    start(client, "wide", learning_rate="1e30", batch_size="50")
    start(client)
    diverged, fine = runs_when(client)
    assert (diverged["state"], fine["state"]) == ("diverged", "done")
    assert "lower rate" in diverged["error"]
    assert client.get(f"/models/{diverged['number']}/file").status_code == 404


def histories(workspace, lesson):
    plans = [workspace.planner.plan(trial.recipe, trial.settings) for trial in LESSONS[lesson]]
    return [digitnet.train(plan.recipe, workspace.dataset, verbose=False).history for plan in plans]


def test_the_activation_lesson_shows_its_effect(workspace):
    linear, relu, batchnorm = (h.epochs[-1].validation_accuracy for h in histories(workspace, "activation"))
    assert linear + 0.02 < relu < batchnorm - 0.02


def test_the_vanishing_lesson_shows_its_effect(workspace):
    sigmoid, relu = histories(workspace, "vanishing")
    assert sigmoid.epochs[-1].validation_accuracy < 0.15 and relu.epochs[-1].validation_accuracy > 0.9
    shrunk, level = sigmoid.layers[-1].gradient_sizes, relu.layers[-1].gradient_sizes
    assert shrunk[0] < shrunk[-1] / 1000 and level[0] > level[-1] / 10


def test_the_loss_lesson_shows_its_effect(workspace):
    squared, entropy = histories(workspace, "loss")
    assert entropy.epochs[-1].validation_accuracy > squared.epochs[-1].validation_accuracy + 0.04
    assert entropy.layers[-1].gradient_sizes[0] > 3 * squared.layers[-1].gradient_sizes[0]


def test_the_overfitting_lesson_shows_its_effect(workspace):
    plain, dropout = histories(workspace, "overfitting")
    losses = [epoch.validation_loss for epoch in plain.epochs]
    assert plain.epochs[-1].loss < 0.01 and losses[-1] > 1.15 * min(losses)
    assert dropout.epochs[-1].validation_loss < 0.85 * losses[-1]


def test_a_picture_is_read_as_python_reads_it(client, mnist):
    sheet, file = example_sheet(mnist.test, np.random.default_rng(0))[0], io.BytesIO()
    sheet.save(file, "TIFF")  # which no browser shows
    reading = client.post("/read", content=file.getvalue()).json()
    preview = Image.open(io.BytesIO(base64.b64decode(reading.pop("preview").partition(",")[2])))
    assert (preview.format, preview.size) == ("JPEG", sheet.size)
    assert reading["numbers"] and reading == digitnet.read(sheet).to_json(images=True)


def test_text_stays_text_in_the_csv_file(client):
    number = {
        "file": "=成绩.png",
        "text": "007",
        "box": [1, 2, 3, 4],
        "line": 1,
        "confidence": 1,
        "unsure": False,
    }
    [row] = csv.DictReader(io.StringIO(client.post("/csv", json=[number]).content.decode("utf-8-sig")))
    assert (row["file"], row["text"], row["bottom"]) == ("'=成绩.png", "'007", "4")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"hidden": "8000,8000"}, "parameters; the studio's limit"),
        ({"hidden": "1000", "members": 50}, "parameters; the studio's limit"),
        ({"hidden": "65536,65536"}, "hidden units"),
        ({"hidden": "8000", "batchnorm": True, "batch_size": 0, "train_rows": 0}, "BatchNorm batch"),
        ({"learning_rate": "fast"}, "learning_rate must be"),
        ({"batchnorm": True, "batch_size": 1}, "two rows"),
        ({"out": "model.safetensors"}, "no setting"),
        ({"name": "other"}, "no setting"),
    ],
)
def test_a_bad_or_huge_network_is_refused_before_it_is_built(client, settings, words):
    response = start(client, **settings)
    assert response.status_code == 400 and words in response.json()["error"]
    assert client.get("/runs").json()["runs"] == []


def test_every_recipe_is_within_the_limits(client):
    assert all(client.post("/plan", json={"recipe": name}).is_success for name in RECIPES)


def test_a_full_list_refuses_a_run_and_loses_none(client):
    client.patch("/runs", json={"seconds": 600})
    assert all(start(client).is_success for _ in range(limits.MAX_RUNS - 1))
    assert "Remove some" in client.post("/lessons/loss").json()["error"]
    assert len(client.get("/runs").json()["runs"]) == limits.MAX_RUNS - 1


def test_no_path_is_taken_from_the_browser(client, tmp_path, seven):
    (tmp_path / "mine.toml").write_text("epochs = 1")
    assert "No recipe" in start(client, str(tmp_path / "mine.toml")).json()["error"]
    for label in ("../7", "10", "-1"):
        assert client.post(f"/models/0/drawings?label={label}", content=seven.tobytes()).status_code == 400
    assert client.get("http://127.0.0.1:8765/%2e%2e/app.py").status_code == 404


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("/models/0/trace", b""),
        ("/models/0/trace", b"123"),
        ("/models/0/trace?layer=9", b"\0\xff" * 50),
        ("/models/99/trace", b"\0\xff" * 50),
        ("/read", b""),
        ("/read", b"not a picture"),
        ("/runs", b"{"),
        ("/csv", b"[1]"),
        ("/lessons/none", b""),
    ],
)
def test_a_bad_request_gets_a_message(client, path, content):
    response = client.post(path, content=content, headers={"content-type": "application/json"})
    assert response.is_client_error and response.json()["error"]


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "other.invalid"},
        {"host": "127.0.0.1.other.invalid:8765", "origin": "http://127.0.0.1.other.invalid:8765"},
        {"origin": "http://other.invalid"},
        {"origin": "http://127.0.0.1:9000"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
    ],
)
def test_another_site_is_refused(client, headers):
    assert client.post("/lessons/loss", headers=headers).status_code == 403
    assert client.get("/models/0/file", headers=headers).status_code == 403
    assert client.get("/runs").json()["runs"] == []


def test_a_link_from_another_site_opens_the_page(client):
    assert client.get(
        "http://localhost:9000/?recipe=deep", headers={"sec-fetch-site": "cross-site"}
    ).is_success


def test_everything_has_its_chinese():
    english, chinese = (json.loads((STATIC / f"text/{name}.json").read_bytes()) for name in ("en", "zh-CN"))
    page = "".join(file.read_text("utf-8") for file in STATIC.rglob("*") if file.suffix in (".js", ".html"))
    used = set(re.findall(r'(?:data-text=|data-label=|\bsay\(|\btext\(|\blabelled\()"([\w.-]+)"', page))
    used |= {f"lesson.{name}.{part}" for name in LESSONS for part in ("title", "question", "note")}
    used |= {f"trial.{trial.label}" for trials in LESSONS.values() for trial in trials}
    assert used - english.keys() == {"error.diverged"}  # in English, the server's own words are shown

    declared = {f"{kind}.{name}" for name in SETTINGS for kind in ("setting", "help")}
    declared |= {f"group.{setting.group}" for setting in SETTINGS.values()} | {f"recipe.{n}" for n in RECIPES}
    assert (used | declared | english.keys()) - chinese.keys() == set()
    for key, text in english.items():
        assert set(re.findall(r"{\w+}", text)) == set(re.findall(r"{\w+}", chinese[key])), key
