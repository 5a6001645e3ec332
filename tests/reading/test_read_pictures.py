import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import digitnet
from digitnet.data.mnist import load_mnist
from digitnet.reading.hypotheses import SURE, USUAL
from digitnet.reading.line import read_lines

PAGE = "0472 958\n3610 27\n8154"


def test_mnist_test_digits_one_by_one():
    test = load_mnist(train=False).test
    found = [digitnet.read(image.reshape(28, 28)).text for image in test.images[:300]]
    assert np.mean(np.array(found) == test.labels[:300].astype(str)) >= 0.98


def test_lines_and_columns_in_reading_order_with_boxes(sheet):
    page = sheet().write(PAGE)
    reading = digitnet.read(page.photo())
    assert (reading.text, reading.unsure, reading.rotation) == (PAGE, False, 0)
    assert [number.line for number in reading.numbers] == [1, 1, 2, 2, 3]
    assert abs(np.array([digit.box for digit in reading.digits]) - page.boxes).max() < 12
    for digit in reading.digits:
        assert digit.runner_up != digit.text
        assert digit.confidence + digit.runner_up_confidence <= 1 + 1e-6
        assert digit.image.shape == (32, 32)


@pytest.mark.parametrize("text", ["3.14", "-27", "12,5", "-0.08", "007", "1,250.75", "40927361850273645198"])
def test_numbers_are_kept_as_written(sheet, text):
    assert digitnet.read(sheet(1400, 150).write(text).photo()).text == text


@pytest.mark.parametrize("text", ["25/03", "1/11/21", "8/10", "10:45", "+1.6"])
def test_a_slash_a_colon_or_a_plus_is_not_a_digit(sheet, text):
    readings = [digitnet.read(sheet(560, 150, seed).write(text).photo()) for seed in range(8)]
    assert all(reading.text == text or reading.unsure for reading in readings)
    assert sum(reading.text == text for reading in readings) >= 6


def test_the_ones_of_a_slanting_hand_are_not_slashes(sheet):
    lean = np.float32([[1, -0.4, 40], [0, 1, 0]])
    for seed in range(8):
        page = sheet(460, 150, seed).write("25103")
        page.ink = cv2.warpAffine(page.ink, lean, page.ink.shape[::-1])
        assert digitnet.read(page.photo()).text == "25103"


@pytest.mark.parametrize(("size", "small"), [(40, "634"), (26, "5807"), (40, "8"), (60, "92"), (50, "1")])
def test_small_numbers_on_a_page_of_large_writing(sheet, size, small):
    page = sheet(2400, 1600).write("35", 300, 200, size=200).write(small, 1037, 1200, size)
    assert digitnet.read(page.photo()[..., 0]).text == f"35\n{small}"


def test_specks_among_large_writing_are_not_small_numbers(sheet):
    page, random = sheet(1200, 800).write("35", 150, 100, size=140), np.random.default_rng(0)
    for x, y in random.integers((20, 320), (1180, 780), (15, 2)).tolist():
        cv2.ellipse(
            page.ink, (x, y), random.integers(2, 7, 2).tolist(), random.uniform(0, 180), 0, 360, 1, -1
        )
    assert digitnet.read(page.photo()).text == "35"


@pytest.mark.parametrize("gap", [0.7, 0.85, 1.0, 1.4, 1.8])
def test_a_minus_that_stands_apart_is_read_or_its_number_is_doubted(sheet, gap):
    page = sheet(700, 600).write("35\n72\n48", 300, 200, 40)
    for left, top, _, bottom in page.boxes[::2]:
        end, middle = round(left - gap * (bottom - top)), (top + bottom) // 2
        cv2.line(page.ink, (end - 24, middle), (end, middle), 1, 3)
    numbers = digitnet.read(page.photo()).numbers
    assert [number.text.lstrip("-") for number in numbers] == ["35", "72", "48"]
    assert all(number.text.startswith("-") or number.unsure for number in numbers)


@pytest.mark.parametrize("gap", [0.3, 0.8, 1.3, 1.8])
def test_a_minus_in_a_picture_of_one_number_is_read_or_the_number_is_doubted(sheet, gap):
    page = sheet(300, 80).write("35", 140, 20, 40)
    assert not digitnet.read(page.photo()).unsure
    end = round(140 - gap * 40)
    cv2.line(page.ink, (end - 20, 40), (end, 40), 1, 3)
    (number,) = digitnet.read(page.photo()).numbers
    assert number.text == "-35" or (number.text, number.unsure) == ("35", True)


def test_two_sides_of_the_sheets_outline_do_not_outweigh_a_few_digits(sheet):
    page = sheet(600, 480).write("70\n28\n5", 140, 100, 36)
    cv2.polylines(page.ink, [np.int32([(40, 440), (560, 436), (556, 40)])], False, 0.5, 3)
    assert [number.text for number in digitnet.read(page.photo()).numbers if not number.unsure] == [
        "70",
        "28",
        "5",
    ]


def test_a_lone_bold_digit_is_not_dropped_as_a_blot(sheet):
    page = sheet(600, 480).write("2", 140, 300, 40)
    page.ink = cv2.dilate(page.ink, np.ones((10, 10), np.uint8))
    assert digitnet.read(page.write("357\n48", 140, 100, 44).photo()).text == "357\n48\n2"


def test_a_digit_that_the_layout_missed_does_not_vanish_from_a_sure_number(sheet):
    """Taken for part of a ruled line, it lies in the margin of its number's region."""
    page = sheet(320, 72).write("7846", 40, 16, 40)
    whole, cut = read_lines([page.ink] * 2, [0, page.boxes[0][2]], USUAL)
    assert (whole.digits, cut.digits) == ("7846", "846")
    assert cut.confidence < SURE < whole.confidence


def test_a_staple_is_not_a_sure_one(sheet):
    page = sheet(700, 600).write("357\n21", 300, 260, 36)
    cv2.line(page.ink, (40, 30), (42, 66), 1, 3)
    assert [number.text for number in digitnet.read(page.photo()).numbers if not number.unsure] == [
        "357",
        "21",
    ]


@pytest.mark.parametrize("digit", [0, 3])
def test_digits_just_inside_a_shadow_are_not_left_out(sheet, digit):
    page = sheet(900, 900).write("7582\n3436\n9014", 300, 200, 26)
    shade = np.where(np.arange(900) < page.boxes[digit][0] - 4, 1, 0.55)
    assert digitnet.read((page.photo()[..., 0] * shade).astype(np.uint8)).text == "7582\n3436\n9014"


def test_a_number_keeps_a_faint_last_digit(sheet):
    page = sheet(700, 500).write("7582\n3436", 200, 150, 40)
    left, top, right, bottom = page.boxes[3]
    page.ink[top:bottom, left:right] *= 0.33
    assert digitnet.read(page.photo()).text == "7582\n3436"


def test_pages_of_hard_digits_in_a_poor_photo(sheet):
    """The least typical digits, close together, small, blurred and in shadow."""
    random, right, sure = np.random.default_rng(0), [], []
    for seed in range(5):
        numbers = random.integers(100, 1000, (7, 4)).astype(str)
        page = sheet(760, 420, seed, hard=True).write("\n".join(map(" ".join, numbers)), 30, 25, 30, gap=0.08)
        found = digitnet.read(
            cv2.GaussianBlur(spoil(spoil(page.photo(), "shadow"), "grain"), (0, 0), 1)
        ).numbers
        texts = {(number.line - 1, number.text) for number in found}
        right += [(line, text) in texts for line, row in enumerate(numbers) for text in row]
        sure += [number.text in numbers[number.line - 1] for number in found if not number.unsure]
    assert np.mean(right) >= 0.84
    assert len(sure) >= 0.6 * len(right)
    assert np.mean(sure) >= 0.95


def test_touching_digits(sheet):
    found = [
        digitnet.read(sheet(300, 100, seed).write("20586", 20, 20, gap=-0.06).photo()).text
        for seed in range(10)
    ]
    assert found.count("20586") >= 9


def test_broken_digits(sheet):
    page = sheet().write(PAGE)
    page.ink[::23] = page.ink[1::23] = 0
    assert digitnet.read(page.photo()).text == PAGE


@pytest.mark.parametrize(
    ("pen", "paper"),
    [
        ((235, 235, 225), (30, 60, 45)),
        ((220, 30, 30), (255, 255, 255)),
        ((250, 225, 20), (255, 255, 255)),
        ((30, 50, 160), (250, 235, 110)),
        ((175, 175, 175), (215, 215, 215)),
    ],
    ids=["chalk", "red", "yellow", "sticky note", "pencil"],
)
def test_pens_and_papers(sheet, pen, paper):
    assert digitnet.read(sheet().write(PAGE).photo(pen, paper)).text == PAGE


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_turned_page_is_read_upright_with_boxes_where_they_lie(sheet, quarters):
    page = sheet().write(PAGE)
    reading = digitnet.read(np.rot90(page.photo(), -quarters))
    assert (reading.text, reading.rotation) == (PAGE, 90 * quarters)
    ink = np.rot90(page.ink, -quarters)
    assert (
        sum(ink[top:bottom, left:right].sum() for left, top, right, bottom in (d.box for d in reading.digits))
        > 0.85 * ink.sum()
    )


def test_a_turned_page_of_short_numbers_and_long_words(sheet):
    page = sheet(900, 620).write("47 32\n73 54\n24 37\n43 72\n35 74", 520, 130, 44)
    image = Image.fromarray(page.photo())
    for row, words in enumerate(
        ["Weekly market report", "Wheat flour", "Brown sugar", "Green tea", "Peanuts"]
    ):
        ImageDraw.Draw(image).text((30, 40 + 84 * row), words, "black", ImageFont.load_default(52))
    assert digitnet.read(np.rot90(np.asarray(image), -1)).rotation == 90


@pytest.mark.parametrize("degrees", [-20, -7, 12])
def test_slanted_lines(sheet, degrees):
    image = Image.fromarray(sheet().write(PAGE).photo())
    assert (
        digitnet.read(image.rotate(degrees, Image.Resampling.BICUBIC, True, fillcolor=(245, 243, 235))).text
        == PAGE
    )


def spoil(photo, kind):
    height, width = photo.shape[:2]
    shade = np.ones((height, width), np.float32)
    if kind == "shadow":
        cv2.fillPoly(shade, [np.array([[0, 0], [380, 0], [150, height], [0, height]])], 0.45)
        shade = cv2.GaussianBlur(shade, (0, 0), 5)
    elif kind == "grain":
        shade += np.random.default_rng(0).normal(0, 0.05, shade.shape)
    elif kind == "ruled":
        shade[30::54] = shade[31::54] = 0.6
    elif kind == "squared":
        shade[::30] = shade[:, ::30] = 0.65
    elif kind == "table edge":
        cv2.fillPoly(shade, [np.array([[690, 0], [width, 0], [width, height], [720, height]])], 0.2)
    elif kind == "form":
        for top in (18, 126, 234):
            cv2.rectangle(shade, (15, top), (660, top + 108), 0.15, 2)
    return np.clip(photo * shade[..., None], 0, 255).astype(np.uint8)


@pytest.mark.parametrize("kind", ["shadow", "grain", "ruled", "squared", "table edge", "form"])
def test_what_is_not_writing_gives_no_digits(sheet, kind):
    assert digitnet.read(spoil(sheet().write(PAGE).photo(), kind)).text == PAGE
    assert digitnet.read(spoil(sheet().photo(), kind)).text == ""


@pytest.mark.parametrize("shape", [(1, 1), (28, 28), (40, 300), (900, 700, 3)])
@pytest.mark.parametrize("shade", [0, 255])
def test_blank(shape, shade):
    reading = digitnet.read(np.full(shape, shade, np.uint8))
    assert (reading.text, reading.unsure) == ("", False)


@pytest.mark.parametrize("pen", [3, 40, 260])
def test_one_large_digit_with_any_pen(pen):
    path = np.array([[900, 500], [2000, 500], [1300, 2400]])
    assert (
        digitnet.read(cv2.polylines(np.full((3000, 3000), 255, np.uint8), [path], False, 0, pen)).text == "7"
    )


@pytest.mark.parametrize(
    ("text", "strokes"),
    [
        ("1", [[(200, 60), (203, 340)]]),
        ("11", [[(150, 100), (148, 300)], [(250, 100), (245, 300)]]),
        ("4", [[(130, 40), (70, 230), (350, 230)], [(240, 90), (240, 370)]]),
    ],
)
def test_long_straight_strokes_are_not_taken_for_ruled_lines(text, strokes):
    canvas = cv2.polylines(np.zeros((400, 400), np.uint8), [np.array(s) for s in strokes], False, 255, 3)
    assert digitnet.read(canvas).text == text


@pytest.mark.parametrize(("pen", "margin"), [(18, 20), (18, 14), (8, 10)])
def test_a_one_nearly_as_tall_as_its_canvas(pen, margin):
    canvas = cv2.line(np.zeros((280, 280), np.uint8), (140, margin), (141, 280 - margin), 255, pen)
    assert digitnet.read(canvas).text == "1"


def test_a_sheet_on_a_grainy_table(sheet):
    grain = cv2.resize(np.random.default_rng(0).normal(0, 12, (20, 400)), (1200, 800))
    table = np.add((90, 60, 40), grain[..., None]).clip(0, 255).astype(np.uint8)
    table[200:620, 220:980] = sheet().write(PAGE).photo()
    assert digitnet.read(table).text == PAGE


def test_a_ring_around_a_number(sheet):
    page = sheet().write("62", 300, 160, 80)
    cv2.ellipse(page.ink, (365, 200), (140, 95), 0, 0, 360, 1, 5)
    assert digitnet.read(page.photo()).text == "62"


def test_words_are_skipped(sheet):
    image = Image.fromarray(sheet().write("5072", 420, 40).photo())
    draw = ImageDraw.Draw(image)
    draw.text((40, 30), "Amount", "black", ImageFont.load_default(64))
    draw.text((40, 200), "thank you", "black", ImageFont.load_default(64))
    reading = digitnet.read(image)
    assert [number.text for number in reading.numbers if not number.unsure] == ["5072"]
    assert reading.skipped


def test_scribbles_are_not_confident_digits():
    random = np.random.default_rng(0)
    for _ in range(10):
        path = random.integers((30, 30), (270, 130), (14, 2))
        reading = digitnet.read(cv2.polylines(np.full((160, 300), 255, np.uint8), [path], False, 0, 4))
        assert all(number.unsure for number in reading.numbers)


def test_the_expected_length_is_met_or_doubted(sheet):
    photo = sheet(400, 120).write("3856", 30, 30).photo()
    right = digitnet.read(photo, digits=4)
    assert (right.text, right.unsure) == ("3856", False)
    assert all(digitnet.read(photo, digits=length).unsure for length in (3, 5, 40))
    with pytest.raises(digitnet.DigitnetError, match="from 1 up"):
        digitnet.read(photo, digits=0)


def test_a_users_own_model_names_the_digits(sheet):
    train = load_mnist().train.take(slice(10_000))
    model = digitnet.train("basic", data=(train.images, (train.labels + 1) % 10), epochs=3)
    reading = digitnet.read(sheet().write("30.67").photo(), model=model)
    assert reading.text == "41.78"
    assert reading.digits[0].image.shape == (28, 28)


def test_a_ribbon_is_refused():
    with pytest.raises(digitnet.DigitnetError, match="Cut it"):
        digitnet.read(np.zeros((10, 5000), np.uint8))
