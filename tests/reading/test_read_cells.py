from pathlib import Path

import cv2
import matplotlib
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from digitnet.reading.cells import read_cells
from digitnet.reading.components import Components
from digitnet.reading.hypotheses import SURE
from digitnet.reading.strip import region_ink

FONTS = Path(matplotlib.get_data_path(), "fonts", "ttf")


def cell(ink, height=24):
    """Crop ink from 0 to 1 to its writing, and pad it, as a table's cell is."""
    left, top, width, tall = cv2.boundingRect((ink > 0.3).astype(np.uint8))
    size = max(tall, 30)
    piece = np.pad(
        ink[top : top + tall, left : left + width], ((int(0.4 * size),) * 2, (int(0.8 * size),) * 2)
    )
    piece = cv2.resize(piece, None, fx=height / size, fy=height / size, interpolation=cv2.INTER_AREA)
    return region_ink((235 - 180 * cv2.GaussianBlur(piece, (0, 0), 0.7)).astype(np.uint8))


def typed(text, font):
    image = Image.new("L", (500, 100))
    ImageDraw.Draw(image).text((10, 10), text, 255, font)
    return np.asarray(image, np.float32) / 255


def drawn(*strokes):
    return cv2.polylines(np.zeros((100, 200), np.float32), list(map(np.array, strokes)), False, 1, 5)


def texts(inks):
    return [found.hypotheses[0].text if found.other < 0.5 else None for found in read_cells(inks)]


def test_a_cells_answer_does_not_depend_on_the_others(sheet):
    inks = [cell(sheet(400, 140, seed, hard=True).write(str(7**seed % 9973)).ink) for seed in range(45)]
    for together, ink in zip(read_cells(inks), inks, strict=True):
        (alone,) = read_cells([ink])
        assert [best.text for best in together.best] == [best.text for best in alone.best]
        assert (together.confidence, together.other) == pytest.approx(
            (alone.confidence, alone.other), abs=1e-3
        )
    assert read_cells([]) == []


@pytest.mark.parametrize(
    "font",
    [ImageFont.load_default(64), ImageFont.truetype(FONTS / "STIXGeneral.ttf", 64)],
    ids=["a font that was not trained on", "serif"],
)
def test_printed_numbers_and_words(font):
    numbers, words = [*"0123456789", "111", "40.75", "-386", "2019"], ["Total", "Name", "No.", "R2", "12 kg"]
    for height in (12, 30):
        found = texts([cell(typed(text, font), height) for text in numbers + words])
        assert found == numbers + [None] * len(words)


def test_ticks_dashes_slashes_and_crosses_are_not_numbers():
    marks = [
        drawn([(20, 50), (40, 80), (100, 15)]),
        drawn([(20, 50), (70, 48)]),
        drawn([(20, 80), (120, 20)]),
        drawn([(20, 20), (80, 80)], [(80, 20), (20, 80)]),
    ]
    assert texts([cell(mark) for mark in marks]) == [None] * len(marks)


def test_a_crossed_out_number_is_never_sure(sheet):
    strokes = [[(25, 80), (190, 50)], [(25, 92), (190, 64)]]
    inks = [sheet(300, 140, seed).write("472").ink for seed in range(10)]
    found = read_cells([cell(cv2.polylines(ink, np.array(strokes), False, 1, 6)) for ink in inks])
    assert sum(one.other > 0.5 for one in found) >= 8
    assert all(best.probability < 0.5 for one in found for best in one.best)


def test_ringed_numbers_and_scraps_of_rules(sheet):
    ringed, scraps = ([sheet(300, 160, seed).write("62", 90, 50).ink for seed in range(10)] for _ in range(2))
    rules = np.array([[(70, 40), (130, 40)], [(150, 116), (215, 117)]])
    assert texts([cell(cv2.polylines(ink, rules, False, 0.6, 2)) for ink in scraps]) == ["62"] * 10
    found = read_cells([cell(cv2.ellipse(ink, (140, 80), (80, 52), 0, 0, 360, 1, 4), 40) for ink in ringed])
    assert sum(best.text == "62" for one in found for best in one.best) >= 6
    assert all(best.text == "62" or best.probability < SURE for one in found for best in one.best)


@pytest.mark.parametrize("fraction", [0, 0.3, 1])
def test_components_match_opencvs(fraction):
    mask = np.random.default_rng(0).random((40, 60)) < fraction
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    marks = Components(mask)
    assert np.array_equal(np.c_[marks.boxes[:, :2], marks.widths, marks.heights, marks.areas], stats[1:])
    assert np.array_equal(marks.count(mask), marks.areas)
    assert np.array_equal(marks.only(marks.areas > 2), mask & (stats[labels, cv2.CC_STAT_AREA] > 2))
