"""The examples in the docs run, their links lead somewhere, and the reference follows the code."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from digitnet.cli.main import program
from digitnet.recipe import SETTINGS

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])
ORIGINALS = [page for page in PAGES if "zh-CN" not in page.name]


def examples(page):
    return re.findall(
        r"^```(python|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


# tests/report/test_lesson_claims.py runs the lesson, and checks its results too.
@pytest.mark.parametrize(
    "page", [p for p in ORIGINALS if examples(p) and p.name != "lesson.md"], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "docs" / "images", tmp_path / "docs" / "images")
    names = {}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        for line in re.findall(r"^digitnet (.*)", code, re.MULTILINE) if language == "sh" else []:
            result = CliRunner().invoke(program, shlex.split(line, comments=True), catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"


@pytest.mark.parametrize("page", sorted(set(PAGES) - set(ORIGINALS)), ids=lambda page: page.name)
def test_a_translation_has_the_same_examples(page):
    def bare(path):
        return [re.sub(r" *#.*| --language \S+", "", code) for _, code in examples(path)]

    assert bare(page) == bare(page.with_name(page.name.replace(".zh-CN", "")))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_reference_lists_every_setting():
    rows = [f"| `{s.name}` | {s.format(s.default)} | {s.allowed} | {s.help} |" for s in SETTINGS.values()]
    assert "\n".join(rows) in (ROOT / "docs" / "recipes.md").read_text(encoding="utf-8"), "\n".join(rows)
