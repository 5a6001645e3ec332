"""A table as people save it gives what a clean one gives; a damaged one gives its line and the cause."""

import gzip

import numpy as np
import pytest

from digitnet.data.decode import text
from digitnet.data.loading import load_data, load_samples
from digitnet.errors import DigitnetError

TITLES = [f"pixel{number}" for number in range(784)]


def joined(rows, delimiter=",", end="\n"):
    return "".join(delimiter.join(map(str, row)) + end for row in rows)


def scaled(rows, mark):
    return [[row[0], *(f"{value / 255:.4f}".replace(".", mark) for value in row[1:])] for row in rows]


def one_hot(label):
    return [int(label == digit) for digit in range(10)]


FORMS = {
    "no header": joined,
    "Kaggle": lambda rows: joined([["label", *TITLES], *rows]),
    "Label, by place": lambda rows: joined(
        [[" Label", *(f"{n // 28 + 1}x{n % 28 + 1}" for n in range(784))], *rows]
    ),
    "class last": lambda rows: joined([[*TITLES, "class"], *([*row[1:], row[0]] for row in rows)]),
    "last, no header": lambda rows: joined([*row[1:], row[0]] for row in rows),
    "an unknown title": lambda rows: joined([["answer", *TITLES], *rows]),
    "one-hot first": lambda rows: joined([*one_hot(row[0]), *row[1:]] for row in rows),
    "one-hot last": lambda rows: joined([*row[1:], *one_hot(row[0])] for row in rows),
    "mark and CRLF": lambda rows: "\ufeff" + joined(rows, end="\r\n"),
    "CR": lambda rows: joined(rows, end="\r"),
    "tabs": lambda rows: joined(rows, "\t"),
    "padded": lambda rows: joined(([f"{value:4}" for value in row] for row in rows), " ", " \n"),
    "comma and space": lambda rows: joined(rows, ", "),
    "decimal commas": lambda rows: "sep=;\n" + joined(scaled(rows, ","), ";"),
    "quoted decimal commas": lambda rows: joined([f'"{cell}"' for cell in row] for row in scaled(rows, ",")),
    "savetxt": lambda rows: (
        "# " + joined([["label", *TITLES], *([f"{v:.3e}" for v in row] for row in rows)], " ")
    ),
    "trailing comma": lambda rows: joined([["label", *TITLES]]) + joined(rows, end=",\n"),
    "blank rows": lambda rows: "\n" + joined(rows, end="\n\n" + "," * 784 + "\n"),
    "title": lambda rows: "Digits, 2024" + "," * 783 + "\n\n" + joined([["label", *TITLES], *rows]),
    "pandas index": lambda rows: joined([["", "label", *TITLES], *([n, *row] for n, row in enumerate(rows))]),
    "pandas defaults": lambda rows: joined([["", *range(785)], *([n, *row] for n, row in enumerate(rows))]),
    "bare index": lambda rows: joined([1000 + n, *row] for n, row in enumerate(rows)),
    "two files joined": lambda rows: joined([["label", *TITLES], *rows[:30], ["label", *TITLES], *rows[30:]]),
    "sorted titles": lambda rows: joined(
        zip(*sorted(zip(["label", *TITLES], *rows, strict=True)), strict=True)
    ),
    "an empty column": lambda rows: joined([["label", *TITLES, "notes"]]) + joined(rows, end=",\n"),
    "a remark with a line break": lambda rows: joined(
        [["label", *TITLES, "notes"], [*rows[0], '"odd, and\nsmudged"'], *rows[1:]]
    ),
    "shuffled columns": lambda rows: joined(
        np.array([["label", *TITLES], *rows])[:, np.random.default_rng(0).permutation(785)]
    ),
    "no last newline": lambda rows: joined(rows).strip(),
}


@pytest.fixture
def rows(digits):
    return np.c_[digits[1], digits[0].reshape(-1, 784)][:40].tolist()


@pytest.mark.parametrize("form", FORMS)
def test_a_table_as_people_save_it(folder, rows, model_of, form):
    path = folder / "数字.csv.gz"
    path.write_bytes(gzip.compress(FORMS[form](rows).encode(), 1))
    split = load_samples(path, model_of()).split
    assert np.c_[split.labels, split.images].tolist() == rows


def test_blocks_join_up_and_keep_their_line_numbers(folder, model_of, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 500)
    rows = np.random.default_rng(0).integers(0, 256, (900, 17)).tolist()
    rows = [[row[0] % 3, *row[1:]] for row in rows]
    rows[500][5] = f"{rows[500][5]}.0"
    path = folder / "a.csv"
    path.write_text(joined(rows[:700]) + "\n" + joined(rows[700:]))
    split = load_samples(path, model_of(load_data(path))).split
    assert np.array_equal(np.c_[split.labels, split.images], np.array(rows, float))
    rows[800][3] = "?"
    path.write_text(joined(rows[:700]) + "\n" + joined(rows[700:]))
    with pytest.raises(DigitnetError, match="line 802, column 4"):
        load_data(path)


@pytest.mark.parametrize("row", [0, 35])
@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        (300, "abc", "'abc' is not a number"),
        (1, "abc", "'abc' is not a number"),
        (300, "", "missing"),
        (300, "nan", "missing"),
        (300, "1,2", "786 cells"),
        (0, "", "label is missing"),
        (0, "#REF!", "all others are numbers"),
    ],
)
def test_damage_is_located(folder, rows, row, column, cell, cause):
    rows[row][column] = cell
    path = folder / "a.csv"
    path.write_text(joined([["label", *TITLES], *rows]))
    with pytest.raises(DigitnetError, match=f"a.csv, line {row + 2}.*{cause}"):
        load_data(path)


def test_a_short_first_row_is_not_taken_for_a_title(folder, rows):
    (folder / "a.csv").write_text(joined([rows[0][:50], *rows[1:]]))
    with pytest.raises(DigitnetError, match="line 1: it has 50 cells"):
        load_data(folder / "a.csv")


def test_an_ambiguous_label_is_refused_until_it_is_named(folder, rows):
    path = folder / "a.csv"
    path.write_text(joined([*row[:-1], (row[0] + 1) % 10 + 10] for row in rows))
    with pytest.raises(DigitnetError, match="--labels first, last"):
        load_data(path)
    assert load_data(path, labels="first").classes[0] == "0"
    assert load_data(path, labels="last").classes[0] == "10"


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-8-sig", "cp1252", "big5"])
def test_encodings_are_found_or_named(folder, rows, encoding):
    names = ["zéro", "fünf"] if encoding == "cp1252" else "甲乙"
    table = joined([["label", *TITLES], *([names[row[0] % 2], *row[1:]] for row in rows)], end="\r\n")
    (folder / "a.csv").write_bytes(table.encode(encoding))
    dataset = load_data(folder / "a.csv", encoding="big5" if encoding == "big5" else None)
    assert set(dataset.classes) == set(names)
    assert any("is read as" in note for note in dataset.notes) == (encoding in ("gbk", "utf-16", "cp1252"))


def test_an_oblong_image_needs_its_shape(folder, digits):
    images, labels = digits
    np.savetxt(folder / "a.txt", np.c_[labels, images[:, :, 4:24].reshape(120, -1)], "%d")
    assert any("--shape" in note for note in load_data(folder / "a.txt").notes)
    assert load_data(folder / "a.txt", shape="28x20").shape == (28, 20)
    assert load_data(folder / "a.txt", labels="first").shape == (560,)
