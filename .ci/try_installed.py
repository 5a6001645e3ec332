"""Use an installed digitnet as a new user would, in an empty folder outside the checkout."""

import argparse
import json
import re
import subprocess
import tempfile
import urllib.request
import zipfile
from dataclasses import dataclass
from pathlib import Path

SHEET = Path(__file__).resolve().parents[1] / "docs" / "images" / "read-sheet.png"
ON_THE_SHEET = ["0472", "958", "-36.10", "27", "8154", "3,5"]
MODEL = "basic.safetensors"

MAKE_INPUTS = """
import sys, digitnet, pillow_heif, pyarrow.csv, pyarrow.parquet, PIL.Image
sheet = PIL.Image.open(sys.argv[1]).convert("RGB")
sheet.save("sheet.pdf", resolution=150, quality=95)
pillow_heif.from_pillow(sheet).save("sheet.heic", quality=95)
test = digitnet.load_data("mnist").test.take(slice(200))
pixels = {f"pixel{i}": column for i, column in enumerate(test.images.reshape(200, -1).T)}
table = pyarrow.table({"label": test.labels, **pixels})
pyarrow.csv.write_csv(table, "digits.csv")
pyarrow.parquet.write_table(table, "digits.parquet")
"""
RUN_ONNX = """
import digitnet, numpy, onnxruntime
images = digitnet.load_data("mnist").test.images[:5].reshape(5, 28, 28)
[found] = onnxruntime.InferenceSession("basic.onnx").run(None, {"pixels": images.astype("float32")})
numpy.testing.assert_allclose(found, digitnet.load("basic.safetensors").predict_proba(images), atol=1e-4)
"""


@dataclass
class Installed:
    program: Path
    folder: Path

    def run(self, *words: str | Path) -> str:
        print("$ digitnet", *words, flush=True)
        return subprocess.check_output([self.program, *words], cwd=self.folder, encoding="utf-8")

    def json(self, *words: str | Path) -> dict:
        return json.loads(self.run(*words, "--json"))

    def python(self, code: str, *words: str | Path) -> None:
        subprocess.check_call([self.program.with_stem("python"), "-c", code, *words], cwd=self.folder)

    def text_of(self, name: str) -> str:
        return (self.folder / name).read_text(encoding="utf-8")

    def text_inside(self, name: str) -> str:
        with zipfile.ZipFile(self.folder / name) as office:
            return "".join(office.read(part).decode() for part in office.namelist() if part.endswith(".xml"))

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
    assert digitnet.run("read", SHEET).split() == ON_THE_SHEET
    digitnet.run("report", MODEL)
    assert "<svg" in digitnet.text_of("basic-report.html")
    digitnet.run("export", MODEL, "network.py")
    compile(digitnet.text_of("network.py"), "network.py", "exec")
    assert 'id="pad"' in digitnet.studio_page()


def extras_job(digitnet: Installed) -> None:
    """More kinds of file, and PyTorch."""
    digitnet.python(MAKE_INPUTS, SHEET)
    for name in "sheet.pdf", "sheet.heic":
        assert digitnet.run("read", name).split() == ON_THE_SHEET
    for name in "digits.csv", "digits.parquet":
        assert digitnet.json("eval", MODEL, "--data", name)["accuracy"] > 0.9
    digitnet.run("read", SHEET, "--out", "sheet.xlsx")
    assert "<v>8154</v>" in digitnet.text_inside("sheet.xlsx")
    digitnet.run("report", MODEL, "--language", "zh", "--out", "report.docx")
    assert "准确率" in digitnet.text_inside("report.docx")
    trained = digitnet.json("train", "basic", "--epochs", "1", "--engine", "torch", "--out", "t.safetensors")
    assert trained["test_accuracy"] > 0.95
    digitnet.run("export", MODEL, "weights.pt")
    digitnet.run("export", MODEL, "basic.onnx")
    digitnet.python(RUN_ONNX)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the installed `digitnet`")
    parser.add_argument("--extras", action="store_true", help="it has PyTorch, ONNX and ONNX Runtime")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(suffix=" 手写", ignore_cleanup_errors=True) as folder:
        digitnet = Installed(options.program.absolute(), Path(folder))
        main_job(digitnet)
        if options.extras:
            extras_job(digitnet)


if __name__ == "__main__":
    main()
