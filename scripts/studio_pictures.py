"""Take the docs' pictures of the studio again: `python scripts/studio_pictures.py`. It needs Chromium."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Browser, Page, expect, sync_playwright

import digitnet

IMAGES = Path(__file__).parents[1] / "docs" / "images"
FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]


def three() -> np.ndarray:
    """(points, 2) on the pad, from 0 to 1: two arcs."""
    upper, lower = np.radians(np.linspace(-160, 100, 24)), np.radians(np.linspace(-100, 155, 28))
    return np.concatenate(
        [
            np.stack([0.5 + 0.19 * np.cos(upper), 0.32 + 0.16 * np.sin(upper)], axis=1),
            np.stack([0.5 + 0.24 * np.cos(lower), 0.67 + 0.19 * np.sin(lower)], axis=1),
        ]
    )


def save(page: Page, name: str) -> None:
    page.wait_for_timeout(1500)  # for the last frame
    page.screenshot(path=IMAGES / name, full_page=True)
    Image.open(IMAGES / name).quantize(
        256, Image.Quantize.MAXCOVERAGE, kmeans=3, dither=Image.Dither.NONE
    ).save(IMAGES / name, optimize=True)


def take_pictures(browser: Browser, address: str) -> None:
    for locale, name in (("en-GB", "studio.png"), ("zh-CN", "studio.zh-CN.png")):
        page = browser.new_page(
            viewport={"width": 1400, "height": 820}, device_scale_factor=1.5, locale=locale
        )
        page.goto(address)
        expect(page.locator("#answer")).not_to_be_empty()
        page.click("#clear")
        pad = page.locator("#pad").bounding_box()
        first, *rest = (three() * (pad["width"], pad["height"]) + (pad["x"], pad["y"])).tolist()
        page.mouse.move(*first)
        page.mouse.down()
        for point in rest:
            page.mouse.move(*point)
        page.mouse.up()
        save(page, name)

    page = browser.new_page(viewport={"width": 1400, "height": 820}, locale="en-GB")
    page.goto(f"{address}#train")
    page.select_option("#speed", "0")
    page.click("[data-lesson=activation]")
    expect(page.locator("#runs [data-state=done]")).to_have_count(3)
    save(page, "studio-train.png")

    page.click("#tab-read")
    page.set_viewport_size({"width": 1200, "height": 620})
    page.set_input_files("#files", IMAGES / "read-table.jpg")
    page.get_by_label("C3").click()
    save(page, "studio-read.png")


def main() -> None:
    expect.set_options(timeout=600_000)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        model = digitnet.train(out=Path(folder, "default.safetensors"))
        words = [sys.executable, "-m", "digitnet", "studio", model.path, "--port", "0", "--no-browser"]
        with subprocess.Popen(words, cwd=folder, stderr=subprocess.PIPE, text=True) as studio:
            try:
                address = next(
                    found[0] for line in studio.stderr if (found := re.search(r"http://\S+", line))
                )
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
                take_pictures(browser, address)
            finally:
                studio.terminate()


if __name__ == "__main__":
    main()
