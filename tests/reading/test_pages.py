import json
import os
import sys

import pytest
from click.testing import CliRunner
from PIL import Image

import digitnet
from digitnet.cli import read as read_command
from digitnet.cli.main import program
from digitnet.reading import pages, workers

from .forms import Form


def run(*words):
    return CliRunner().invoke(program, ["read", *map(str, words)])


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    first, *rest = (
        Image.fromarray(Form(0, 300, 120).write(text, 150, 60, 40).scan()) for text in ("358", "2046", "79")
    )
    for name in ("b.tif", "a.pdf"):
        first.save(folder / name, save_all=True, append_images=rest)
    (folder / "notes.txt").touch()
    return folder


@pytest.fixture
def small_pdf_pages(monkeypatch):
    monkeypatch.setattr(pages, "_PDF_PIXELS", 100_000)


@pytest.mark.usefixtures("small_pdf_pages")
def test_every_page_is_read_in_order_on_any_number_of_cores(scans, monkeypatch):
    results = []
    for cores in (1, 2):
        monkeypatch.setattr(workers, "available_threads", lambda cores=cores: cores)
        results.append(run(scans, "--json"))
    answers = [json.loads(line) for line in results[0].stdout.splitlines()]
    assert [(answer["page"], answer["text"]) for answer in answers] == [
        (1, "358"),
        (2, "2046"),
        (3, "79"),
    ] * 2
    assert results[1].stdout.splitlines()[3:] == results[0].stdout.splitlines()[3:]
    assert "notes.txt was not read" in results[0].stderr


def test_read_says_that_it_leaves_pages_out(scans):
    with pytest.warns(UserWarning, match="has 3 pages"):
        assert digitnet.read(scans / "b.tif").text == "358"
    assert [page.text for page in digitnet.read_pages((scans / "b.tif").read_bytes())] == [
        "358",
        "2046",
        "79",
    ]


def pdf(page=b"/MediaBox[0 0 200 200]", trailer=b""):
    return (
        b"%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n"
        b"2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        b"3 0 obj<</Type/Page/Parent 2 0 R" + page + b">>endobj\ntrailer<</Root 1 0 R" + trailer + b">>"
    )


LOCK = b"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O(" + b"o" * 32 + b")/U(" + b"u" * 32 + b")>>/ID[(a)(a)]"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pdf(trailer=LOCK), "is locked"),
        (pdf()[:40], "damaged PDF"),
        (pdf(b"/MediaBox[0 0 90000 200]"), "to 200 inches"),
        (b"II*\0\xff\xff\xff\0", "bad.pdf"),
    ],
    ids=["locked", "damaged", "huge", "a damaged TIFF"],
)
def test_a_bad_file_is_named_and_the_others_go_on(scans, tmp_path, content, message):
    (tmp_path / "bad.pdf").write_bytes(content)
    result = run(tmp_path / "bad.pdf", scans / "b.tif")
    assert (result.exit_code, result.stdout.split()[-1]) == (1, "79")
    assert message in result.stderr


@pytest.mark.parametrize("name", ["a.pdf", "b.tif"])
def test_too_many_pages_are_refused(scans, monkeypatch, name):
    monkeypatch.setattr(pages, "MAX_PAGES", 2)
    assert "more than 2 pages" in run(scans / name).stderr


def test_ctrl_c_keeps_what_is_finished_and_spares_an_older_file(scans, tmp_path, monkeypatch):
    def read_two(page, read=read_command._read, **options):
        if page.number == 3:
            raise KeyboardInterrupt
        return read(page, **options)

    monkeypatch.setattr(read_command, "_read", read_two)
    monkeypatch.setattr(workers, "available_threads", lambda: 1)
    (tmp_path / "out.csv").write_text("older")
    result = run(scans / "b.tif", "--csv", "--out", tmp_path / "out.csv")
    assert result.exit_code == 130
    assert [line.split(",")[2] for line in result.stdout.splitlines()] == ["text", "358", "2046"]
    assert result.stdout.splitlines()[1].split(",")[4] == "false"
    assert (tmp_path / "out.csv").read_text() == "older"
    assert (tmp_path / "out-2.csv").read_text().split() == ["358", "2046"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_name_that_is_not_utf8(scans, tmp_path):
    (tmp_path / os.fsdecode("数字.tif".encode("gbk"))).write_bytes((scans / "b.tif").read_bytes())
    result = run(tmp_path, "--csv", "--out", tmp_path / "out.xlsx")
    assert (result.exit_code, result.stdout.count("\n")) == (0, 4)


def test_out_saves_the_table_and_json_has_it(tmp_path):
    form = Form(1, 480, 240).table(3, 3, left=30, top=30, cell=(130, 60), words=False, longest=2, blanks=0.3)
    Image.fromarray(form.scan()).save(tmp_path / "form.png")
    answer = json.loads(run(tmp_path / "form.png", "--json", "--out", tmp_path / "form.csv").stdout)
    assert [[cell["text"] for cell in row] for row in answer["tables"][0]["cells"]] == form.tables[0]
    assert answer["tables"][0]["cells"][0][0].keys() >= {"kind", "unsure", "confidence", "box"}
    assert (tmp_path / "form.csv").read_text().split() == list(map(",".join, form.tables[0]))
    assert ".xlsx or .csv" in run(tmp_path / "form.png", "--out", tmp_path / "form.png").stderr
