"""The studio's requests, without a browser."""

import base64
import csv
import dataclasses
import io
import mimetypes
import os
import re
import shlex
import subprocess
import sys
import threading

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import digitnet
from digitnet.draw.words import HOME, script_words
from digitnet.recipe import RECIPES
from digitnet.studio import app, readings
from digitnet.studio.cores import Cores
from digitnet.studio.examples import example_sheet
from digitnet.studio.folder import WorkFolder
from digitnet.studio.lessons import LESSONS
from digitnet.studio.plans import Planner

SMALL = {"hidden": "16", "train_rows": "1000", "epochs": "2"}


def start(client, recipe="basic", **settings):
    return client.post("/runs", json={"recipe": recipe, "settings": SMALL | settings})


def test_a_run_gives_the_model_that_its_command_gives_and_outlasts_a_restart(new_client, wait_for, tmp_path):
    from digitnet.cli.train import command

    first = new_client()
    start(first, "deep", dropout="0.1", mean="-0.5", batchnorm="false")
    start(first)
    run, removed = wait_for(first)
    assert run["state"] == "done" and len(run["gradient_sizes"]) == 2
    first.patch(f"/runs/{removed['number']}", json={"removed": True})
    (tmp_path / "work/runs/7").mkdir()
    (tmp_path / "work/runs/7/record.json").write_text('{"number": 7, "reci')

    first.app.state.workspace.folder.release()  # as a crash does, which closes nothing else
    client = new_client()
    assert client.get("/runs").json()["runs"] == [run]
    assert not (tmp_path / "work/runs" / str(removed["number"])).exists()
    (tmp_path / "studio.safetensors").write_bytes(client.get(f"/models/{run['number']}/file").content)
    words = [*shlex.split(run["command"])[2:], "--out", str(tmp_path / "command.safetensors")]
    assert CliRunner().invoke(command, words, catch_exceptions=False).exit_code == 0
    ours, theirs = (digitnet.load(tmp_path / f"{name}.safetensors") for name in ("studio", "command"))
    assert ours.recipe == theirs.recipe and run["test_accuracy"] == theirs.history.test_accuracy
    weights = theirs.trained.members[0]["fc1.weight"]
    np.testing.assert_array_equal(ours.trained.members[0]["fc1.weight"], weights)
    last = base64.b64decode(client.get(f"/runs/{run['number']}/weights").json()[-1])
    np.testing.assert_array_equal(np.frombuffer(last, "<f4"), weights[-1])


def test_the_queue_takes_a_plan_once_and_goes_on_after_a_stop_or_a_removal(client, wait_for):
    client.patch("/runs", json={"seconds": 600})
    assert [start(client, seed=seed).json() for seed in (0, 0, 1, 2)] == [[1], [1], [2], [3]]
    wait_for(client, "runs", lambda runs: runs[0]["points"])
    client.patch("/runs", json={"paused": True, "seconds": 0})
    client.patch("/runs/2", json={"removed": True})
    first, third = client.get("/runs").json()["runs"]
    assert (first["state"], len(first["points"]), third["state"]) == ("training", 1, "waiting")
    client.patch("/runs", json={"stop": 1})
    first, third = wait_for(client)
    assert (first["state"], first["test_accuracy"], third["state"]) == ("stopped", None, "done")
    assert client.get("/models/1").is_success
    client.patch("/runs/2", json={"removed": False})
    assert [(run["state"], run["colour"]) for run in wait_for(client)[1:]] == [("done", 1), ("done", 2)]


def test_the_validation_score_is_that_of_the_model_that_was_kept(client, wait_for):
    start(client, patience="2", epochs="30", learning_rate="0.1", validation="200")
    [run] = wait_for(client)
    scores = [epoch.validation_accuracy for epoch in client.app.state.workspace.model(1).history.epochs]
    assert run["validation_accuracy"] == pytest.approx(max(scores)) and scores[-1] < max(scores)


def test_a_diverged_run_names_the_field_in_both_languages_and_the_next_one_trains(client, wait_for):
    start(client, "wide", learning_rate="1e30", batch_size="50")
    start(client)
    diverged, fine = wait_for(client)
    assert (diverged["state"], fine["state"]) == ("diverged", "done")
    assert "“Learning rate”" in diverged["error"]["en"] and "“学习率”" in diverged["error"]["zh"]
    assert client.get(f"/models/{diverged['number']}/file").status_code == 404


def test_a_work_folder_that_cannot_be_written_is_explained(client, tmp_path):
    (tmp_path / "work").write_text("a file")
    assert "--work" in start(client).json()["error"]


def test_the_usual_work_folder_is_here_unless_nothing_can_be_written_here(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_data_path", lambda *_, **__: tmp_path / "home")
    (here := tmp_path / "here").mkdir()
    monkeypatch.chdir(here)
    assert WorkFolder(None).name == "studio-work" and not list(here.iterdir())
    (here / "studio-work").touch()  # permissions would not stop root
    assert WorkFolder(None).path == tmp_path / "home/studio-work"


def test_work_is_kept_from_other_users_from_git_and_from_a_second_studio(
    new_client, known_reading, wait_for, tmp_path
):
    first = new_client()
    first.post("/readings?name=a.png", content=known_reading)
    wait_for(first, "readings")
    kept = tmp_path / "work/readings/1"
    assert os.name == "nt" or kept.stat().st_mode & 0o077 == 0
    assert (kept / ".gitignore").read_text() == "*\n"

    first.patch("/readings/1", json={"removed": True})
    second = new_client().app.state.workspace
    assert second.folder.path == tmp_path / "work-2" and "work-2" in second.folder.notes[0]
    second.close()
    first.patch("/readings/1", json={"removed": False})
    assert first.get("/readings/1/1/picture").is_success


@pytest.fixture
def histories(mnist, monkeypatch):
    monkeypatch.setenv(
        "NUMBA_NUM_THREADS", "1"
    )  # the same result, with no thread left waiting on a busy core

    def train(lesson):
        plans = [
            Planner("mnist", mnist).plan(trial.recipe, trial.settings) for trial in LESSONS[lesson].trials
        ]
        return [digitnet.train(plan.recipe, mnist, verbose=False).history for plan in plans]

    return train


def test_the_activation_lesson_shows_its_effect(histories):
    linear, relu, batchnorm = (h.epochs[-1].validation_accuracy for h in histories("activation"))
    assert linear + 0.02 < relu < batchnorm - 0.02


def test_the_vanishing_lesson_shows_its_effect(histories):
    sigmoid, relu = histories("vanishing")
    assert sigmoid.epochs[-1].validation_accuracy < 0.15 and relu.epochs[-1].validation_accuracy > 0.9
    shrunk, level = sigmoid.layers[-1].gradient_sizes, relu.layers[-1].gradient_sizes
    assert shrunk[0] < shrunk[-1] / 1000 and level[0] > level[-1] / 10


def test_the_loss_lesson_shows_its_effect(histories):
    squared, entropy = histories("loss")
    assert entropy.epochs[-1].validation_accuracy > squared.epochs[-1].validation_accuracy + 0.04
    assert entropy.layers[-1].gradient_sizes[0] > 3 * squared.layers[-1].gradient_sizes[0]


def test_the_overfitting_lesson_shows_its_effect(histories):
    plain, dropout = histories("overfitting")
    losses = [epoch.validation_loss for epoch in plain.epochs]
    assert plain.epochs[-1].loss < 0.01 and losses[-1] > 1.15 * min(losses)
    assert dropout.epochs[-1].validation_loss < 0.85 * losses[-1]


def test_a_table_is_read_as_python_reads_it(client, mnist, wait_for):
    sheet, file = example_sheet(mnist.test, np.random.default_rng(0))[0], io.BytesIO()
    sheet.save(file, "TIFF")  # which no browser shows
    client.post("/readings?name==成绩.tif", content=file.getvalue())
    [page], reading = wait_for(client, "readings"), digitnet.read(sheet)
    assert page["numbers"] == len(reading.numbers) > 10
    preview = Image.open(io.BytesIO(client.get("/readings/1/1/picture").content))
    assert (preview.format, preview.size) == ("JPEG", sheet.size)
    rows = list(csv.DictReader(io.StringIO(client.get("/export/csv").content.decode("utf-8-sig"))))
    assert {row["file"] for row in rows} == {"'=成绩.tif"}
    assert [(row["text"].lstrip("'"), int(row["line"])) for row in rows] == [
        (n.text, n.line) for n in reading.numbers
    ]


def test_pages_that_are_read_side_by_side_give_what_each_does_alone(new_client, mnist, wait_for, monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    client, file = new_client(), io.BytesIO()
    sheets = [example_sheet(mnist.test, np.random.default_rng(seed))[0] for seed in range(3)]
    ribbon = Image.new("L", (3000, 10), 255)
    sheets[0].save(file, "TIFF", save_all=True, append_images=[ribbon, *sheets[1:]])
    client.post("/readings?name=all.tif", content=file.getvalue())
    errors = [page["error"] for page in wait_for(client, "readings")]
    assert list(map(bool, errors)) == [False, True, False, False]
    assert "3000 by 10" in errors[1]["en"] and "像素" in errors[1]["zh"]
    rows = csv.DictReader(io.StringIO(client.get("/export/csv").content.decode("utf-8-sig")))
    assert [row["text"].lstrip("'") for row in rows] == [
        number.text for sheet in sheets for number in digitnet.read(sheet).numbers
    ]


def test_a_second_job_goes_to_another_process_and_survives_its_death(monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    cores, here = Cores(), os.getpid()

    def beside_another(work):
        return cores.run(lambda job: cores.run(work, job), None)

    assert cores.run(lambda _: os.getpid(), None) == here != beside_another(lambda _: os.getpid())
    assert beside_another(lambda _: here if os.getpid() == here else os._exit(1)) == here
    cores.close()


def test_the_workers_end_when_the_studio_is_killed():
    """They share its output, which stays open until the last has ended."""
    script = (
        "import os; from digitnet.studio.cores import Cores; cores = Cores();"
        "print(cores.run(lambda job: cores.run(abs, job), -7), flush=True); os._exit(1)"
    )
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=45)
    assert ended.stdout.split() == ["7"]


def test_reading_goes_on_after_a_restart_and_a_removed_file_is_then_deleted(
    new_client, known_reading, wait_for, tmp_path, monkeypatch
):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    first, read, began = new_client(), readings.read, threading.Event()

    def end_during_the_first_page(pixels):
        first.app.state.workspace.readings._closing = True
        began.set()
        return read(pixels)

    tiff, picture = io.BytesIO(), Image.open(io.BytesIO(known_reading))
    picture.save(tiff, "TIFF", save_all=True, append_images=[picture] * 2)
    monkeypatch.setattr(readings, "read", end_during_the_first_page)
    for name in ("kept.tif", "removed.tif"):
        first.post(f"/readings?name={name}", content=tiff.getvalue())
    first.patch("/readings/2", json={"removed": True})
    assert began.wait(60)
    first.app.state.workspace.close()
    assert ["waiting" in page for page in first.get("/readings").json()] == [False, True, True]

    client = new_client()
    assert [page["numbers"] for page in wait_for(client, "readings")] == [5, 5, 5]
    assert "kept.tif#page=3" in client.get("/export/csv").text
    assert [path.name for path in (tmp_path / "work/readings").iterdir()] == ["1"]


def test_one_window_cannot_undo_anothers_corrections(client, known_reading, wait_for):
    client.post("/readings?name=a.png", content=known_reading)
    wait_for(client, "readings")
    sheet = client.get("/readings/1/1").json()["sheet"]
    assert client.put("/readings/1/1", json=sheet).json() == 1
    assert "another window" in client.put("/readings/1/1", json=sheet).json()["error"]
    sheet["blocks"][0]["rows"][0].pop()
    assert "one length" in client.put("/readings/1/1", json=sheet | {"revision": 1}).json()["error"]


def test_a_bad_or_huge_network_is_refused_before_it_is_built_and_its_field_is_named(client):
    for settings, field, words in [
        ({"hidden": "8000,8000"}, "hidden", "parameters, and the studio's limit"),
        ({"hidden": "1000", "members": 50}, "members", "parameters, and the studio's limit"),
        ({"hidden": "65536,65536"}, "hidden", "hidden neurons"),
        (
            {"hidden": "8000", "batchnorm": True, "train_rows": 0, "batch_size": 0},
            "batch_size",
            "BatchNorm batch",
        ),
        ({"learning_rate": "fast"}, "learning_rate", "“Learning rate” must be"),
        ({"batchnorm": True, "batch_size": 1}, "batch_size", "“Batch size”"),
        ({"validation": 1000}, "validation", "1,000"),
        ({"out": "model.safetensors"}, None, "no setting"),
        ({"name": "other"}, None, "no setting"),
    ]:
        answer = start(client, **settings).json()
        assert answer["field"] == field and words in answer["error"] and "--" not in answer["error"]
    assert client.get("/runs").json()["runs"] == []
    assert all(client.post("/plan", json={"recipe": name}).is_success for name in RECIPES)


def test_a_full_list_refuses_a_run_and_loses_none(client, monkeypatch):
    monkeypatch.setattr("digitnet.studio.runs.MAX_RUNS", 3)
    client.patch("/runs", json={"seconds": 600})
    assert all(start(client, seed=seed).is_success for seed in range(2))
    assert "Remove some" in client.post("/lessons/loss").json()["error"]
    assert len(client.get("/runs").json()["runs"]) == 2


def test_no_path_is_taken_from_the_browser(client, tmp_path, known_reading):
    (tmp_path / "mine.toml").write_text("epochs = 1")
    assert "No recipe" in start(client, str(tmp_path / "mine.toml")).json()["error"]
    for label in ("../7", "10", "-1"):
        assert client.post(f"/models/0/drawings?label={label}", content=known_reading).is_client_error
    assert client.post("/readings?name=../../a.png", content=known_reading).is_success
    assert not list(tmp_path.rglob("a.png"))
    assert client.get("http://127.0.0.1:8765/studio/%2e%2e/app.py").status_code == 404


def test_a_drawing_of_any_class_is_kept_under_its_name(new_client, basic_model, mnist, tmp_path):
    classes = ("T-shirt/top", "o", "O", *"3456789")
    client, png = (
        new_client(digitnet.Model(dataclasses.replace(basic_model.trained, classes=classes))),
        io.BytesIO(),
    )
    Image.fromarray(255 - mnist.test.images[0].reshape(28, 28)).resize((140, 140)).save(png, "PNG")
    paths = [
        client.post(f"/models/0/drawings?label={n}", content=png.getvalue()).json()["path"] for n in range(3)
    ]
    assert len({path.lower() for path in paths}) == 3  # as Windows compares them
    assert set(digitnet.load_data(tmp_path / "我的数字").classes) == set(classes[:3])


def test_a_bad_request_gets_a_message(client):
    for method, path, content in [
        ("POST", "/models/0/drawings?label=1", b"123"),
        ("DELETE", "/drawings/0", b""),
        ("GET", "/models/99", b""),
        ("POST", "/readings", b"no name"),
        ("GET", "/readings/1/1", b""),
        ("PUT", "/readings/1/1", b"[1]"),
        ("POST", "/runs", b"{"),
        ("POST", "/lessons/none", b""),
    ]:
        response = client.request(method, path, content=content, headers={"content-type": "application/json"})
        assert response.is_client_error and response.json()["error"]
    assert client.post("/lessons/loss", headers={"x-studio": "an earlier one"}).status_code == 409


def test_another_site_is_refused_and_a_proxy_is_allowed_only_when_named(new_client):
    plain, proxied = new_client(), new_client(proxies=["https://Hub.invalid/"])
    through_hub = {"host": "hub.invalid", "origin": "https://hub.invalid"}
    assert "--allow-host" in plain.get("/runs", headers=through_hub).json()["error"]
    assert proxied.get("/runs", headers=through_hub).is_success
    for client in (plain, proxied):
        for headers in [
            {"host": "other.invalid"},
            {"host": "127.0.0.1.other.invalid:8765", "origin": "http://127.0.0.1.other.invalid:8765"},
            {"origin": "http://other.invalid"},
            {"origin": "https://hub.invalid.other.invalid"},
            {"origin": "http://127.0.0.1:9000"},
            {"origin": "null"},
            {"sec-fetch-site": "cross-site"},
        ]:
            assert client.post("/lessons/loss", headers=headers).status_code == 403
            assert client.get("/models/0/file", headers=headers).status_code == 403
        assert client.get("/runs").json()["runs"] == []
    link = plain.get("http://localhost:9000/?recipe=deep", headers={"sec-fetch-site": "cross-site"})
    assert link.is_success


def test_styles_are_served_as_styles_whatever_the_system_says(new_client):
    mimetypes.add_type("application/x-css", ".css")
    assert new_client().get("http://127.0.0.1/draw/page.css").headers["content-type"].startswith("text/css")


def test_every_message_of_the_scripts_has_its_chinese():
    scripts = "".join(path.read_text("utf-8") for home in (HOME, app.HOME) for path in home.rglob("*.js"))
    calls = re.findall(r'\bmsg\(\s*(?:"(.*?)"|\S)', scripts)
    words = script_words("zh", app.HOME)
    assert len(calls) > 50 and set(calls) - words.keys() == set()
    assert words["Reading… {count:,} pages are left."] == words["Reading… {count:,} page is left."]
    for english, chinese in words.items():
        assert set(re.findall(r"{.*?}", english)) == set(re.findall(r"{.*?}", chinese))
