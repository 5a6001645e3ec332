"""Time every request of the studio, on a small and a large job, beside the Python call that does its work.

    python benchmarks/studio.py

Small: MNIST, the `quick` model, one run in the list, an 0.4-megapixel picture, 10 numbers.
Large: 64×64 images in 100 classes, ten hidden layers of 256, 49 runs, a 12-megapixel photo, 10,000 numbers.
"""

import http.client
import io
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import digitnet
from digitnet.files import csv_bytes
from digitnet.network.modelfile import model_bytes
from digitnet.reading.result import CSV_COLUMNS
from digitnet.studio.examples import example_sheet

SECONDS_EACH, MOST_REPEATS = 0.4, 40
ENDLESS = {"recipe": "deep", "settings": {"epochs": 1000}}

# Each move waits for the frame that shows its result.
PEN_MOVES = """async (count) => {
    const times = [], pad = document.getElementById("pad");
    const press = (key) => pad.dispatchEvent(new KeyboardEvent("keydown", { key }));
    let shown = () => {};
    new MutationObserver(() => shown()).observe(document.getElementById("working"), { childList: true });
    for (let n = 0; n < count; n++) {
        const began = performance.now();
        press(n ? ["ArrowDown", "ArrowRight", "ArrowUp", "ArrowLeft"][Math.floor(n / 8) % 4] : " ");
        await new Promise((resolve) => (shown = resolve));
        await new Promise(requestAnimationFrame);
        times.push(performance.now() - began);
    }
    press(" ");
    return times;
}"""


class Studio:
    def __init__(self, port: int) -> None:
        self.port = port

    def ask(self, method: str, path: str, body: Any = None, status: int = 200) -> bytes:
        if not isinstance(body, bytes | None):
            body = json.dumps(body).encode()
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request(method, path, body, {"content-type": "application/json"})
        response = connection.getresponse()
        content = response.read()
        connection.close()
        assert response.status == status, content
        return content

    def runs_when(self, condition: Callable[[Any], Any]) -> Any:
        while not condition(runs := json.loads(self.ask("GET", "/api/runs"))["runs"]):
            time.sleep(0.1)
        return runs


@contextmanager
def serving(folder: Path, *words: str) -> Iterator[Studio]:
    command = [sys.executable, "-m", "digitnet", "studio", "--no-browser", "--port", "0", *words]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            found = next(filter(None, (re.search(r"127\.0\.0\.1:(\d+)", line) for line in process.stderr)))
            studio = Studio(int(found[1]))
            studio.ask("PATCH", "/api/runs", {"seconds": 0})
            yield studio
        finally:
            process.kill()


def milliseconds(*calls: Callable[[], object] | None) -> list[str]:
    """Each call's median. They take turns, after one untimed round."""
    times: dict[Any, list[float]] = {call: [] for call in calls if call}
    deadline = time.perf_counter() + SECONDS_EACH
    for repeat in range(MOST_REPEATS + 1):
        for call, taken in times.items():
            began = time.perf_counter()
            call()
            taken.append(1000 * (time.perf_counter() - began))
        if repeat >= 3 and time.perf_counter() > deadline:
            break
    return [f"{statistics.median(times[call][1:]):.1f}" if call else "" for call in calls]


def pen_moves(studio: Studio) -> str:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
        page.goto(f"http://127.0.0.1:{studio.port}/")
        page.locator("#working tr").first.wait_for()
        times = page.evaluate(PEN_MOVES, 50)[2:]
    return f"{statistics.median(times):.1f} (95%: {np.percentile(times, 95):.0f})"


def measure(
    studio: Studio, folder: Path, model: digitnet.Model, drawing: Image.Image, photo: bytes, large: bool
) -> dict[str, list[str]]:
    def request(method: str, path: str, body: Any = None, status: int = 200) -> Callable[[], bytes]:
        return lambda: studio.ask(method, path, body, status)

    tiny = {"recipe": "basic", "settings": {"hidden": 32, "train_rows": 140, "batch_size": 2, "epochs": 1}}
    for _ in range(49 if large else 1):
        studio.ask("POST", "/api/runs", tiny)
    studio.runs_when(lambda runs: runs[-1]["state"] == "done")

    def start_and_remove() -> None:
        studio.ask("DELETE", f"/api/runs/{json.loads(studio.ask('POST', '/api/runs', tiny))[0]}")

    count = 10_000 if large else 10
    number = {
        "file": "a.jpg",
        "text": "007",
        "box": [1, 2, 3, 4],
        "line": 1,
        "confidence": 1,
        "unsure": False,
    }
    form = {"recipe": "deep", "settings": {"hidden": ",".join(map(str, model.architecture.hidden))}}
    huge = {"recipe": "deep", "settings": {"hidden": "8000,8000"}}
    tracing = (
        request("POST", "/api/models/0/trace", drawing.tobytes()),
        lambda: digitnet.trace(model, drawing),
    )
    jobs = {
        "The page": (request("GET", "/"), None),
        "Settings and recipes": (request("GET", "/api/studio"), None),
        "Describe the model": (request("GET", "/api/models/0"), None),
        "An example digit": (request("GET", "/api/example?label=7"), None),
        "Trace a drawing": tracing,
        "Keep a drawing": (
            request("POST", "/api/models/0/drawings?label=7", drawing.tobytes()),
            lambda: digitnet.save_drawing(drawing, 7, folder / "direct"),
        ),
        "Download the model": (request("GET", "/api/models/0/file"), lambda: model_bytes(model.trained)),
        "Check the form": (request("POST", "/api/plan", form), None),
        "Refuse a huge network": (request("POST", "/api/runs", huge, 400), None),
        "List the runs": (request("GET", "/api/runs"), None),
        "Weight pictures": (request("GET", "/api/runs/1/weights?change=true"), None),
        "Pause or resume": (request("PATCH", "/api/runs", {"paused": False}), None),
        "Start and remove a run": (start_and_remove, None),
        "An example sheet": (request("GET", "/api/example-sheet"), None),
        "Read a picture": (request("POST", "/api/read", photo), lambda: digitnet.read(photo)),
        "Save as CSV": (
            request("POST", "/api/csv", json.dumps([number] * count).encode()),
            lambda: csv_bytes(CSV_COLUMNS, [("a.jpg", 1, "007", 1.0, "false", 1, 2, 3, 4)] * count),
        ),
    }
    rows = {name: milliseconds(*calls) for name, calls in jobs.items()}
    rows["Pen move to its frame, in Chromium"] = [pen_moves(studio), ""]
    studio.ask("POST", "/api/runs", ENDLESS)
    studio.runs_when(lambda runs: runs[-1]["points"])
    rows["Trace a drawing while `deep` trains"] = milliseconds(tracing[0], None)
    rows["Pen move to its frame, meanwhile"] = [pen_moves(studio), ""]
    return rows


def jpeg(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90)
    return file.getvalue()


def main() -> None:
    mnist = digitnet.load_data("mnist")
    assert mnist.train and mnist.test and mnist.train.labels is not None
    drawing = Image.fromarray(255 - mnist.test.images[0].reshape(28, 28)).resize((140, 140))
    sheet = example_sheet(mnist.test, np.random.default_rng(0))[0]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = digitnet.train("quick", verbose=False)
        began = time.perf_counter()
        with serving(folder) as studio:
            ready = time.perf_counter() - began
            small = measure(studio, folder, model, drawing, jpeg(sheet), large=False)

        images = [
            np.asarray(Image.fromarray(row.reshape(28, 28)).resize((64, 64)))
            for row in mnist.train.images[:3000]
        ]
        np.savez(
            folder / "large.npz", images=images, labels=10 * mnist.train.labels[:3000] + np.arange(3000) % 10
        )
        settings = {"hidden": (256,) * 10, "batchnorm": True, "epochs": 1, "verbose": False}
        model = digitnet.train("basic", folder / "large.npz", out=folder / "large.safetensors", **settings)
        with serving(folder, "large.safetensors", "--data", "large.npz") as studio:
            large = measure(studio, folder, model, drawing, jpeg(sheet.resize((4000, 3000))), large=True)

    print("| Median, in ms | Small | Python call alone | Large | Python call alone |")
    print("| --- | --- | --- | --- | --- |")
    for job, cells in small.items():
        print(f"| {' | '.join([job, *cells, *large[job]])} |")
    print(f"\n`digitnet studio` answers its first request {ready:.1f} s after it starts, `quick` trained.")


if __name__ == "__main__":
    main()
