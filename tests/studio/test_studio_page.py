"""Each tab of the studio, in a real browser."""

import csv
import dataclasses
import io
import re
import threading

import openpyxl
import pytest
from PIL import Image
from playwright.sync_api import expect

import digitnet
from digitnet.network.definitions import ACTIVATIONS, OPTIMIZERS
from digitnet.studio import readings

MARKUP = "<img src=x onerror=alert(1)>"
SMALL = "?recipe=basic&hidden=24&epochs=2&train_rows=1000"
TINY = {"hidden": "8", "train_rows": "500", "epochs": "1"}
GRID = "rows => rows.map((row) => [...row.querySelectorAll('input')].map((field) => field.value))"


def copied(page, button, kind="text/plain"):
    page.evaluate("document.getElementById('toasts').replaceChildren()")
    page.click(button)
    expect(page.locator("#toasts")).to_contain_text("Copied.")
    return page.evaluate(
        "async (kind) => (await (await navigator.clipboard.read())[0].getType(kind)).text()", kind
    )


def downloaded(page, button):
    with page.expect_download() as download:
        page.click(button)
    return download.value.path()


def undo(page):
    page.locator("#toasts button").last.click()


def choose_files(page, files):
    page.set_input_files(
        "#files", [{"name": name, "mimeType": "", "buffer": content} for name, content in files.items()]
    )
    expect(page.locator("#pages li").first).to_be_visible()


def cell(page, name):
    return page.get_by_label(name, exact=True)


def grid(page):
    return page.eval_on_selector_all("#blocks tr:has(input), #blocks li", GRID)


def test_draw_keeps_a_drawing_under_the_chosen_label_and_can_undo_that(
    visit, studio, basic_model, tmp_path, draw, seven
):
    page = visit(studio.address)
    draw(page, seven)
    expect(page.locator("#label")).to_have_value("7")  # until the user chooses
    page.click("#clear")
    page.select_option("#label", "4")
    draw(page, [(0.6, 0.55), (0.45, 0.85)])
    expect(page.locator("#answer")).to_have_text("1")
    draw(page, seven)
    expect(page.locator("#answer")).to_have_text("7")
    page.dblclick("#keep-button")
    expect(page.locator("#toasts")).to_contain_text("so far: 1")
    [saved] = (tmp_path / "我的数字").glob("*/*")
    assert saved.parent.name == "4" and basic_model.predict(saved).tolist() == [7]
    expect(page.locator("#answer")).to_be_empty()
    undo(page)
    expect(page.locator("#answer")).to_have_text("7")
    assert not list((tmp_path / "我的数字").iterdir())
    page.press("#tab-draw", "ArrowLeft")
    expect(page.locator("#read")).to_be_visible()


def test_chinese_is_everywhere_is_remembered_and_fits_a_phone(visit, studio, known_reading):
    page = visit(studio.address, size=(360, 740))
    page.click("#language")
    expect(page).to_have_title("digitnet 工作室")
    page.goto(f"{studio.address}?seed=-1#train")  # which does not name the language
    expect(page.locator("#problem")).to_contain_text("“随机种子”须为")
    page.click("#tab-read")
    choose_files(page, {"1.png": known_reading, "2.png": b"no"})
    expect(page.locator("#read-summary")).to_contain_text("待核对")
    names = {
        "digitnet",
        "english",
        "train",
        "studio",
        "mnist",
        "basic",
        "relu",
        "softmax",
        "batchnorm",
        "dropout",
        "rmsprop α",
    }
    for tab in ("draw", "train", "read"):
        page.click(f"#tab-{tab}")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        lines = page.locator(
            f"#{tab} :is(h2, h3, p, .field > span, button, th, summary):visible"
        ).all_inner_texts()
        english = [line for line in lines if not re.search("[一-鿿]", line) and re.search("[a-z]{4}", line)]
        assert [line for line in english if line.lower() not in names] == []


def test_train_from_a_shared_address_to_a_model_in_draw(visit, studio):
    page = visit(studio.address, f"{SMALL}#train", size=(1280, 600))
    expect(page.locator("#language")).to_be_in_viewport()
    expect(page.locator("[name=activation] option")).to_have_text(list(ACTIVATIONS))
    expect(page.locator("[name=optimizer] option")).to_have_text(list(OPTIMIZERS))
    page.click("#add-layer")
    page.get_by_label("Neurons in layer 2").fill("1,024")
    expect(page.locator("#command")).to_contain_text("--hidden 24,1024 ")
    page.get_by_label("Neurons in layer 2").fill("12,6")
    expect(page.locator("#layers + #problem")).to_contain_text("one whole number")
    page.get_by_label("Neurons in layer 2").fill("12")
    command = "digitnet train basic --hidden 24,12 --epochs 2 --train-rows 1000 --validation 0.1"
    expect(page.locator("#command")).to_have_text(command)
    page.reload()
    assert copied(page, "#copy-command") == command

    page.dblclick("#start")
    expect(page.locator("#runs .status")).to_have_text([re.compile("test")])
    expect(page.locator("#weights canvas")).to_have_count(24)
    expect(page.locator("#gradient-chart circle")).to_have_count(3)
    model = digitnet.load(downloaded(page, "#runs .save"))
    assert model.architecture.widths == (784, 24, 12, 10)
    expect(page.locator("#runs .accuracy")).to_contain_text(
        f"{model.history.epochs[-1].validation_accuracy:.2%}"
    )

    page.select_option("[name=optimizer]", "sgd")
    page.fill("[name=learning_rate]", "100")
    page.select_option("[name=activation]", "tanh")
    page.click("#start")
    expect(page.locator("#off-chart")).to_contain_text("above the chart: 2")
    assert max(map(float, page.locator("#loss-chart [text-anchor=end]").all_text_contents())) <= 3

    page.dblclick("#runs .remove >> nth=0", delay=150)
    expect(page.locator("#runs .name b")).to_have_text(["1"])
    undo(page)
    expect(page.locator("#runs .name b")).to_have_text(["2", "1"])
    page.locator("#runs .use").last.click()
    expect(page.locator("#model-facts")).to_contain_text("784–24–12–10")


def test_a_wrong_value_is_explained_at_its_field_and_the_form_shows_what_would_train(visit, studio):
    page = visit(
        studio.address, "?recipe=Relu&hidden=1,024,100&batchnorm=Yes&Activation=ReLU,tanh&lr=1&seed=-1#train"
    )
    expect(page.locator("#toasts")).to_contain_text("left out: lr")
    expect(page.locator("[name=seed] + #problem")).to_be_visible()  # its section has unfolded
    expect(page.locator("#blocked")).to_contain_text("“Seed” must be a whole number")
    page.fill("[name=seed]", "0")
    for value in ("1.5", "60000"):
        page.fill("[name=validation]", value)
        expect(page.locator("[name=validation] + #problem")).to_be_visible()
        expect(page.locator("#start")).to_be_disabled()
        page.fill("[name=validation]", "0.1")
        expect(page.locator("#start")).to_be_enabled()
    expect(page.locator("#command")).to_contain_text(
        "relu --hidden 1024,100 --activation relu,tanh --batchnorm"
    )
    expect(page.locator("[name=batchnorm]")).to_be_checked()
    expect(page.locator("[name=activation]")).to_have_value("relu,tanh")
    page.click("#add-layer")
    expect(page.locator("#command")).to_contain_text("--activation relu,tanh,tanh ")
    page.get_by_label("Activation of layer 2").select_option("gelu")
    page.get_by_label("Remove layer 1").click()
    expect(page.locator("#command")).to_contain_text("--hidden 100,100 --activation gelu,tanh ")
    page.select_option("[name=activation]", "elu")
    expect(page.get_by_label("Activation of layer 2")).to_have_value("elu")


def test_a_lesson_outlasts_a_failed_poll_a_reload_and_a_stop(visit, studio, wait_for):
    studio.api.post("/runs", json={"recipe": "basic", "settings": TINY})
    wait_for(studio.api)
    studio.api.patch("/runs", json={"seconds": 600})
    page = visit(studio.address, "#train")
    page.dblclick("[data-lesson=vanishing]")
    expect(page.locator("#lesson-note")).to_contain_text("0.25")
    expect(page.locator("#gradient-chart circle")).to_have_count(7)
    page.route("**/api/runs", lambda route: route.abort(), times=1)
    studio.api.patch("/runs", json={"paused": True})
    expect(page.locator("#runs .status")).to_have_text(
        ["waiting", re.compile("paused at"), re.compile("test")]
    )

    looks = "rows => rows.map((row) => [row.firstChild.checked, row.style.cssText])"
    before = page.eval_on_selector_all("#runs li", looks)
    page.reload()
    expect(page.locator("#runs li")).to_have_count(3)
    assert page.eval_on_selector_all("#runs li", looks) == before and [tick for tick, _ in before] == [
        1,
        1,
        0,
    ]
    page.dblclick("#stop", delay=150)
    expect(page.locator("#runs .status")).to_have_text([re.compile("% done"), "stopped", re.compile("test")])


def test_the_page_starts_over_on_another_model_and_loses_no_work(
    visit, new_studio, basic_model, known_reading, wait_for
):
    first = new_studio()
    first.api.post("/runs", json={"recipe": "basic", "settings": TINY})
    page = visit(first.address, "#read")
    choose_files(page, {"marks.png": known_reading})
    cell(page, "B1").fill("13")
    wait_for(first.api, "readings", lambda pages: pages[0].get("revision"))
    wait_for(first.api)
    first.stop()
    cell(page, "B2").fill("99")  # with no studio to save it
    expect(page.locator("#offline")).to_be_visible()

    letters = dataclasses.replace(basic_model.trained, classes=tuple(f"{MARKUP}{n}" for n in "abcdefghij"))
    new_studio(digitnet.Model(letters), port=first.port)
    expect(page.locator("#label option").first).to_have_text(f"{MARKUP}a")
    expect(cell(page, "B2")).to_have_value("99")
    expect(cell(page, "B1")).to_have_value("13")
    page.click("#tab-draw")
    expect(page.locator("#example")).to_be_hidden()  # MNIST's would be wrong
    page.select_option("#model", "1")
    expect(page.locator("#model-facts")).to_contain_text("784–8–10")
    expect(page.locator("#toasts p")).to_have_count(0)


def test_enter_goes_through_the_doubts_of_all_pages_and_a_slip_is_no_check(visit, studio, known_reading):
    pdf, picture = io.BytesIO(), Image.open(io.BytesIO(known_reading))
    picture.save(pdf, "PDF", save_all=True, append_images=[picture])
    page = visit(studio.address, "#read", size=(700, 500))
    choose_files(page, {"b10.png": known_reading, "b9.pdf": pdf.getvalue()})
    summary = page.locator("#read-summary")
    expect(summary).to_have_text("Numbers: 15 · to check: 6")

    page.click("#next-doubt")
    page.keyboard.press("End")
    page.keyboard.type("4")
    expect(summary).to_contain_text("to check: 5")
    page.keyboard.press("Backspace")
    expect(summary).to_contain_text("to check: 6")
    cell(page, "B1").fill("3o9。５")
    expect(page.locator("#hint")).to_contain_text("This is not a number")
    expect(cell(page, "B1")).to_have_attribute("aria-invalid", "true")
    page.keyboard.press("Escape")
    expect(cell(page, "B1")).to_have_value("12")
    page.keyboard.type("B\n")  # and Enter stays, since this is no number
    page.keyboard.press("Control+Enter")
    expect(cell(page, "B1")).to_have_attribute("data-state", "other")
    expect(cell(page, "C2")).to_be_focused()
    page.keyboard.press("Control+z")
    page.keyboard.insert_text("３９。５")

    for name in ("b9.pdf, page 1", "b9.pdf, page 2", "b10.png"):
        for doubt in ("B1", "C2"):
            expect(page.locator("#sheet-name")).to_have_text(name)
            expect(cell(page, doubt)).to_be_focused()
            expect(cell(page, doubt)).to_be_in_viewport()
            page.keyboard.press("Enter")
    expect(summary).to_contain_text("to check: 0")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    cell(page, "A1").press("Delete")
    expect(cell(page, "A1")).to_have_attribute("data-state", "empty")
    page.keyboard.type("1\n2")  # with no doubt left, Enter goes down at once
    assert [row[0] for row in grid(page)[:2]] == ["1", "2"]
    page.locator("#pages button").first.click()
    expect(cell(page, "B1")).to_have_value("39.5")
    expect(page.locator("#pages li")).to_have_count(3)


def test_a_table_is_fixed_copied_and_saved_and_outlasts_a_reload_and_a_removal(visit, studio, known_reading):
    page = visit(studio.address, "#read")
    choose_files(page, {f"{MARKUP}.png": known_reading, "notes.txt": b"not a picture"})
    page.locator("#viewer .cell").nth(3).click()
    expect(cell(page, "A2")).to_be_focused()
    assert page.get_attribute("#enlarged", "viewBox") == "-16 34 132 82"
    page.keyboard.press("Alt+Enter")
    expect(page.locator("#row-above")).to_be_focused()
    page.keyboard.press("Enter")
    page.keyboard.type("5")
    page.keyboard.press("ArrowRight")
    page.click("#column-delete")
    page.keyboard.press("Control+z")
    page.click("#column-right")
    page.evaluate("navigator.clipboard.writeText('8\\t=1+1\\n')")
    page.keyboard.press("Control+v")

    width = page.locator("#viewer svg").bounding_box()["width"]
    page.click("#zoom-in")
    assert page.locator("#viewer svg").bounding_box()["width"] == pytest.approx(1.5 * width, abs=1)
    page.click("#zoom-out")
    box = page.locator("#viewer svg").bounding_box()
    page.mouse.move(box["x"] + 0.1 * width, box["y"] + 0.5 * width)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.3 * width, box["y"] + 0.6 * width)
    page.mouse.up()
    expect(page.locator(".lines input").first).to_be_focused()
    page.keyboard.type("41")
    page.click("#viewer .skipped")
    page.evaluate("navigator.clipboard.writeText('43')")
    page.keyboard.press("Control+v")
    rows = [["", "12", "", "7,700"], ["5", "", "8", "=1+1"], ["007", "", "", "3.5"], ["41", "42"], ["43"]]
    assert grid(page) == rows

    assert copied(page, "#blocks button >> nth=0") == "\t12\t\t7,700\n5\t\t8\t'=1+1\n007\t\t\t3.5"
    markup = copied(page, "#copy-text", "text/html")
    assert re.search(r"""format:'0.0'" sdnum="1033;0;0.0"[^>]*sdval="3.5">3.5<""", markup)
    assert re.findall(r"""format:'@'"[^>]*>(.*?)<""", markup) == ["7,700", "=1+1", "007"]
    page.reload()
    page.dblclick("#pages .remove >> nth=0", delay=150)
    expect(page.locator("#page-note")).to_contain_text("not a picture")
    undo(page)
    expect(page.locator("#sheet-name")).to_have_text(f"{MARKUP}.png")
    assert grid(page) == rows

    table, loose = openpyxl.load_workbook(io.BytesIO(downloaded(page, "#save-xlsx").read_bytes()))
    assert [(c.value, c.data_type) for c in table[2]] == [(5, "n"), (None, "n"), (8, "n"), ("=1+1", "s")]
    assert (table["A3"].value, table["A3"].number_format, len(table._images)) == (7, "000", 1)
    assert [row[2:] for row in loose.values][1:] == [(41, 42), (43, None)]
    expect(page.locator("#toasts")).to_contain_text("left out: notes.txt")
    listed = list(csv.DictReader(io.StringIO(downloaded(page, "#save-csv").read_text("utf-8-sig"))))
    assert [row["text"] for row in listed] == [
        "12",
        "'7,700",
        "5",
        "8",
        "'=1+1",
        "'007",
        "3.5",
        "41",
        "42",
        "43",
    ]
    assert [int(listed[-3][side]) for side in ("left", "top")] == pytest.approx([30, 150], abs=2)


def test_a_folder_and_a_pasted_picture_are_read_and_nothing_is_saved_halfway(
    visit, studio, known_reading, tmp_path, monkeypatch
):
    go_on, read = threading.Event(), readings.read
    monkeypatch.setattr(readings, "read", lambda pixels: go_on.wait(60) and read(pixels))
    (tmp_path / "scans" / "more").mkdir(parents=True)
    for name in ("10.png", "9.png", "more/1.png", ".hidden"):
        (tmp_path / "scans" / name).write_bytes(known_reading)
    page = visit(studio.address)
    drag = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        data = {"items": [], "files": [str(tmp_path / "scans")], "dragOperationsMask": 1}
        drag.send("Input.dispatchDragEvent", {"type": kind, "x": 300, "y": 300, "data": data})
    names = ["scans/9.png", "scans/10.png", "scans/more/1.png"]
    expect(page.locator("#pages span")).to_have_text(names)
    expect(page.locator("#read-summary")).to_contain_text("3 pages are left")
    expect(page.locator("#save-xlsx")).to_be_disabled()
    assert "3 pages are not read yet" in studio.api.get("/export/xlsx").json()["error"]
    go_on.set()

    page.evaluate(
        """(bytes) => navigator.clipboard.write([new ClipboardItem({
            "text/plain": new Blob(["55"], { type: "text/plain" }),
            "image/png": new Blob([Uint8Array.from(bytes)], { type: "image/png" }),
        })])""",
        list(known_reading),
    )
    cell(page, "B2").press("Control+v")
    expect(cell(page, "B2")).to_have_value("55")
    for _ in range(2):
        page.press("#choose", "Control+v")
    expect(page.locator("#pages span")).to_have_text([*names, "image.png", "image-2.png"])
    expect(page.locator("#save-xlsx")).to_be_enabled()
