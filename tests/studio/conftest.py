import io
import os
import shutil
import socket
import time
from pathlib import Path

import httpx
import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import Image

from digitnet.reading.result import Box, Cell, Number, Reading, Table
from digitnet.studio.app import create_app
from digitnet.studio.server import Studio
from digitnet.studio.workspace import Workspace

BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]


@pytest.fixture(autouse=True)
def _own_locks(tmp_path_factory, monkeypatch):
    monkeypatch.setattr("digitnet.studio.folder.cache_folder", tmp_path_factory.getbasetemp().joinpath)


@pytest.fixture
def new_workspace(basic_model, mnist, small_mnist, tmp_path, monkeypatch):
    """Each is the studio started again in the same folder, at full speed."""
    monkeypatch.setattr("digitnet.data.loading.load_mnist", lambda train=True: mnist)
    monkeypatch.setattr("digitnet.draw.description.load_mnist", lambda train=True: small_mnist)
    made = []

    def make(model=basic_model, data="mnist"):
        made.append(Workspace(model, str(data), tmp_path / "我的数字", tmp_path / "work"))
        made[-1].runs.control(seconds=0)
        return made[-1]

    yield make
    for workspace in made:
        workspace.close()


@pytest.fixture
def new_client(new_workspace):
    def make(*arguments, proxies=()):
        app = create_app(new_workspace(*arguments), proxies)
        return TestClient(app, base_url="http://127.0.0.1:8765/api")

    return make


@pytest.fixture
def client(new_client):
    return new_client()


@pytest.fixture
def new_studio(new_workspace):
    """A real server, on a thread of this process."""
    started = []

    def start(*arguments, port=0):
        studio = Studio(new_workspace(*arguments), socket.create_server(("127.0.0.1", port)), ())
        studio.api = httpx.Client(base_url=f"{studio.address}api", trust_env=False, timeout=120, verify=False)
        started.append(studio)
        return studio

    yield start
    for studio in started:
        studio.api.close()
        studio.stop()


@pytest.fixture
def studio(new_studio):
    return new_studio()


@pytest.fixture(scope="session")
def wait_for():
    """Ask for the runs or the readings until a condition holds for them; by default, until all have ended."""

    def ended(items):
        return not any(item.get("waiting") or item.get("state") in ("waiting", "training") for item in items)

    def wait(client, what="runs", condition=ended):
        deadline = time.monotonic() + 300
        while True:
            answer = client.get(f"/{what}").json()
            if condition(items := answer["runs"] if what == "runs" else answer):
                return items
            assert time.monotonic() < deadline, items
            time.sleep(0.02)

    return wait


@pytest.fixture
def known_reading(monkeypatch):
    """Whatever the picture, the reader finds this, so that the doubts are known. Returns a PNG of its size.

    [words]  [12?]   [7,700]
    [007]    []      [3.5?]
    42
    """
    texts = [["", "12", "7,700"], ["007", "", "3.5"]]
    words = np.tile(np.uint8([0, 255]), (20, 30))

    def cell(row, column):
        text, box = texts[row][column], Box(100 * column, 50 * row, 100 * column + 100, 50 * row + 50)
        if row == column == 0:
            return Cell("", "other", box, image=words)
        return Cell(text, "number" if text else "empty", box, 0.5, unsure=text in ("12", "3.5"))

    cells = tuple(tuple(cell(row, column) for column in range(3)) for row in range(2))
    numbers = [
        Number(cell.text, cell.box, row + 1, 0.5, cell.unsure, (), (0, row, column))
        for row in range(2)
        for column, cell in enumerate(cells[row])
        if cell.text
    ]
    numbers.append(Number("42", Box(120, 150, 160, 180), 3, 0.99, False, ()))
    reading = Reading(
        tuple(numbers), 300, 300, 0, (Box(20, 230, 90, 270),), (Table(Box(0, 0, 300, 100), cells),)
    )
    monkeypatch.setattr("digitnet.studio.readings.read", lambda pixels: reading)
    monkeypatch.setattr("digitnet.studio.cores.Cores.run", lambda self, work, job: work(job))
    png = io.BytesIO()
    Image.new("L", (300, 300), 255).save(png, "PNG")
    return png.getvalue()


@pytest.fixture(scope="module")
def playwright():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module")
def browser(playwright):
    """Chromium from PATH, or else Playwright's own. DIGITNET_REQUIRE_BROWSER forbids skipping."""
    path = shutil.which("chromium") or shutil.which("chromium-browser") or playwright.chromium.executable_path
    if not Path(path).exists():
        give_up = pytest.fail if os.environ.get("DIGITNET_REQUIRE_BROWSER") else pytest.skip
        give_up("No Chromium was found. Install one, or run: playwright install chromium")
    browser = playwright.chromium.launch(executable_path=path, args=BROWSER_FLAGS)
    yield browser
    browser.close()


@pytest.fixture(scope="module")
def window(browser):
    """The tests share it and take a tab each, since a new window costs Chromium more than most of them."""
    window = browser.new_context(locale="en-GB", permissions=["clipboard-read", "clipboard-write"])
    window.new_page()  # which keeps it open
    return window


@pytest.fixture
def visit(browser, window, keep_notices):
    """Open an address. The test fails if the page throws, breaks its content policy, or asks another host."""
    faults, pages = [], []

    def open_page(address, ending="", size=(1280, 900), **options):
        page = browser.new_page(**options) if options else window.new_page()
        page.set_viewport_size({"width": size[0], "height": size[1]})
        page.set_default_timeout(60_000)
        page.add_init_script(f"({keep_notices})()")
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda note: "Content Security" in note.text and faults.append(note.text))
        own = (address, "data:", "blob:")
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        pages.append(page)
        page.goto(address + ending)
        page.locator(".score").first.wait_for(state="attached")
        return page

    yield open_page
    for page in pages:
        page.close()
    window.clear_cookies()
    assert not faults


@pytest.fixture
def keep_notices():
    """A script for a page: a notice stays, however long a busy computer takes to look at it."""
    return "() => { const later = setTimeout; setTimeout = (job, ms) => (ms >= 3000 ? 0 : later(job, ms)); }"


@pytest.fixture
def seven():
    """One stroke, in fractions of the pad's sides."""
    return [(0.25, 0.25), (0.5, 0.25), (0.75, 0.25), (0.6, 0.55), (0.45, 0.85)]


@pytest.fixture
def draw():
    def draw(page, points):
        box = page.locator("#pad").bounding_box()
        for n, (x, y) in enumerate(points):
            page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
            if n == 0:
                page.mouse.down()
        page.mouse.up()

    return draw
