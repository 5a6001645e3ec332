"""The Draw page in a real browser: its arithmetic, and the offline file."""

import dataclasses
import html
import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect

import digitnet
from digitnet import DigitnetError
from digitnet.data.dataset import Split
from digitnet.draw import draw_page
from digitnet.draw.description import describe
from digitnet.network.definitions import ACTIVATIONS

MARKUP = "</script><img src=x onerror=alert(1)>{{ 1 }}"

TRACE = """async ([packed, images]) => {
    const { unpackModel } = await import("/draw/model.js");
    const { traceImage, pixelEvidence } = await import("/draw/mathematics.js");
    const model = await unpackModel(packed);
    return images.map((image) => {
        const trace = traceImage(model, Uint8Array.from(image));
        return JSON.stringify({ ...trace, evidence: pixelEvidence(model, trace) },
            (_, value) => (ArrayBuffer.isView(value) ? [...value] : value));
    });
}"""
FRAME = """async ([drawings, model]) => {
    const { imageOfStrokes } = await import("/draw/framing.js");
    return JSON.stringify(drawings.map((strokes) => [...imageOfStrokes(strokes, model)]));
}"""


def arc(x, y, across, down, start, end):
    angles = np.radians(np.linspace(start, end, 16))
    return np.stack([x + across * np.cos(angles), y + down * np.sin(angles)], axis=1).tolist()


DIGITS = {  # strokes in a square of side 1
    0: [arc(0.5, 0.5, 0.3, 0.5, 0, 360)],
    1: [[(0.55, 0), (0.45, 1)]],
    2: [[*arc(0.5, 0.25, 0.3, 0.25, -170, 40), (0.15, 1), (0.9, 1)]],
    3: [arc(0.45, 0.23, 0.27, 0.23, -160, 100) + arc(0.45, 0.73, 0.33, 0.27, -100, 155)],
    4: [[(0.3, 0), (0.15, 0.55), (0.85, 0.55)], [(0.7, 0), (0.62, 1)]],
    5: [[(0.3, 0), (0.25, 0.42), *arc(0.45, 0.7, 0.3, 0.3, -110, 150)], [(0.3, 0), (0.85, 0)]],
    7: [[(0.15, 0), (0.85, 0), (0.4, 1)]],
    8: [arc(0.5, 0.23, 0.24, 0.23, 0, 360), arc(0.5, 0.73, 0.27, 0.27, 0, 360)],
}


def resize(page, width, height):
    """And wait until the page has laid itself out again."""
    page.set_viewport_size({"width": width, "height": height})
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def working(page):
    """The table of the selected neuron, as (name, number)."""
    # In one call, as the page may replace the table between two.
    rows = page.evaluate("[...document.querySelectorAll('#working tr')].map((r) => r.innerText.split('\\t'))")
    return [(row[0], float(row[-1].replace("−", "-").rstrip("%"))) for row in rows]


@pytest.fixture
def offline(visit, tmp_path):
    def open_file(model, name="model", examples=None, **options):
        path = tmp_path / "手写.html"
        path.write_text(draw_page(model.trained, name, examples=examples), "utf-8")
        return visit(path.as_uri(), **options)

    return open_file


@pytest.fixture
def modules(window, studio):
    """An empty page that can import the Draw page's modules."""
    page = window.new_page()
    page.goto(f"{studio.address}draw/icon.svg")
    yield page
    page.close()


@pytest.fixture(scope="module")
def committee(small_mnist):
    return digitnet.train(
        digitnet.RECIPES["default"], small_mnist, hidden=(24, 12), members=3, epochs=2, verbose=False
    )


def test_the_arithmetic_is_traces_for_every_activation_deskew_and_a_committee(
    modules, small_mnist, committee
):
    names = list(ACTIVATIONS)
    models = [committee]
    for n, name in enumerate(names):
        settings = {"activation": (name, names[n - 1]), "batchnorm": n % 2 == 1, "deskew": n % 3 == 0}
        models.append(
            digitnet.train(
                "basic", small_mnist, hidden=(9, 7), epochs=1, train_rows=300, verbose=False, **settings
            )
        )
    images = np.concatenate([small_mnist.test.images[:2], np.zeros((1, 784), np.uint8)])
    for model in models:
        packed = describe(model.trained, Split(images))
        for image, found in zip(images, modules.evaluate(TRACE, [packed, images.tolist()]), strict=True):
            ours, theirs = json.loads(found), digitnet.trace(model, image.reshape(28, 28))
            np.testing.assert_allclose(ours["inputs"], theirs.inputs, atol=1e-3)
            for layer, expected in zip(ours["layers"], theirs.layers, strict=True):
                np.testing.assert_allclose(layer["sums"], expected.sums, atol=2e-4)
                np.testing.assert_allclose(layer["outputs"], expected.outputs, atol=2e-4)
            np.testing.assert_allclose(ours["probabilities"], theirs.probabilities, atol=1e-4)
            np.testing.assert_allclose(ours["evidence"], theirs.evidence, atol=2e-4)


def test_strokes_of_any_size_and_place_are_framed_as_the_model_expects(modules, basic_model):
    def framed(drawings, model):
        return np.uint8(json.loads(modules.evaluate(FRAME, [drawings, model]))).reshape(-1, *model["shape"])

    placings = [(0.9, 0.05, 0.05), (0.4, 0.55, 0.1), (0.12, 0.02, 0.85)]
    drawings = [
        [(np.array(stroke) * size + (x, y)).tolist() for stroke in strokes]
        for strokes in DIGITS.values()
        for size, x, y in placings
    ]
    drawings.append([*drawings[1], [[0.03, 0.97]]])  # a zero, and a slip of the pen
    model = {key: describe(basic_model.trained)[key] for key in ("shape", "framing")}
    images = framed(drawings, model)
    assert basic_model.predict(images).tolist() == [*np.repeat(list(DIGITS), 3), 0]
    assert np.array_equal(images[-1], images[1])
    assert all((image > 0).any(axis=1).sum() in (20, 21) for image in images)

    wide = [[[0.2, 0.4], [1.0, 0.4], [1.0, 0.6], [0.2, 0.6]]]  # four times as wide as high
    [boxed] = framed([wide], {"shape": [28, 56], "framing": {"fill": 0.75, "byMass": False}}) > 127
    assert (boxed.any(axis=0).sum(), boxed.any(axis=1).sum()) == (42, 12)
    [plain] = framed([wide], {"shape": [28, 56], "framing": None}) > 127
    assert np.flatnonzero(plain.any(axis=0))[[0, -1]].tolist() == [5, 28]


def test_the_file_works_out_a_committees_percentage_and_shows_what_excites_a_neuron(
    offline, committee, small_mnist
):
    examples = small_mnist.test.take(slice(40))
    page = offline(committee, examples=examples)
    page.click("#clear")
    page.locator(".grid canvas").last.click(position={"x": 3, "y": 3})
    page.click("#example")
    expect(page.locator("#neuron-title")).to_have_text("Inside neuron 0 of layer 2")
    page.press(".grid canvas >> nth=1", "ArrowRight")
    expect(page.locator("#neuron-title")).to_have_text("Inside neuron 1 of layer 2")
    outputs = committee.activations(examples)[1].outputs[:, 1]
    best = [f"{output:.2f}" for output in sorted(outputs, reverse=True)[:8] if output]
    expect(page.locator("#strongest button")).to_have_text(best)

    page.locator("#strongest button").first.click()
    page.locator(".score").nth(3).click()
    expect(page.locator("#neuron-title")).to_have_text("Inside the output neuron for 3")
    image, lines = examples.take(slice(outputs.argmax(), outputs.argmax() + 1)), working(page)
    found = dict(lines)
    assert sum(value for _, value in lines[:6]) == pytest.approx(found["sum"], abs=0.005)
    assert found["vote"] == pytest.approx(committee.outputs(image)[0, 3], abs=0.001)
    assert found["temperature"] == pytest.approx(found["vote"] / committee.trained.temperature, abs=0.005)
    chance = 100 * committee.predict_proba(image)[0, 3]
    assert found["probability"] == pytest.approx(chance, abs=0.051)
    assert 100 * found["softmax"] / found["all classes"] == pytest.approx(chance, rel=0.01, abs=0.01)
    expect(page.locator(".score").nth(3)).to_contain_text(f"{found['probability']:.1f}%")


def test_a_chinese_phone_draws_by_touch_upright_and_on_its_side(offline, basic_model, seven):
    page = offline(basic_model, locale="zh-CN", size=(360, 740), has_touch=True, is_mobile=True)
    touch, box = page.context.new_cdp_session(page), page.locator("#pad").bounding_box()
    for n, (x, y) in enumerate(seven):
        point = {"x": box["x"] + x * box["width"] / 3, "y": box["y"] + y * box["height"] / 3}
        touch.send(
            "Input.dispatchTouchEvent", {"type": "touchMove" if n else "touchStart", "touchPoints": [point]}
        )
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(page.locator("#neuron-title")).to_have_text("输出神经元“7”的内部")
    for width, height in [(360, 740), (740, 320), (568, 300)]:
        resize(page, width, height)
        assert page.evaluate("document.documentElement.scrollWidth") == width
        for part in ("#pad", "#answer", "#clear"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)

    page.click("#language")  # Chromium drops a tap that comes just after a quick stroke
    expect(page.locator("#neuron-title")).to_have_text("Inside the output neuron for 7")  # the drawing stays
    page.reload()
    expect(page.locator("#clear")).to_have_text("Clear")


def test_huge_outputs_are_worked_out_in_numbers_that_fit(offline, basic_model, draw, seven):
    page = offline(digitnet.Model(dataclasses.replace(basic_model.trained, temperature=0.002)))
    page.click("#clear")
    draw(page, seven)
    for score, chance in [(7, 100), (4, 0)]:
        page.locator(".score").nth(score).click()
        expect(page.locator("#neuron-title")).to_contain_text(f"for {score}")
        assert dict(working(page))["probability"] == chance and dict(working(page))["all classes"] == 1
    for width in (1000, 360):
        resize(page, width, 800)
        assert page.eval_on_selector_all(
            ".card", "cards => cards.every((it) => it.scrollWidth <= it.clientWidth)"
        )


def test_the_file_works_by_keyboard_in_a_sandboxed_frame_and_names_stay_text(visit, basic_model, tmp_path):
    trained = dataclasses.replace(basic_model.trained, classes=tuple(f"{MARKUP}{n}" for n in range(10)))
    text = draw_page(trained, MARKUP)
    assert '"examples":null' in text  # it is no longer a model of MNIST's classes
    frame = f'<iframe sandbox="allow-scripts" width=1200 height=800 srcdoc="{html.escape(text)}"></iframe>'
    (tmp_path / "course.html").write_text(f'<meta charset="utf-8"><i class="score"></i>{frame}', "utf-8")
    page = visit((tmp_path / "course.html").as_uri())
    inner = page.frame_locator("iframe")
    expect(inner.locator("#pen-title")).to_have_text("Draw here")
    expect(inner.locator("#example")).to_be_hidden()
    inner.locator("#pad").focus()
    for key in ["Space", *["ArrowDown"] * 6, "Space"]:
        page.keyboard.press(key)
    expect(inner.locator("#answer")).to_have_text(f"{MARKUP}1")
    expect(inner.locator("h1")).to_contain_text(MARKUP)
    assert inner.locator("img").count() == 0
    page.keyboard.press("Delete")
    expect(inner.locator("#answer")).to_be_empty()


def test_a_model_of_wide_images_has_a_wide_pad_and_none_of_its_data(offline, small_mnist, draw, seven):
    images = small_mnist.train.images[:200].reshape(2, 100, 28, 28)
    pairs = np.concatenate(list(images), axis=2)
    model = digitnet.train(
        "basic", pairs, labels=np.array(list("ab") * 50), hidden=8, epochs=1, verbose=False
    )
    page = offline(model)
    box = page.locator("#pad").bounding_box()
    assert box["width"] == pytest.approx(2 * box["height"], abs=1)
    expect(page.locator("#example")).to_be_hidden()
    draw(page, seven)
    expect(page.locator("#answer")).to_have_text(re.compile("^[ab]$"))


def test_the_file_of_the_default_network_is_under_2_5_megabytes(small_mnist):
    model = digitnet.train(digitnet.RECIPES["default"], small_mnist, epochs=1, train_rows=300, verbose=False)
    text = draw_page(model.trained, "default")
    assert '"fromMnist":true' in text and 2_000_000 < len(text.encode()) < 2_500_000


def test_features_and_huge_models_have_no_page(basic_model, monkeypatch):
    table = np.random.default_rng(0).normal(size=(40, 5))
    features = digitnet.train("basic", table, labels=np.arange(40) % 2, epochs=1, verbose=False)
    with pytest.raises(DigitnetError, match="table of 5 features"):
        draw_page(features.trained, "table")
    monkeypatch.setattr("digitnet.draw.page.MAX_FILE_PARAMETERS", 100_000)
    with pytest.raises(DigitnetError, match=r"101,770 parameters.*limit.*100,000"):
        draw_page(basic_model.trained, "large")
