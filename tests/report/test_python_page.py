"""docs/python.md lists the public names, and no others."""

import re
from pathlib import Path

import pytest

import digitnet
import digitnet.sklearn

PAGE = (Path(__file__).parents[2] / "docs" / "python.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("title", ["digitnet", "Model", "digitnet.sklearn"])
def test_the_page_lists_every_public_name(title, basic_model):
    fresh = digitnet.Model(basic_model.trained)
    names = {"digitnet": dir(digitnet), "Model": dir(fresh), "digitnet.sklearn": digitnet.sklearn.__all__}
    section = PAGE.partition(f"\n## {title}\n")[2].partition("\n## ")[0]
    listed = re.findall(r"^\| \[`(\w+)", section, re.MULTILINE)
    assert sorted(listed) == sorted(name for name in names[title] if not name.startswith("_"))
