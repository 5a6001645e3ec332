"""Each tab, in a real browser."""

import csv
import dataclasses
import io
import re

import numpy as np
import pytest
from playwright.sync_api import expect

import digitnet
from digitnet.studio.examples import example_sheet

SEVEN = [(0.25, 0.25), (0.5, 0.25), (0.75, 0.25), (0.6, 0.55), (0.45, 0.85)]
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
MARKUP = "<img src=x onerror=alert(1)>"
SMALL = "?recipe=basic&hidden=24&epochs=2&train_rows=3000"


def on_pad(page, points):
    expect(page.locator("#answer")).not_to_be_empty()  # the first example has come
    box = page.locator("#pad").bounding_box()
    return [{"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]} for x, y in points]


def draw(page, points):
    """Leaves the pen down."""
    first, *rest = on_pad(page, points)
    page.click("#clear")
    expect(page.locator("#answer")).to_be_empty()
    page.mouse.move(**first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(**point)


def clipboard(page):
    expect(page.locator("#toast")).to_have_text("Copied.")
    return page.evaluate("navigator.clipboard.readText()")


def downloaded(page, button):
    with page.expect_download() as download:
        page.click(button)
    return download.value.path()


def png(image):
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


@pytest.fixture(scope="module")
def sheet(mnist):
    return example_sheet(mnist.test, np.random.default_rng(0))[0]


def test_draw_answers_as_the_pen_moves_explains_a_neuron_and_keeps_the_drawing(visit, server, basic_model):
    page = visit()
    draw(page, SEVEN)
    expect(page.locator("#answer")).to_have_text("7")
    page.mouse.up()
    expect(page.locator("#neuron-title")).to_have_text("Inside the output neuron for 7")

    page.locator(".grid canvas").click(position={"x": 3, "y": 3})
    page.keyboard.press("ArrowRight")
    expect(page.locator("#neuron-title")).to_have_text("Inside neuron 1 of layer 1")
    cells = page.locator("#neuron td:last-child").all_inner_texts()
    *terms, total, output = (float(cell.replace("−", "-")) for cell in cells)
    assert sum(terms) == pytest.approx(total, abs=0.005) and output == max(total, 0)

    page.select_option("#label", "1")
    page.click("#keep-button")
    expect(page.locator("#kept")).to_contain_text("so far: 1")
    [saved] = (server.folder / "my-digits" / "1").iterdir()
    assert digitnet.trace(basic_model, saved).neuron(1, 1).sum == pytest.approx(total, abs=0.001)


def test_draw_and_the_tabs_work_by_keyboard(visit):
    page = visit()
    on_pad(page, [])
    page.press("#pad", "Delete")
    expect(page.locator("#answer")).to_be_empty()
    for key in ["Space", *["ArrowDown"] * 12, "Space"]:
        page.keyboard.press(key)
    expect(page.locator("#answer")).to_have_text("1")
    page.press("#tab-draw", "ArrowLeft")
    expect(page.locator("#read")).to_be_visible()


def test_a_chinese_phone_draws_by_touch_and_nothing_is_too_wide(visit):
    page = visit(locale="zh-CN", **PHONE)
    touch, places = page.context.new_cdp_session(page), on_pad(page, SEVEN)
    for n, place in enumerate(places):
        touch.send(
            "Input.dispatchTouchEvent", {"type": "touchMove" if n else "touchStart", "touchPoints": [place]}
        )
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(page.locator("#keep-button")).to_be_enabled()
    expect(page.locator("#neuron-title")).to_have_text("输出神经元“7”的内部")
    for name in ("训练", "识别", "手写"):
        page.get_by_role("tab", name=name).tap()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.tap("#language")
    expect(page.locator("#neuron-title")).to_have_text("Inside the output neuron for 7")
    assert "lang=en" in page.url


def test_train_from_a_shared_address_to_a_model_in_draw(visit):
    page = visit(f"{SMALL}#train")
    expect(page.locator("#no-runs")).to_be_visible()
    page.click("#add-layer")
    page.get_by_label("Units in layer 2").fill("12")
    page.fill("[name=learning_rate]", "fast")
    expect(page.locator("#plan")).to_contain_text("learning_rate must be a number")
    expect(page.locator("#start")).to_be_disabled()
    page.fill("[name=learning_rate]", "0.01")
    command = "digitnet train basic --hidden 24,12 --learning-rate 0.01"
    command += " --epochs 2 --train-rows 3000 --validation 0.1"
    expect(page.locator("#command")).to_have_text(command)
    page.reload()
    page.click("#copy-command")
    assert clipboard(page) == command

    page.click("#start")
    expect(page.locator("#runs .status")).to_contain_text("test")
    expect(page.locator("#weights canvas")).to_have_count(24)
    expect(page.locator("#gradient-chart circle")).to_have_count(3)
    model = digitnet.load(downloaded(page, "#runs .save"))
    assert model.architecture.widths == (784, 24, 12, 10)
    expect(page.locator("#runs .accuracy")).to_contain_text(
        f"{model.history.epochs[-1].validation_accuracy:.2%}"
    )

    page.click("#start")
    expect(page.locator("#loss-chart polyline")).to_have_count(4)  # the earlier run stays
    page.locator("#runs .use").last.click()
    expect(page.locator("#model-facts")).to_contain_text("784–24–12–10")
    expect(page.locator(".grid")).to_have_count(2)


def test_a_lesson_can_be_paused_and_stopped_while_draw_goes_on(visit):
    page = visit("#train")
    page.select_option("#speed", "20")
    page.click("[data-lesson=vanishing]")
    expect(page.locator("#lesson-note")).to_contain_text("0.25")
    expect(page.locator("#gradient-chart circle")).to_have_count(7)
    page.click("#pause")
    expect(page.locator("#runs .status")).to_have_text(["waiting", re.compile("paused at")])
    assert "lesson=vanishing" in page.url
    page.get_by_role("button", name="Resume").click()
    page.click("#tab-draw")
    draw(page, SEVEN)
    page.mouse.up()
    expect(page.locator("#answer")).to_have_text("7")
    page.click("#tab-train")
    page.click("#stop")
    expect(page.locator("#runs .status")).to_have_text(["stopped"])


def test_read_takes_corrections_into_the_text_and_the_csv_file(visit, sheet):
    page, reading = visit("#read"), digitnet.read(sheet)
    files = [("notes.png", b"not a picture"), (f"{MARKUP}.png", png(sheet))]
    page.set_input_files("#files", [{"name": n, "mimeType": "image/png", "buffer": b} for n, b in files])
    fields = page.locator(".lines input")
    expect(fields).to_have_count(len(reading.numbers))
    expect(page.locator(".sheet .error")).to_contain_text("not a picture")
    expect(page.locator(".sheet h2").last).to_have_text(f"{MARKUP}.png")

    page.locator(".reading g").first.click()
    page.keyboard.type("007")
    fields.last.fill("")
    page.click("#copy-text")
    assert clipboard(page) == "007" + reading.text[len(reading.numbers[0].text) :].rpartition(" ")[0]
    rows = list(csv.DictReader(io.StringIO(downloaded(page, "#save-csv").read_text("utf-8-sig"))))
    assert len(rows) == len(reading.numbers) - 1
    assert (rows[0]["text"], rows[0]["unsure"], rows[0]["left"]) == (
        "'007",
        "false",
        str(reading.numbers[0].box.left),
    )


@pytest.mark.parametrize("way", ["paste", "drop"])
def test_read_marks_the_doubtful_digit_of_a_pasted_or_dropped_picture(visit, sheet, way):
    def doubt_one_digit(route):
        reading = digitnet.read(sheet).to_json(images=True) | {"preview": "icon.svg"}
        for number in reading["numbers"]:
            number["unsure"] = number is reading["numbers"][1]
            for digit in number["digits"]:
                digit["confidence"] = 0.4 if digit is number["digits"][0] else 0.99
        route.fulfill(json=reading)

    page = visit()
    page.route("**/api/read", doubt_one_digit)
    page.evaluate(
        """(way) => {
            const data = new DataTransfer();
            data.items.add(new File(["picture"], "photo.png"));
            dispatchEvent(way === "drop"
                ? new DragEvent(way, { dataTransfer: data })
                : new ClipboardEvent(way, { clipboardData: data }));
        }""",
        way,
    )
    expect(page.locator("#read-summary")).to_contain_text("to check: 1")
    expect(page.locator("rect.doubt")).to_have_count(1)
    page.press(".lines [aria-invalid=true]", "Enter")
    expect(page.locator("#read-summary")).to_contain_text("to check: 0")


def test_class_names_stay_text(visit, studio_process, basic_model, tmp_path):
    classes = tuple(f"{MARKUP}{n}" for n in range(10))
    digitnet.Model(dataclasses.replace(basic_model.trained, classes=classes)).save(
        tmp_path / "odd.safetensors"
    )
    with studio_process(tmp_path, "odd.safetensors") as studio:
        page = visit(at=studio)
        draw(page, SEVEN)
        page.mouse.up()
        expect(page.locator("#answer")).to_have_text(classes[7])
        assert page.locator("main img").count() == 0
        page.click("#keep-button")
        expect(page.locator("#toast")).to_contain_text("cannot be a folder's name")
    page.click("#example")
    expect(page.locator("#toast")).to_contain_text("The studio has stopped")
