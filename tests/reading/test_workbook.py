import csv
import io
import shutil
import subprocess
import zipfile

import numpy as np
import pytest
from python_calamine import CalamineWorkbook

from digitnet.reading.result import Box, Cell, Number, Reading, Table
from digitnet.reading.values import column_values
from digitnet.reading.workbook import grids_csv, workbook_bytes

BOX = Box(0, 0, 9, 9)
ROWS = [["007", "14.800", "3,5", "-0.50"], ["=1+1", "8/10", "", "12345678901234567890"]]


def page(rows=ROWS, loose=(), number=1):
    table = Table.from_json({"cells": [[{"text": text} for text in row] for row in rows]})
    numbers = tuple(Number(text, BOX, 1, 1.0, False, ()) for text in loose)
    return Reading(numbers, 9, 9, tables=(table,), page=number)


def sheets(content):
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    return {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names
    }


def test_values_are_numbers_and_never_formulas():
    content = workbook_bytes([("a/marks.pdf", page(loose=["42"])), ("marks.pdf", page([["1"]], number=2))])
    assert sheets(content) == {
        "marks": [[7, 14.8, 3.5, -0.5], ROWS[1]],
        "marks p2": [[1]],
        "Outside tables": [["File", "Page", "Numbers"], ["a/marks.pdf", 1, 42]],
    }


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_libreoffice_shows_the_values_as_written(tmp_path):
    (tmp_path / "marks.xlsx").write_bytes(workbook_bytes([("marks", page())]))
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    as_shown = "csv:Text - txt - csv (StarCalc):44,34,76,1,,1033,false,true,true"
    command = ["soffice", profile, "--headless", "--convert-to", as_shown, "marks.xlsx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert list(csv.reader((tmp_path / "marks.csv").read_text().splitlines())) == ROWS


def test_words_are_pictures_and_doubt_is_coloured():
    word = Cell("", "other", BOX, span=(1, 2), image=np.eye(40, 120, dtype=np.uint8))
    cells = (word, Cell("", "empty", BOX)), (Cell("5", "number", BOX, unsure=True), Cell("6", "number", BOX))
    table = Table.from_json(Table(BOX, cells).to_json(images=True))
    with zipfile.ZipFile(io.BytesIO(workbook_bytes([("t", Reading((), 9, 9, tables=(table,)))]))) as book:
        assert "xl/media/image1.png" in book.namelist()
        assert b'<mergeCell ref="A1:B1"/>' in book.read("xl/worksheets/sheet1.xml")
        assert b"FFE08A" in book.read("xl/styles.xml")


def test_any_file_name_makes_a_sheet_name():
    names = ["a:b[1].png", "x" * 40, "X" * 41, "History", "\udcca'", "成绩"]
    assert len(sheets(workbook_bytes((name, page([["1"]])) for name in names))) == len(names)


def test_csv_is_the_bare_grids():
    rows = list(csv.reader(grids_csv([page(), page([["1", ""]])]).decode().splitlines()))
    assert rows == [ROWS[0], ["'=1+1", *ROWS[1][1:]], [], ["1", ""]]


def test_a_data_frame_has_the_values():
    pytest.importorskip("pandas")
    frame = page([["1,250", "1,250"], ["980", "0,5"], ["", "007"]]).tables[0].to_dataframe()
    np.testing.assert_array_equal(frame.to_numpy(), [[1250, 1.25], [980, 0.5], [np.nan, 7]])
    assert page([["1,250,000"], ["2,500"]]).tables[0].to_dataframe()[0].tolist() == [1_250_000, 2500]


def test_points_mark_thousands_only_in_a_column_that_shows_it():
    values = column_values(["5.204.616", "833.235", "1.250,5", "12"])
    assert [value.number for value in values] == [5_204_616, 833_235, 1250.5, 12]
    assert values[1].format == "[$-407]#,##0"
    assert [value and value.number for value in column_values(["833.235", "25.03.2027"])] == [833.235, None]
