import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from fastapi.testclient import TestClient

from digitnet.studio.app import create_app
from digitnet.studio.workspace import Workspace

BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]


@pytest.fixture(scope="session")
def workspace(basic_model, tmp_path_factory):
    workspace = Workspace(basic_model, "mnist", tmp_path_factory.mktemp("studio") / "我的数字")
    yield workspace
    workspace.runs.close()


@pytest.fixture
def client(workspace):
    """The application in this process, with no runs, at full speed."""
    client = TestClient(create_app(workspace), base_url="http://127.0.0.1:8765/api")
    _forget_runs(client)
    return client


@pytest.fixture
def runs_when():
    """Ask for the runs until a condition holds for them; by default, until all have ended."""

    def ended(runs):
        return all(run["state"] not in ("waiting", "training") for run in runs)

    def wait(client, condition=ended):
        deadline = time.monotonic() + 300
        while not condition(runs := client.get("/runs").json()["runs"]):
            assert time.monotonic() < deadline, runs
            time.sleep(0.03)
        return runs

    return wait


@contextmanager
def _studio_process(folder, *words):
    command = [sys.executable, "-X", "utf8", "-m", "digitnet", "studio", "--no-browser", "--port", "0"]
    options = {"cwd": folder, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([*command, *map(str, words)], **options) as process:
        try:
            said = ""
            while not (address := re.search(r"http://\S+", said)):
                line = process.stderr.readline()
                assert line, said
                said += line
            with httpx.Client(base_url=f"{address[0]}api", trust_env=False, timeout=120) as api:
                yield SimpleNamespace(address=address[0], api=api, folder=folder, process=process)
        finally:
            process.kill()


@pytest.fixture(scope="session")
def studio_process():
    """Run `digitnet studio` in a folder, with some more words."""
    return _studio_process


@pytest.fixture(scope="session")
def server(basic_model, tmp_path_factory):
    with _studio_process(tmp_path_factory.mktemp("server"), basic_model.path) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    """Chromium from PATH, or else Playwright's own. DIGITNET_REQUIRE_BROWSER forbids skipping."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        path = (
            shutil.which("chromium")
            or shutil.which("chromium-browser")
            or playwright.chromium.executable_path
        )
        if not Path(path).exists():
            give_up = pytest.fail if os.environ.get("DIGITNET_REQUIRE_BROWSER") else pytest.skip
            give_up("No Chromium was found. Install one, or run: playwright install chromium")
        yield playwright.chromium.launch(executable_path=path, args=BROWSER_FLAGS)


@pytest.fixture
def visit(browser, server):
    """Open the studio. The test fails if the page throws, breaks its content policy, or asks another host."""
    faults, pages = [], []

    def open_page(ending="", at=server, **options):
        options = {"viewport": {"width": 1280, "height": 900}, "locale": "en-GB"} | options
        page = browser.new_page(permissions=["clipboard-read", "clipboard-write"], **options)
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda note: "Content Security" in note.text and faults.append(note.text))
        own = (at.address, "data:", "blob:")
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        pages.append(page)
        page.goto(at.address + ending)
        page.locator("#command span").first.wait_for(state="attached")
        return page

    _forget_runs(server.api)
    yield open_page
    for page in pages:
        page.close()
    _forget_runs(server.api)
    assert not faults


def _forget_runs(client):
    client.patch("/runs", json={"stop": True, "seconds": 0})
    for run in client.get("/runs").json()["runs"]:
        client.delete(f"/runs/{run['number']}")
