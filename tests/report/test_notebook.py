"""The course notebook, in a real kernel."""

import os
import re
from pathlib import Path

import docx
import nbclient
import nbformat
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
WITHOUT_WIDGETS = 'import sys; sys.modules["ipywidgets"] = None'  # as in a plain installation
MORE = {
    "studio": """
import httpx
from digitnet.studio.server import serve
studio = serve(model, port=0, browser=False)
print(httpx.get(studio.address, trust_env=False).status_code)
studio.stop()""",
    "features": """
table = np.random.default_rng(0).normal(size=(60, 5)) * [1, 10, 100, 1, 1]
table = digitnet.load_data((table, np.where(table[:, 0] > 0, "<b>", "猫")))
other = digitnet.train("basic", table, epochs=1, verbose=False)
display(digitnet.summarise_data(table), other.predictions(table))
display(digitnet.trace(other, table.test.images[0]))""",
    "table": """
from digitnet.reading.result import Table
Table.from_json({"cells": [[{"text": "007", "unsure": True}, {"text": "", "kind": "other"}]]})""",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("notebook")


@pytest.fixture(scope="module")
def outputs(folder):
    """Of each cell, by its id."""
    notebook = nbformat.read(EXAMPLES / "course.ipynb", 4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(WITHOUT_WIDGETS))
    notebook.cells += [nbformat.v4.new_code_cell(code, id=name) for name, code in MORE.items()]
    client = nbclient.NotebookClient(notebook, timeout=300, resources={"metadata": {"path": folder}})
    client.execute(env=os.environ | {"IPYTHONDIR": str(folder), "OMP_NUM_THREADS": "1"})
    return {cell.id: cell.outputs for cell in notebook.cells if cell.cell_type == "code"}


def html_of(outputs):
    return "".join(output.get("data", {}).get("text/html", "") for output in outputs)


def printed(outputs):
    return "".join(output.get("text", "") for output in outputs)


def test_nothing_warns_or_shows_an_address(outputs):
    for output in (output for cell in outputs.values() for output in cell):
        assert output.output_type != "error" and output.get("name") != "stderr", output
        assert " at 0x" not in output.get("data", {}).get("text/plain", "")


def test_training_shows_its_progress(outputs):
    assert '<progress value="1.000"' in html_of(outputs["train"]) and "Epoch 3/3" in printed(outputs["train"])


@pytest.mark.parametrize("cell", ["data", "evaluate", "predictions", "trace", "compare", "read"])
def test_a_result_is_a_table_and_a_picture(outputs, cell):
    assert "<table" in html_of(outputs[cell]) and '<img src="data:image/png' in html_of(outputs[cell])


def test_the_results_are_right(outputs, folder):
    accuracy = re.search(r"Test accuracy (\S+)", printed(outputs["train"]))[1]
    assert f"<b>{accuracy}</b>" in html_of(outputs["evaluate"])
    assert docx.Document(folder / "report.docx").tables[0].cell(1, 0).text == accuracy
    assert ">721041<" in html_of(outputs["read"])  # MNIST's first test digits
    assert float(re.search(r"([\d.]+)%", printed(outputs["attack"]))[1]) < 50
    assert not printed(outputs["search"]).startswith("pruned: 0")
    assert all("image/png" in outputs[cell][0].data for cell in ("noise", "tsne"))


def test_other_kinds_of_data_show_too(outputs):
    features = html_of(outputs["features"])
    assert features.count("<table") == 3 and features.count("<img") == 1 and "&lt;b&gt;" in features
    assert ">007 ?<" in html_of(outputs["table"]) and ">…<" in html_of(outputs["table"])


def test_the_studio_serves_beside_the_kernel(outputs):
    assert printed(outputs["studio"]).split()[-1] == "200"


def test_the_draw_page_answers_inside_its_cell(outputs, browser):
    page = browser.new_page()
    page.set_content(html_of(outputs["draw"]))
    page.frame_locator("iframe").get_by_text(re.compile(r"\d\.\d%")).first.wait_for()


def test_the_chinese_notebook_has_the_same_code():
    english, chinese = (
        [cell.source for cell in nbformat.read(EXAMPLES / name, 4).cells if cell.cell_type == "code"]
        for name in ("course.ipynb", "course.zh-CN.ipynb")
    )
    assert [code.replace(', language="zh"', "") for code in chinese] == english
