"""The two forms of a report, as a browser and a word processor show them."""

import re
import shutil
import subprocess

import docx
import numpy as np
import pypdfium2
import pytest

import digitnet
from digitnet.api.report import summary_html
from digitnet.data.dataset import Dataset, Split
from digitnet.network.definitions import ACTIVATIONS, LOSSES, OPTIMIZERS
from digitnet.report.destination import Destination
from digitnet.report.document import Document
from digitnet.report.equations import word_equation
from digitnet.report.word import is_unchanged_report

NAMES = ["<img src=x>", "</svg><b>", "{{7*7}}&猫", "a_very_long_name_" * 5]
QUICK_COMPARISON = "compare", "basic", "--epochs", 1, "--train-rows", 200, "--seeds", 1
NUMBER = r"\d[\d,.]+[\d%]"

# The elements that reach past their parent's edge, or hide a part of what they hold.
TOO_WIDE = """() => [...document.querySelectorAll('main :not(svg *, math *), svg text')].filter(one => {
  const svg = one.ownerSVGElement, box = one.getBoundingClientRect();
  const outer = (svg ?? one.parentElement).getBoundingClientRect();
  const hides = !svg && one.clientWidth && one.scrollWidth > one.clientWidth + 2;
  return box.width && (hides || box.right > outer.right + 2 || box.left < outer.left - 2);
}).map(one => one.textContent.slice(0, 80))"""


@pytest.fixture(scope="module")
def data():
    images = np.random.default_rng(0).integers(256, size=(200, 64), dtype=np.uint8)
    split = Split(images, (np.arange(200) % len(NAMES)).astype(np.int32))
    return Dataset(
        "<script>alert(1)</script>",
        (8, 8),
        tuple(NAMES),
        split.take(slice(120)),
        split.take(slice(120, None)),
    )


@pytest.fixture(scope="module")
def model(data):
    settings = {"hidden": [1024, 9, 9, 9, 9], "batchnorm": True, "dropout": 0.1, "members": 2, "l1": 1e-6}
    activation = ["leaky_relu", "elu", "elu", "elu", "gelu"]
    return digitnet.train("basic", data, activation=activation, epochs=2, verbose=False, **settings)


@pytest.fixture(scope="module")
def comparison(data):
    """Every column of the table, long names, and many settings that differ."""
    other = digitnet.RECIPES["quick"].replace(
        name="another_recipe_with_a_long_name", loss="mse", hidden=[1024, 8]
    )
    vary = {"learning_rate": [0.001, 1e20]}
    return digitnet.compare(
        "linear", other, data=data, vary=vary, seeds=2, epochs=2, validation=0.2, verbose=False
    )


@pytest.fixture(scope="module")
def files(model, comparison, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    for form in ("html", "docx"):
        model.report(folder / f"model.{form}", data=data, language="zh")
        comparison.report(folder / f"comparison.{form}")
    return folder


def text_of(pdf):
    with pypdfium2.PdfDocument(pdf) as document:
        return "\n".join(page.get_textpage().get_text_bounded() for page in document)


def numbers_in(texts):
    return {text for text in texts if re.fullmatch(NUMBER, text)}


def test_names_stay_text_and_nothing_is_fetched(browser, files, model, data):
    page, requests, messages = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    page.goto(address := (files / "model.html").as_uri())
    assert page.locator("img, script, td b, svg b").count() == 0 and "<script>" not in summary_html(model)
    assert page.locator("#every-class td.text").all_text_contents() == NAMES
    assert set(NAMES[:3]) <= set(page.locator("#confusion text").all_text_contents())
    assert data.name in page.inner_text(".lead")
    assert page.evaluate("document.fonts.load('1em \"digitnet Chinese\"', '模').then(f => f.length)") == 1
    assert [url for url in requests if not url.startswith("data:")] == [address] and not messages


@pytest.mark.parametrize("name", ["model", "comparison"])
def test_all_shows_on_a_phone_and_on_paper(browser, files, name):
    page = browser.new_page()
    page.goto((files / f"{name}.html").as_uri())
    for medium, width in [("screen", 320), ("screen", 841), ("screen", 1001), ("print", 672)]:  # A4's text
        page.emulate_media(media=medium)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(TOO_WIDE) == [], (medium, width)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    numbers = numbers_in(page.locator("td, dd").all_text_contents())
    assert len(numbers) > 10 and numbers <= set(re.findall(NUMBER, text_of(page.pdf(format="A4"))))


@pytest.mark.parametrize("name", ["model", "comparison"])
def test_word_says_what_the_page_says(browser, files, name):
    page, file = browser.new_page(), docx.Document(files / f"{name}.docx")
    page.goto((files / f"{name}.html").as_uri())

    def styled(style):
        return ["".join(p._p.xpath(".//w:t/text()")) for p in file.paragraphs if p.style.name == style]

    for style, selector in [("Heading 1", "h2"), ("Heading 2", "h3"), ("Caption", "figcaption b, caption b")]:
        assert styled(style) == page.locator(selector).all_text_contents() != []
    cells = {cell.text for table in file.tables for row in table.rows for cell in row.cells}
    assert cells >= set(page.locator("th, td, dt, dd").all_text_contents())
    assert len(file.inline_shapes) == page.locator("figure").count()
    assert len(file.element.xpath("//m:oMath")) == page.locator(".formula").count() > 5
    assert len(file.element.xpath("//w:fldSimple[starts-with(@w:instr, 'SEQ')]")) == len(styled("Caption"))


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_libreoffice_numbers_the_parts_and_breaks_no_number(files, comparison):
    profile = f"-env:UserInstallation={(files / 'profile').as_uri()}"
    words = ["soffice", profile, "--headless", "--convert-to", "pdf", "comparison.docx"]
    subprocess.run(words, cwd=files, check=True, capture_output=True, timeout=300)
    text = text_of(files / "comparison.pdf")
    assert "1 Results" in text and "Figure 2. Accuracy against one setting: Learning rate" in text
    assert numbers_in(cell for row in comparison.table()[1] for cell in row) <= set(re.findall(NUMBER, text))
    assert "softmax" in text.lower() and "¿" not in text  # its mark for a formula that it cannot parse


def test_append_keeps_the_users_text_and_numbers_on(command, files, tmp_path):
    file = docx.Document(files / "comparison.docx")
    file.add_paragraph("My conclusion")
    file.styles["Heading 1"].element.name_val = "Heading 1"  # as LibreOffice saves it
    file.save(tmp_path / "work.docx")
    command(*QUICK_COMPARISON, "--out", "work.docx", "--append")
    texts = ["".join(p._p.xpath(".//w:t/text()")) for p in docx.Document(tmp_path / "work.docx").paragraphs]
    assert texts[texts.index("My conclusion") + 1] == texts[0] == "Experiments compared"
    for kind in ("Figure", "Table"):
        numbers = [int(found[1]) for text in texts if (found := re.match(rf"{kind} (\d+)\. ", text))]
        assert numbers == list(range(1, len(numbers) + 1)) and len(numbers) > 4
    assert not is_unchanged_report(tmp_path / "work.docx")  # it now holds more than one report


def test_only_an_unchanged_word_report_is_replaced(files, tmp_path):
    def save():
        destination = Destination(tmp_path / "work.docx", "", None, append=False)
        return destination.save(lambda for_page: {}, lambda figures: Document("New", [])).name

    shutil.copy(files / "model.docx", tmp_path / "work.docx")
    assert save() == "work.docx"
    file = docx.Document(tmp_path / "work.docx")
    file.add_paragraph("My conclusion")
    file.save(tmp_path / "work.docx")
    assert save() == "work-2.docx"
    assert [p.text for p in docx.Document(tmp_path / "work.docx").paragraphs] == ["New", "My conclusion"]


def test_append_refuses_other_files_before_training(command, files, tmp_path):
    docx.Document().save(tmp_path / "other.docx")
    (tmp_path / "truncated.docx").write_bytes((files / "model.docx").read_bytes()[:5000])
    for name, words in [
        ("other.docx", "not a Word"),
        ("truncated.docx", "not a Word"),
        ("a.html", "Word file"),
    ]:
        errors = command(*QUICK_COMPARISON, "--out", name, "--append", status=1).stderr
        assert words in errors and "Comparing" not in errors


def test_the_formulas_are_this_networks(files):
    formulas = [
        "".join(math.itertext()).replace("\N{EM SPACE}", "").replace(" ", "")
        for math in docx.Document(files / "model.docx").element.xpath("//m:oMath")
    ]
    assert formulas[1] == "z(1)=W(1)a(0)+b(1)a(1)=dropout(LeakyReLU(BN(z(1))))W(1)∈ℝ1024×64"
    assert formulas[6] == "z(6)=W(6)a(5)+b(6)W(6)∈ℝ4×9"
    assert "g=∂L∂θ+10−6sign(θ)" in formulas and formulas[-1] == "η=0.001β1=0.9β2=0.999ϵ=10−8"


def test_every_definition_can_be_a_word_equation():
    lines = [one.formula for one in (*ACTIVATIONS.values(), *LOSSES.values())]
    for line in lines + [line for one in OPTIMIZERS.values() for line in one.formula]:
        text = "".join(word_equation([line]).itertext())
        assert text and "\\" not in text
