"""Reading numbers, tables and PDFs. The peers are in `reading.py` and `tables.py`."""

from collections.abc import Iterator
from pathlib import Path

import cv2
from PIL import Image

import digitnet
from benchmarks.wide.cases import Case, Work, make_data
from tests.reading.forms import Form

PICTURES, PAGES = 1000, 5


def write_numbers() -> None:
    Path("pictures").mkdir(exist_ok=True)
    for number, image in enumerate(make_data(Case(PICTURES, 64, 100, ()))[0]):
        cv2.imwrite(f"pictures/{number}.png", cv2.resize(255 - image, (112, 56)))


def write_small_table() -> None:
    cv2.imwrite("small.jpg", Form(901).table(6, 4).photo(degrees=3))


def write_large_table() -> None:
    form = Form(902, 2900, 3900).table(40, 12, cell=(230, 92), size=45)
    cv2.imwrite("large.jpg", form.photo(degrees=2, tilt=0.02))


def write_pdf() -> None:
    forms = (Form(910 + page, 1240, 1754).table(20, 6, cell=(180, 76)) for page in range(PAGES))
    first, *rest = (Image.fromarray(form.scan()) for form in forms)
    first.save("pages.pdf", save_all=True, append_images=rest, resolution=150)


def works() -> Iterator[Work]:
    for title, path, pattern, write in (
        ("one number", "pictures/0.png", "pictures/0.png", write_numbers),
        (f"{PICTURES:,} numbers", "pictures", "pictures/*", write_numbers),
        ("a photo of a 6×4 table", "small.jpg --out out.xlsx", "small.jpg", write_small_table),
        ("a 12-megapixel photo of a 40×12 table", "large.jpg --out out.xlsx", "large.jpg", write_large_table),
        (f"a PDF of {PAGES} tables of 20×6", "pages.pdf --out out.xlsx", "pages.pdf", write_pdf),
    ):
        yield Work(
            f"`read`, {title}",
            lambda pattern=pattern: [list(digitnet.read_pages(file)) for file in Path().glob(pattern)],
            None,
            f"read {path}",
            prepare=write,
        )
