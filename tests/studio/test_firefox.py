"""The main paths in Firefox, through WebDriver BiDi, since Playwright drives only its own build."""

import asyncio
import itertools
import json
import re
import shutil
import subprocess
import time

import pytest
from tornado.websocket import websocket_connect

from digitnet.draw import draw_page

ENTER = "\ue007"


class Firefox:
    def __init__(self, runner, address, first_script):
        async def connect():
            return await websocket_connect(f"{address}/session")

        self._runner, self._socket, self._ids = runner, runner.run(connect()), itertools.count()
        self.errors = []
        self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._send("script.addPreloadScript", functionDeclaration=first_script)
        self._tab = self._send("browsingContext.create", type="tab")["context"]
        self._send("browsingContext.setViewport", context=self._tab, viewport={"width": 1280, "height": 1000})

    def open(self, address):
        self._send("browsingContext.navigate", context=self._tab, url=address, wait="complete")

    def wait_for(self, selector, condition="true"):
        """The first element that meets a condition on `it`."""
        deadline = time.monotonic() + 60
        script = (
            f"[...document.querySelectorAll({selector!r})].find((it) => it.checkVisibility() && {condition})"
        )
        while (found := self._evaluate(script))["type"] != "node":
            assert time.monotonic() < deadline, (selector, condition, self.errors)
            time.sleep(0.05)
        return {"sharedId": found["sharedId"]}

    def shows(self, selector, text):
        return self.wait_for(selector, f"it.textContent.includes({text!r})")

    def press(self, selector, points=((0.5, 0.5),)):
        """A click; or with more points, as fractions of the element's sides, a drag."""
        self.wait_for(selector, "!it.disabled")
        element = f"document.querySelector({selector!r})"
        self._evaluate(f"{element}.scrollIntoView({{ block: 'nearest' }})")
        box = json.loads(self._evaluate(f"JSON.stringify({element}.getBoundingClientRect())")["value"])
        first, *rest = (
            {
                "type": "pointerMove",
                "x": round(box["x"] + x * box["width"]),
                "y": round(box["y"] + y * box["height"]),
            }
            for x, y in points
        )
        self._act(
            "pointer",
            [first, {"type": "pointerDown", "button": 0}, *rest, {"type": "pointerUp", "button": 0}],
        )

    def type(self, text):
        self._act("key", [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")])

    def choose_file(self, selector, path):
        element = {"sharedId": self._evaluate(f"document.querySelector({selector!r})")["sharedId"]}
        self._send("input.setFiles", context=self._tab, element=element, files=[str(path)])

    def close(self):
        self._send("browser.close")

    def _act(self, kind, actions):
        self._send(
            "input.performActions",
            context=self._tab,
            actions=[{"type": kind, "id": kind, "actions": actions}],
        )

    def _evaluate(self, script):
        target = {"context": self._tab}
        return self._send("script.evaluate", expression=script, target=target, awaitPromise=True)["result"]

    def _send(self, method, **params):
        async def exchange():
            await self._socket.write_message(
                json.dumps({"id": next(self._ids), "method": method, "params": params})
            )
            while (answer := json.loads(await self._socket.read_message()))["type"] == "event":
                if answer["params"]["level"] == "error":
                    self.errors.append(answer["params"]["text"])
            assert answer["type"] == "success", answer
            return answer["result"]

        return self._runner.run(asyncio.wait_for(exchange(), 120))


@pytest.fixture
def firefox(tmp_path, keep_notices):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("No Firefox was found.")
    (tmp_path / "profile").mkdir()
    words = [
        program,
        "--headless",
        "--no-remote",
        "--remote-debugging-port",
        "0",
        "--profile",
        tmp_path / "profile",
    ]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process, asyncio.Runner() as runner:
        try:
            address = next(
                (found[0] for line in process.stderr if (found := re.search(r"ws://\S+", line))), None
            )
            if address is None:  # as Ubuntu's snap, which may not see a temporary folder
                pytest.skip("Firefox did not start.")
            browser = Firefox(runner, address, keep_notices)
            yield browser
            browser.close()
            process.wait(60)
        finally:
            process.kill()
    assert not browser.errors


def test_the_offline_file_and_each_tab_work(firefox, studio, basic_model, known_reading, tmp_path, seven):
    (tmp_path / "draw.html").write_text(draw_page(basic_model.trained, "basic"), "utf-8")
    (tmp_path / "marks.png").write_bytes(known_reading)
    for address in (
        (tmp_path / "draw.html").as_uri(),
        f"{studio.address}?lang=en&hidden=16&epochs=1&train_rows=500",
    ):
        firefox.open(address)
        firefox.wait_for("#strongest button")
        firefox.press("#clear")
        firefox.wait_for("#answer", "!it.textContent")
        firefox.press("#pad", seven)
        firefox.shows("#answer", "7")
    firefox.press("#keep-button")
    firefox.shows("#toasts p", "so far: 1")

    firefox.press("#tab-train")
    firefox.press("#start")
    firefox.shows("#runs .status", "test")
    firefox.wait_for("#loss-chart polyline", "it.getBBox().width > 100")

    firefox.press("#tab-read")
    firefox.choose_file("#files", tmp_path / "marks.png")
    firefox.press("#viewer .cell[data-state=unsure]")
    firefox.type(f"13{ENTER}")
    firefox.wait_for("[aria-label=C2]:focus")
    firefox.press("#viewer svg", [(0.1, 0.5), (0.3, 0.6)])
    firefox.wait_for(".lines input:focus")
    firefox.type("41")
    firefox.press("#copy-text")
    firefox.shows("#toasts p", "Copied.")
    assert studio.api.get("/export/clipboard").json()["text/plain"] == "\t13\t7,700\n007\t\t3.5\n\n41\t42"
