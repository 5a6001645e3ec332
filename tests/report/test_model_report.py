import dataclasses
import io
import re
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from babel.messages.extract import extract_from_file
from matplotlib import font_manager
from matplotlib.text import Text
from PIL import Image

import digitnet
from digitnet.api.report import figures, summary_html, write_report
from digitnet.data.dataset import Dataset, Split
from digitnet.errors import DigitnetError
from digitnet.language import catalogue
from digitnet.metrics import Evaluation
from digitnet.network.history import History
from digitnet.report import fonts
from digitnet.report.data_sheet import draw_sheet
from digitnet.report.model_content import model_document
from digitnet.report.scores import Scores
from digitnet.report.structure import learnt_part

pytestmark = pytest.mark.filterwarnings("error")  # matplotlib warns of every box and empty chart

EVERY_FIGURE = {
    "network",
    "curves",
    "samples",
    "mistakes",
    "confusion",
    "classes",
    "calibration",
    "weights",
    "layers",
}


def generated(shape, classes, rows=300):
    random = np.random.default_rng(0)
    images = random.integers(256, size=(rows, int(np.prod(shape))), dtype=np.uint8)
    split = Split(images, (np.arange(rows) % len(classes)).astype(np.int32))
    return Dataset("generated", shape, tuple(classes), split, split)


def train(data, **settings):
    return digitnet.train("basic", data, verbose=False, **{"epochs": 2, "hidden": [12]} | settings)


def figures_in(page):
    return set(re.findall(r'<figure id="(\w+)"', page.read_text(encoding="utf-8")))


def texts_of(figure):
    return [text.get_text() for text in figure.findobj(Text)]


def test_the_command_writes_the_page_and_pictures(command, basic_model, tmp_path):
    result = command("report", basic_model.path, "--png", "图片", "--language", "zh")
    assert result.stdout == "" and len(result.stderr.splitlines()) == 1
    page = tmp_path / "basic-report.html"
    assert figures_in(page) == {path.stem for path in (tmp_path / "图片").iterdir()} == EVERY_FIGURE
    text = page.read_text(encoding="utf-8")
    assert f"{basic_model.history.test_accuracy:.2%}" in text and "101,770" in text and "混淆矩阵" in text
    with Image.open(tmp_path / "图片" / "confusion.png") as picture:
        assert picture.width > 600


def test_figures_show_the_models_numbers(basic_model, mnist):
    style = dict(matplotlib.rcParams)
    drawn, probabilities = figures(basic_model), basic_model.predict_proba("mnist")
    assert dict(matplotlib.rcParams) == style
    guesses, labels = probabilities.argmax(axis=1), mnist.test.labels
    cells = drawn["confusion"].axes[0].texts
    assert sum(int(cell.get_text()) for cell in cells) == 10_000
    for cell in cells:
        guess, truth = cell.get_position()
        assert int(cell.get_text()) == np.sum((guesses == guess) & (labels == truth))
    worst = np.argmax(probabilities.max(axis=1) * (guesses != labels))
    answer, truth = texts_of(drawn["mistakes"])[1:3]
    assert answer.startswith(f"{guesses[worst]} ·") and truth == f"true: {labels[worst]}"
    assert drawn["curves"]._repr_png_().startswith(b"\x89PNG")


def test_early_stopping_shows_its_validation_set_and_the_epoch_that_was_kept(small_mnist):
    model = train(small_mnist, patience=2, epochs=50, learning_rate=0.05)
    kept, drawn = len(model.history.epochs) - 2, figures(model, small_mnist)
    assert drawn["curves"].axes[1].lines[-1].get_xydata().tolist() == [[kept, model.history.test_accuracy]]
    blocks = model_document("", model.trained, None, drawn).blocks
    assert any(f"Keeping epoch {kept}," in getattr(block, "explanation", "") for block in blocks)
    assert any(("Validation", "0.1") in getattr(block, "pairs", ()) for block in blocks)


def test_calibration_by_hand():
    result = Evaluation(("a", "b"), np.array([0, 0, 0, 0]), np.array([0, 1, 0, 0]), 0.0)
    found = Scores("", np.zeros((4, 1)), result, np.array([0.62, 0.68, 0.9, 1.0]), [], range(4)).calibration
    assert found.counts.tolist() == [2, 2] and found.accuracy.tolist() == [0.5, 1]
    assert found.gap == pytest.approx((0.15 + 0.05) / 2)


def test_the_random_start_is_taken_out_of_the_weights(small_mnist):
    model = train(small_mnist, mean=0, seed=3).trained
    blank = small_mnist.train.images.max(axis=0) == 0  # these pixels' weights never change
    assert (
        np.abs(learnt_part(model)[:, blank]).max()
        < 0.1 * np.abs(model.members[0]["fc1.weight"][:, blank]).max()
    )
    assert learnt_part(dataclasses.replace(model, recipe=model.recipe.replace(seed=4))) is None


@pytest.mark.parametrize(
    ("shape", "classes", "settings"),
    [
        ((6, 20), 100, {"hidden": [9] * 10, "activation": "tanh", "members": 2, "schedule": "linear"}),
        ((20, 3), 2, {"hidden": [], "validation": 0.2, "epochs": 1}),
    ],
)
def test_other_shapes_of_model(tmp_path, shape, classes, settings):
    data = generated(shape, [f"class {n}" for n in range(classes)])
    page = write_report(train(data, **settings), tmp_path / "page.html", data=data)
    assert figures_in(page) == EVERY_FIGURE


def test_an_imported_model_has_no_curves(basic_model):
    model = digitnet.Model(dataclasses.replace(basic_model.trained, recipe=None, history=History()))
    assert set(figures(model)) == EVERY_FIGURE - {"curves", "layers"}
    assert "101,770" in summary_html(model)


def test_own_data_is_never_swapped_for_mnist(small_mnist, tmp_path, capsys):
    file = tmp_path / "mine.npz"
    np.savez(file, images=small_mnist.train.images, labels=small_mnist.train.labels)
    model = train(file)
    assert (
        set(figures(model)) == {"network", "curves", "weights", "layers"}
        and "--data" in capsys.readouterr().err
    )

    text = write_report(model, tmp_path / "page.html", data=file).read_text(encoding="utf-8")
    assert "the 200 samples of mine.npz that training did not see" in text
    assert f"<dd>{model.history.test_accuracy:.2%}</dd>" in text


def test_a_score_on_training_data_says_so(basic_model, mnist, tmp_path):
    seen = mnist.train.take(slice(40))
    images = np.vstack([np.zeros((1, 784), np.uint8), seen.images[1:]])  # and a blank, which has no answer
    page = write_report(basic_model, tmp_path / "page.html", data=(images, seen.labels)).read_text("utf-8")
    assert "<dt>Accuracy on training data</dt>" in page and "<dt>Accuracy</dt>" not in page
    assert "learnt from 39 of these 40" in page and ">blank</text>" in page


def test_a_table_of_features_has_its_own_formula_and_names(tmp_path):
    values = np.random.default_rng(0).normal(size=(80, 2)) * [1, 1000]
    file = tmp_path / "table.csv"
    file.write_text("height,income,label\n" + "".join(f"{a},{b},{'ab'[int(a > 0)]}\n" for a, b in values))
    page = write_report(train(file), tmp_path / "page.html", data=file)
    assert figures_in(page) == EVERY_FIGURE - {"samples", "mistakes"}
    assert all(words in page.read_text("utf-8") for words in ("centre c and scale s", ">income</text>"))
    with pytest.raises(DigitnetError, match="table of features"):
        draw_sheet(digitnet.load_data(file))


def test_a_slip_cannot_replace_the_model(basic_model, tmp_path):
    with pytest.raises(DigitnetError, match=r"end in \.html"):
        write_report(basic_model, basic_model.path)
    with pytest.raises(DigitnetError, match="en or zh"):
        write_report(basic_model, tmp_path / "page.html", language="fr")
    assert not list(tmp_path.iterdir())


def test_no_boxes_without_a_chinese_font(monkeypatch, caplog):
    monkeypatch.setattr(fonts, "_installed", list)
    data = generated((8, 8), ["零", "猫", r"$\oops$"])
    drawn = figures(train(data), data, language="zh")
    for figure in drawn.values():
        figure.savefig(io.BytesIO(), format="raw", dpi=30)
    assert {"混淆矩阵", "零", "#1", r"$\oops$"} <= set(texts_of(drawn["confusion"]))
    assert "findfont" not in caplog.text


def test_an_installed_font_draws_other_names():
    letter = "\N{MATHEMATICAL BOLD SCRIPT CAPITAL A}"  # in matplotlib's STIX fonts, but not its DejaVu Sans
    families, missing = fonts.fonts_for(f"{letter}\U0002fa1e")
    assert letter not in missing and "\U0002fa1e" in missing  # that one is unassigned
    files = [
        font_manager.findfont(font_manager.FontProperties(family=[name]), fallback_to_default=False)
        for name in families
    ]
    assert any(font_manager.get_font(file).get_char_index(ord(letter)) for file in files[1:])


def test_the_font_has_every_chinese_character_of_the_report():
    source, font = Path(fonts.__file__).parents[1], font_manager.get_font(fonts.CHINESE)
    files = [*source.glob("report/*.py"), *source.glob("recipe/*.py"), source / "training" / "compare.py"]
    found = [
        one[1] for file in files for one in extract_from_file("python", file, {"msg": None, "plural": (1,)})
    ]
    letters = set("".join(catalogue("zh").gettext(text) for text in found))
    assert len(letters) > 300
    assert [letter for letter in letters if letter > "\u2e80" and not font.get_char_index(ord(letter))] == []
