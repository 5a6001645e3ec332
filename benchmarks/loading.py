"""Loading data: against what people use instead, and at ten times the rows.

Each load runs in a fresh process, and is timed after its imports. Peak memory needs Linux or macOS.
"""

import argparse
import io
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from PIL import Image

from digitnet.data.mnist import load_mnist

ROUNDS = 3
PICTURES = 20_000
TIMED = """
import re, resource, sys, time
{imports}
path, start = sys.argv[1], time.perf_counter()
{work}
seconds = time.perf_counter() - start
if sys.platform == "linux":  # where ru_maxrss would include the parent's peak
    peak = 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
else:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(seconds, peak)
"""
OURS = TIMED.format(
    imports="import digitnet.data.pipeline, digitnet.data.decode.text, digitnet.data.convert.pictures\n"
    "import pyarrow.parquet; from digitnet.data.loading import load_data",
    work="load_data(path)",
)
PEERS = {
    "pandas.read_csv": ("import pandas", "pandas.read_csv(path)"),
    "pandas.read_parquet, Pillow": (
        "import io, numpy, pandas; from PIL import Image",
        "numpy.stack([Image.open(io.BytesIO(cell['bytes'])) for cell in pandas.read_parquet(path).image])",
    ),
    "Pillow in a loop": (
        "import numpy, pathlib; from PIL import Image",
        "numpy.stack([numpy.asarray(Image.open(file)) for file in sorted(pathlib.Path(path).glob('*/*'))])",
    ),
}


def measure(script: str, path: Path) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    run = subprocess.run([sys.executable, "-c", script, path], stdout=subprocess.PIPE, text=True, check=True)
    seconds, peak = map(float, run.stdout.split())
    return seconds, peak / 1e6


def write_files(folder: Path, copies: int) -> None:
    train = load_mnist().train
    titles = ["label", *(f"pixel{number}" for number in range(784))]
    table = pa.table([train.labels, *np.ascontiguousarray(train.images.T)], titles)
    pyarrow.csv.write_csv(table, folder / "small.csv")
    header, _, rows = (folder / "small.csv").read_bytes().partition(b"\n")
    with (folder / "large.csv").open("wb") as file:
        file.writelines([header, b"\n", *[rows] * copies])
    for name, count in (("small", 1), ("large", copies)):
        np.savez(folder / name, images=np.tile(train.images, (count, 1)), labels=np.tile(train.labels, count))
    cells = []
    for number, (image, label) in enumerate(zip(train.images[:PICTURES], train.labels, strict=False)):
        picture = io.BytesIO()
        Image.fromarray(image.reshape(28, 28)).save(picture, "PNG")
        (folder / "pictures" / str(label)).mkdir(parents=True, exist_ok=True)
        (folder / "pictures" / str(label) / f"{number}.png").write_bytes(picture.getvalue())
        cells.append({"bytes": picture.getvalue()})
    pyarrow.parquet.write_table(
        pa.table({"image": cells, "label": train.labels[:PICTURES]}), folder / "a.parquet"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=10, help="of MNIST in the large files")
    copies = parser.parse_args().copies
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(folder, copies)
        print("| Source | digitnet, s | Peer | Peer, s |\n| --- | --- | --- | --- |")
        sources = {"CSV, 60,000 rows": "small.csv", f"Parquet, {PICTURES:,} PNGs": "a.parquet"}
        sources[f"Folder, {PICTURES:,} PNGs"] = "pictures"
        for (title, file), (peer, (imports, work)) in zip(sources.items(), PEERS.items(), strict=True):
            scripts = (OURS, TIMED.format(imports=imports, work=work))
            rounds = [[measure(script, folder / file)[0] for script in scripts] for _ in range(ROUNDS)]
            ours, theirs = np.median(rounds, axis=0)
            print(f"| {title} | {ours:.2f} | `{peer}` | {theirs:.2f} |", flush=True)
        print("\n| Source | Rows | Seconds | Peak MB | MB of pixels |\n| --- | --- | --- | --- | --- |")
        for suffix in ("csv", "npz"):
            for size, rows in (("small", 60_000), ("large", 60_000 * copies)):
                seconds, peak = measure(OURS, folder / f"{size}.{suffix}")
                print(
                    f"| .{suffix} | {rows:,} | {seconds:.2f} | {peak:,.0f} | {rows * 784 / 1e6:,.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
