"""The offline Draw page's size and frame time; and every request of the studio, beside its Python call.

    python benchmarks/studio.py

Small: MNIST, the `quick` model, one run in the list, an 0.5-megapixel picture.
Large: 64×64 images in 100 classes, ten hidden layers of 256, 49 runs, a 12-megapixel photo.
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
from digitnet.draw import draw_page
from digitnet.network.modelfile import model_bytes
from digitnet.studio.examples import example_sheet

SECONDS_EACH, MOST_REPEATS = 0.4, 40
ENDLESS = {"recipe": "deep", "settings": {"epochs": 1000}}

# One move in each frame. The page's own callback runs between the two that are asked for here.
PEN_MOVES = """async (count) => {
    const frames = [], pad = document.getElementById("pad");
    const press = (key) => pad.dispatchEvent(new KeyboardEvent("keydown", { key }));
    for (let n = 0; n < count; n++) {
        let began;
        requestAnimationFrame(() => (began = performance.now()));
        press(n ? ["ArrowDown", "ArrowRight", "ArrowUp", "ArrowLeft"][Math.floor(n / 8) % 4] : " ");
        await new Promise(requestAnimationFrame);
        document.body.getBoundingClientRect(); // lays the page out
        frames.push([began, performance.now() - began]);
    }
    press(" ");
    return frames;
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


def pen_moves(address: str) -> list[str]:
    """The script and layout for one move of the pen, and the time from one frame to the next."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
        page.goto(address)
        page.locator(".score").first.wait_for()
        starts, work = np.transpose(page.evaluate(PEN_MOVES, 130)[10:])
    return [
        f"{np.median(times):.1f} (95%: {np.percentile(times, 95):.1f})" for times in (work, np.diff(starts))
    ]


def offline_pages(folder: Path, mnist: Any) -> None:
    print("| Draw page | Parameters | MB | Script and layout, in ms | Frame to frame, in ms |")
    print("| --- | --- | --- | --- | --- |")
    for recipe in ("quick", "default", "best", "committee"):
        short = (
            {"epochs": 1, "train_rows": 5000} if recipe in ("best", "committee") else {}
        )  # only size counts
        model, path = (
            digitnet.train(digitnet.RECIPES[recipe], mnist, verbose=False, **short),
            folder / "draw.html",
        )
        path.write_text(draw_page(model.trained, recipe), "utf-8")
        cells = [f"`{recipe}`", f"{model.parameters:,}", f"{path.stat().st_size / 1e6:.2f}"]
        print(f"| {' | '.join([*cells, *pen_moves(path.as_uri())])} |")
    print()


def measure(
    studio: Studio, folder: Path, model: digitnet.Model, drawing: Image.Image, photo: bytes, large: bool
) -> dict[str, list[str]]:
    def request(method: str, path: str, body: Any = None, status: int = 200) -> Callable[[], bytes]:
        return lambda: studio.ask(method, path, body, status)

    tiny = {"recipe": "basic", "settings": {"hidden": 32, "train_rows": 140, "batch_size": 2, "epochs": 1}}
    for seed in range(1, 50 if large else 2):
        studio.ask("POST", "/api/runs", tiny | {"settings": tiny["settings"] | {"seed": seed}})
    studio.runs_when(lambda runs: runs[-1]["state"] == "done")

    def start_and_remove() -> None:
        [number] = json.loads(studio.ask("POST", "/api/runs", tiny))
        studio.ask("PATCH", f"/api/runs/{number}", {"removed": True})

    def read_pictures(count: int = 1) -> None:
        numbers = [json.loads(studio.ask("POST", "/api/readings?name=a.jpg", photo)) for _ in range(count)]
        while any("waiting" in page for page in json.loads(studio.ask("GET", "/api/readings"))):
            time.sleep(0.01 * count)
        for number in numbers:
            studio.ask("PATCH", f"/api/readings/{number}", {"removed": number > 1})

    def correct() -> None:
        sheet["revision"] = json.loads(studio.ask("PUT", "/api/readings/1/1", sheet))

    read_pictures()
    sheet = json.loads(studio.ask("GET", "/api/readings/1/1"))["sheet"]
    form = {"recipe": "deep", "settings": {"hidden": ",".join(map(str, model.architecture.hidden))}}
    huge = {"recipe": "deep", "settings": {"hidden": "8000,8000"}}
    jobs = {
        "The page": (request("GET", "/"), None),
        "The model and its examples": (request("GET", "/api/models/0"), None),
        "Keep a drawing": (
            request("POST", "/api/models/0/drawings?label=7", jpeg(drawing)),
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
        "Read a picture": (read_pictures, lambda: digitnet.read(photo)),
        "Read 20 pictures": (lambda: read_pictures(20), lambda: [digitnet.read(photo) for _ in range(20)]),
        "Open its page": (request("GET", "/api/readings/1/1"), None),
        "Save a correction": (correct, None),
        "Save the workbook": (request("GET", "/api/export/xlsx"), None),
        "Save as CSV": (request("GET", "/api/export/csv"), None),
    }
    rows = {name: milliseconds(*calls) for name, calls in jobs.items()}
    address = f"http://127.0.0.1:{studio.port}/"
    rows["A pen move's script and layout"] = [pen_moves(address)[0], ""]
    studio.ask("POST", "/api/runs", ENDLESS)
    studio.runs_when(lambda runs: runs[-1]["points"])
    rows["The same while `deep` trains"] = [pen_moves(address)[0], ""]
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
        offline_pages(folder, mnist)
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
        with serving(folder, "large.safetensors", "--data", "large.npz", "--work", "large-work") as studio:
            large = measure(studio, folder, model, drawing, jpeg(sheet.resize((4000, 3000))), large=True)

    print("| Median, in ms | Small | Python call alone | Large | Python call alone |")
    print("| --- | --- | --- | --- | --- |")
    for job, cells in small.items():
        print(f"| {' | '.join([job, *cells, *large[job]])} |")
    print(f"\n`digitnet studio` answers its first request {ready:.1f} s after it starts, `quick` trained.")


if __name__ == "__main__":
    main()
