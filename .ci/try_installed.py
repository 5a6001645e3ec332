"""Use an installed digitnet as a new user would, in an empty folder outside the checkout."""

import argparse
import json
import re
import subprocess
import tempfile
import urllib.request
from dataclasses import dataclass
from pathlib import Path

SHEET = Path(__file__).resolve().parents[1] / "docs" / "images" / "read-sheet.png"
MODEL = "basic.safetensors"


@dataclass
class Installed:
    program: Path
    folder: Path

    def run(self, *words: str | Path) -> str:
        print("$ digitnet", *words, flush=True)
        return subprocess.check_output([self.program, *words], cwd=self.folder, encoding="utf-8")

    def json(self, *words: str | Path) -> dict:
        return json.loads(self.run(*words, "--json"))

    def text_of(self, name: str) -> str:
        return (self.folder / name).read_text(encoding="utf-8")

    def studio_page(self) -> str:
        words = [self.program, "studio", MODEL, "--port", "0", "--no-browser"]
        with subprocess.Popen(words, cwd=self.folder, stderr=subprocess.PIPE, text=True) as studio:
            try:
                for line in studio.stderr:
                    if address := re.search(r"http://\S+", line):
                        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                        return direct.open(address[0], timeout=120).read().decode()
                    print(line, end="")
                raise SystemExit("The studio ended before it gave its address.")
            finally:
                studio.terminate()


def main_job(digitnet: Installed) -> None:
    assert digitnet.json("train", "basic", "--epochs", "1")["test_accuracy"] > 0.95
    assert len(digitnet.run("read", SHEET).split()) > 5
    digitnet.run("report", MODEL)
    assert "<svg" in digitnet.text_of("basic-report.html")
    digitnet.run("export", MODEL, "network.py")
    compile(digitnet.text_of("network.py"), "network.py", "exec")
    assert 'id="pad"' in digitnet.studio_page()


def pytorch_job(digitnet: Installed) -> None:
    trained = digitnet.json("train", "basic", "--epochs", "1", "--engine", "torch", "--out", "t.safetensors")
    assert trained["test_accuracy"] > 0.95
    for name in "basic.onnx", "weights.pt":
        digitnet.run("export", MODEL, name)
        assert (digitnet.folder / name).stat().st_size > 4 * 101_770  # the float32 parameters


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the installed `digitnet`")
    parser.add_argument("--pytorch", action="store_true", help="it has the `onnx` extra")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(suffix=" 手写") as folder:
        digitnet = Installed(options.program.absolute(), Path(folder))
        main_job(digitnet)
        if options.pytorch:
            pytorch_job(digitnet)


if __name__ == "__main__":
    main()
