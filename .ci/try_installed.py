"""Use an installed digitnet as a new user would. Run it with that environment's Python."""

import importlib.util
import json
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

SHEET = Path(__file__).parents[1] / "docs" / "images" / "read-sheet.png"
PROGRAM = shutil.which("digitnet", path=Path(sys.executable).parent)


def digitnet(folder: str, *words: str) -> str:
    return subprocess.check_output([PROGRAM, *words], cwd=folder, text=True)


def studio_page(folder: str) -> str:
    words = [PROGRAM, "studio", "basic.safetensors", "--port", "0", "--no-browser"]
    with subprocess.Popen(words, cwd=folder, stderr=subprocess.PIPE, text=True) as studio:
        try:
            address = next(found[0] for line in studio.stderr if (found := re.search(r"http://\S+", line)))
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return direct.open(address, timeout=60).read().decode()
        finally:
            studio.terminate()


def main() -> None:
    with tempfile.TemporaryDirectory(suffix=" 手写") as folder:
        assert json.loads(digitnet(folder, "train", "basic", "--json"))["test_accuracy"] > 0.97
        assert len(digitnet(folder, "read", str(SHEET)).split()) > 5
        digitnet(folder, "report", "basic.safetensors")
        assert "<svg" in Path(folder, "basic-report.html").read_text(encoding="utf-8")
        assert 'id="pad"' in studio_page(folder)
        if importlib.util.find_spec("onnxscript"):
            digitnet(folder, "export", "basic.safetensors", "basic.onnx")
            digitnet(folder, "export", "basic.safetensors", "weights.pt")
            assert json.loads(digitnet(folder, "import", "weights.pt", "--json"))["parameters"] == 101_770


if __name__ == "__main__":
    main()
