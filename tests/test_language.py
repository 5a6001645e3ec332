"""Everything that a person reads comes in Chinese, and nothing that a script reads does."""

import ast
import json
import os
import pickle
import re
import runpy
import string
import subprocess
import sys
from pathlib import Path

import pytest

from digitnet.errors import DigitnetError
from digitnet.language import catalogue, current_language, listing, msg, sentences, speaking, translate

TOOL = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "translations.py"))


def gaps(text):
    return {name for _, name, _, _ in string.Formatter().parse(text) if name is not None}


def test_every_message_has_a_translation_with_the_same_placeholders():
    written, compiled, faults = TOOL["read_catalogue"](), catalogue("zh"), []
    for key in set(TOOL["messages"]()):
        english, entry = key if isinstance(key, str) else key[1], written.get(key)
        chinese = entry and (entry.string[0] if entry.pluralizable else entry.string)
        in_use = compiled.gettext(key) if isinstance(key, str) else compiled.ngettext(*key, 2)
        if not chinese or chinese != in_use or gaps(chinese) != gaps(english):
            faults.append(english)
    assert not faults, "Run scripts/translations.py"


def test_no_error_or_message_is_built_where_the_catalogue_cannot_see_it():
    faults = []
    for path in TOOL["SOURCE"].rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(call, ast.Call) and call.args:
                name, first = ast.unparse(call.func).rpartition(".")[2], call.args[0]
                bare = isinstance(first, ast.Constant | ast.JoinedStr | ast.BinOp)
                if (name in ("DigitnetError", "DivergedError") and bare) or (
                    name in ("msg", "plural") and not isinstance(first, ast.Constant)
                ):
                    faults.append(f"{path.name}:{call.lineno}")
    assert not faults


def test_a_message_is_english_until_it_is_translated():
    message = sentences(
        msg("{name} is empty.", name="{a}"), msg("Not read: {names}.", names=listing("xyz", 2))
    )
    assert json.dumps(message) == '"{a} is empty. Not read: x, y and 1 more."'
    assert translate(pickle.loads(pickle.dumps(message)), "zh") == "{a} 是空的。未读取：x、y 及另外 1 个。"
    with speaking("zh"):
        assert "是空的" in str(DigitnetError(message)) and translate("Options") == "Options"


@pytest.mark.parametrize(
    ("variables", "language"),
    [
        ({"LANG": "zh_CN.UTF-8"}, "zh"),
        ({"LANG": "zh_CN.UTF-8", "LC_ALL": "C"}, "en"),
        ({"LANG": "zh_CN.UTF-8", "DIGITNET_LANGUAGE": "en"}, "en"),
        ({}, "zh"),
    ],
)
def test_the_language_is_the_systems_unless_it_is_named(monkeypatch, variables, language):
    monkeypatch.setattr(os, "environ", variables)
    monkeypatch.setattr("locale.getlocale", lambda: ("Chinese (Simplified)_China", "936"))  # as on Windows
    assert current_language() == language


def test_a_cp936_console_gets_chinese_help_notes_and_errors_but_the_same_results(command, basic_model, mnist):
    def run(*words):
        environment = os.environ | {"DIGITNET_LANGUAGE": "zh", "PYTHONIOENCODING": "cp936"}
        line = [sys.executable, "-m", "digitnet", *map(str, words)]
        return subprocess.run(line, env=environment, capture_output=True, encoding="cp936")

    Path("数字.csv").write_text("\n".join(",".join(map(str, [7, *row])) for row in mnist.test.images[:9]))
    for words in (
        ["predict", basic_model.path, "数字.csv"],
        ["eval", basic_model.path, "--data", "数字.csv", "--json"],
    ):
        result = run(*words)
        assert result.stdout == command(*words).stdout and "9 张 28×28 的图片" in result.stderr
    assert re.fullmatch("错误：没有模型文件.*\n", run("eval", "none").stderr)
    assert re.match("用法：.*训练网络.*选项.*显示此帮助", run("train", "--help").stdout, re.DOTALL)
