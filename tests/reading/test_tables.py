from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import digitnet
from digitnet.reading.hypotheses import Hypothesis
from digitnet.reading.result import Box, Cell, Table
from digitnet.reading.tables.drafts import Draft, DraftNumber
from digitnet.reading.tables.likeness import weigh_by_neighbours

from .forms import Form, as_truth, fraction_right, random_form


def only_table(picture):
    (table,) = digitnet.read(picture).tables
    return table


@pytest.mark.parametrize(
    ("rules", "paper", "seed"),
    [
        ("faint", "plain", 206),
        ("dotted", "plain", 304),
        ("open", "plain", 505),
        ("columns", "plain", 605),
        ("drawn", "lined", 901),
        ("drawn", "squared", 1003),
        ("none", "plain", 801),
    ],
)
def test_hard_photos(rules, paper, seed):
    """They are tilted, curled and blurred; some are in shadow, and some are turned."""
    photo, truth = random_form(seed, rules, paper)
    rows = only_table(photo).to_rows()
    assert (len(rows), len(rows[0])) == (len(truth), len(truth[0]))
    assert fraction_right(truth, [rows]) >= 0.85


def test_every_cell_is_a_number_or_empty_or_other():
    form = Form(1, 640, 330).table(4, 4, top=40, cell=(140, 60), longest=2, blanks=0.3, merged=True)
    reading = digitnet.read(form.scan())
    (table,) = reading.tables
    assert as_truth(table) == form.tables[0]
    assert table.cells[0][1].span == (1, 2)
    assert np.allclose(table.cells[2][0].box[:2], (70, 160), atol=3)
    assert reading.text.split("\n") == ["\t".join(row) for row in table.to_rows() if any(row)]
    for number in reading.numbers:
        cell = table.cells[number.cell[1]][number.cell[2]]
        assert Box.around([cell.box, number.box]) == cell.box


def test_marks_that_are_no_numbers_are_never_empty():
    form = Form(2, 640, 260).table(3, 4, top=40, cell=(120, 60), words=False, blanks=1)
    for column, text in enumerate(["35", "72", "46", "28"]):
        form.write(text, 130 + 120 * column, 70).write(text[::-1], 130 + 120 * column, 190)
    dash, tick = [(115, 130), (145, 131)], [(232, 130), (242, 145), (275, 112)]
    scribble = [(345 + 4 * step, 118 + 24 * (step % 2)) for step in range(14)]
    cv2.polylines(form.light, [np.array(mark) for mark in (dash, tick, scribble)], False, 0.2, 2)
    *marks, blank = only_table(form.scan()).cells[1]
    assert all(cell.kind == "other" or cell.unsure for cell in marks)
    assert blank.kind == "empty"


def test_faint_numbers_in_a_dark_grid():
    form = Form(3, 700, 340).table(4, 4, top=50, words=False, blanks=0, pen=0.13, longest=3)
    assert only_table(form.photo()).to_rows() == form.tables[0]


def test_digits_that_cross_a_rule_survive():
    form = Form(4, 560, 260).table(3, 3, top=40, cell=(140, 56), words=False, blanks=1)
    truth = [["357", "", "28"], ["", "904", ""], ["62", "", "73"]]
    for row, column in zip(*np.nonzero(truth), strict=True):
        form.write(truth[row][column], 140 + 140 * column, 86 + 56 * row, 34)
    assert only_table(form.scan()).to_rows() == truth


def test_light_digits_in_dark_cells():
    form = Form(5, 600, 260).table(3, 3, top=40, words=False, blanks=0, longest=2)
    form.light[43:98, 73:518] = 1.15 - form.light[43:98, 73:518].clip(0.3)
    form.light[40:100, [219, 220, 221, 369, 370, 371]] = 0.1
    assert only_table(form.scan()).to_rows() == form.tables[0]


def test_a_row_of_boxes_is_a_row_of_cells():
    form = Form(6, 420, 90).table(
        1, 6, left=30, top=15, cell=(56, 60), words=False, blanks=0, longest=1, jitter=0.04
    )
    assert only_table(form.scan()).to_rows() == form.tables[0]


def test_tables_and_loose_numbers_are_in_reading_order_any_way_up():
    form = Form(7, 760, 560).write("2046", 600, 40)
    for left, top in ((30, 90), (420, 90), (30, 340)):
        form.table(3, 3, left=left, top=top, cell=(100, 56), words=False, blanks=0, longest=2, jitter=0.04)
    reading = digitnet.read(np.rot90(form.scan(), -1))
    assert reading.rotation == 90
    assert [table.to_rows() for table in reading.tables] == form.tables
    assert [(number.text, number.line) for number in reading.loose_numbers] == [("2046", 1)]


def test_spaced_digits_stand_in_columns():
    form = Form(8, 460, 480)
    for place, digit in enumerate("386905607"):
        form.write(digit, 90 + 140 * (place % 3), 80 + 150 * (place // 3), 80)
    reading = digitnet.read(form.scan())
    assert reading.text == "3 8 6\n9 0 5\n6 0 7"
    assert not reading.tables[0].ruled


@pytest.mark.parametrize("squared", [False, True])
def test_paper_alone_is_not_a_table(squared):
    form = Form(9, 620, 420).lined(24 if squared else 48, squared=squared)
    reading = digitnet.read(form.write("3570", 200, 72).write("28", 420, 216).write("964", 260, 312).photo())
    assert (reading.text, reading.tables) == ("3570\n28\n964", ())


@pytest.mark.parametrize("step", [7, 30, 44, 58])
@pytest.mark.parametrize("view", ["scan", "photo"])
def test_the_lines_of_a_few_squares_do_not_cut_numbers_apart(view, step):
    """The scan is a close-up, whose squares run off the picture. The photo is of a scrap on a desk."""
    form, texts = Form(step, 520, 420).lined(step, squared=True, top=11), ["3570", "28.4", "964", "7205"]
    for line, text in enumerate(texts):
        form.write(text, 190, 110 + 62 * line, 34)
    reading = digitnet.read(getattr(form, view)())
    assert (reading.text.replace(",", ".").split(), reading.tables) == (texts, ())


def test_a_framed_grid_of_squares_is_a_table_however_little_is_filled_in():
    form = Form(2, 480, 480).table(6, 6, left=60, top=60, cell=(60, 60), words=False, blanks=1)
    for text, row, column in (("3", 1, 1), ("5", 1, 2), ("7", 2, 1), ("2", 2, 2), ("4", 3, 2)):
        form.write(text, 90 + 60 * column, 90 + 60 * row)
    assert [row[1:3] for row in only_table(form.scan()).to_rows()[1:4]] == [["3", "5"], ["7", "2"], ["", "4"]]


def test_a_minus_at_the_far_side_of_its_cell_is_read_or_its_number_is_doubted():
    form = Form(3, 480, 340).table(4, 2, top=40, cell=(170, 60), words=False, blanks=1)
    for row, text in enumerate(["35", "72", "48", "20"]):
        form.write(text, 200, 70 + 60 * row).write(text, 370, 70 + 60 * row)
        form.light[69 + 60 * row : 72 + 60 * row, 128:144] = 0.2
    for signed, plain in only_table(form.scan()).cells:
        assert signed.text.lstrip("-") == plain.text and not plain.unsure
        assert signed.text.startswith("-") or signed.unsure


def test_a_small_sheet_of_squared_paper_is_not_a_table_of_squares():
    photo, truth = random_form(1129, "none", "squared")
    assert {number.text for number in digitnet.read(photo).numbers} == set(np.ravel(truth)) - {""}


@pytest.mark.parametrize("seed", [0, 2, 5])
def test_a_few_digits_upside_down_are_turned_or_unsure(seed):
    form = Form(seed, 360, 240).table(2, 3, top=50, cell=(70, 66), words=False, blanks=0, longest=1, size=34)
    reading = digitnet.read(np.rot90(form.scan(), 2))
    assert reading.rotation == 180 or all(number.unsure for number in reading.numbers)


def last_of_column(texts, rivals):
    """What becomes of a cell with these (text, probability) readings, under a column of clear numbers."""
    readings = [[(text, 0.99)] for text in texts] + [rivals]
    entries = [
        DraftNumber(None, None, [Hypothesis(text, chance, None, ()) for text, chance in own], (row, 0))
        for row, own in enumerate(readings)
    ]
    box = Box(0, 0, 1, 1)
    last = weigh_by_neighbours(
        Draft(Table(box, ((Cell("", "other", box),),) * len(entries)), entries)
    ).entries[-1]
    return last.best.text, last.doubted


def test_a_column_decides_near_ties_but_changes_nothing_clear():
    column = ["2.97", "3.03", "3.00", "2.94", "3.06"]
    assert last_of_column(column, [("297", 0.6), ("2.97", 0.3)]) == ("2.97", True)
    assert last_of_column(column, [("297", 0.98), ("2.97", 0.01)]) == ("297", True)
    assert last_of_column(column, [("12.50", 0.98)]) == ("12.50", False)
    assert last_of_column(column, [("2,91", 0.98)]) == ("2.91", False)
    assert last_of_column(["9,635,033", "4,971,456"], [("7,227.042", 0.98)]) == ("7,227,042", False)


def test_digits_that_touch_do_not_make_the_others_of_their_cell_specks():
    form = Form(4, 760, 340).table(4, 2, top=40, cell=(310, 60), words=False, blanks=1)
    texts = ["3572048635", "4807253962", "7203584926", "2936470583"]
    for row, text in enumerate(texts):
        form.write(text[:7], 180, 70 + 60 * row, 26).write(text[7:], 290, 70 + 60 * row, 26)
        form.write(text[:2], 520, 70 + 60 * row, 26)
        form.light[82 + 60 * row : 84 + 60 * row, 112:240] = 0.2  # the pen runs on from digit to digit
    assert [row[0][-3:] for row in only_table(form.scan()).to_rows()] == [text[-3:] for text in texts]


def test_a_column_keeps_its_comma_for_thousands_beside_decimals():
    rows, box = [["0.125", "1,250"], ["0.375", "980"]], Box(0, 0, 1, 1)
    entries = [
        DraftNumber(None, None, [Hypothesis(text, 0.99, None, ())], cell)
        for cell, text in np.ndenumerate(np.array(rows, object))
    ]
    draft = weigh_by_neighbours(Draft(Table(box, ((Cell("", "other", box),) * 2,) * 2), entries))
    assert [entry.best.text for entry in draft.entries] == rows[0] + rows[1]


def test_upright_strokes_on_lined_paper_are_not_a_row_of_boxes(tmp_path):
    with Image.open(Path(__file__).parents[2] / "docs" / "images" / "read-sheet.png") as sheet:
        sheet.convert("RGB").save(tmp_path / "sheet.pdf", resolution=150, quality=95)
    (page,) = digitnet.read_pages(tmp_path / "sheet.pdf")
    assert page.text.split() == ["0472", "958", "-36.10", "27", "8154", "3,5"]


def test_boxes_that_stand_apart_are_a_row_of_cells():
    form = Form(0, 480, 130)
    for place, digit in enumerate("35072"):
        cv2.rectangle(form.light, (30 + 86 * place, 25), (92 + 86 * place, 100), 0.2, 2)
        form.write(digit, 61 + 86 * place, 62, 38)
    assert only_table(form.scan()).to_rows() == [list("35072")]


def test_a_ledger_has_only_columns():
    form = Form(7, 560, 320).table(4, 3, rules="none", top=40, words=False, blanks=0, longest=2)
    form.light[30:290, [219, 220, 369, 370]] = 0.2
    table = only_table(form.scan())
    assert (table.to_rows(), table.ruled) == (form.tables[0], True)
