"""Read labelled tables with digitnet and with img2table, turn about; print accuracy, time and memory.

    python benchmarks/tables.py FOLDER --peer-python PYTHON

FOLDER has one folder for each set. Beside each NAME.jpg, NAME.csv is its true grid: a number as written,
an empty field, or * for a cell that is not scored. PYTHON is an environment with
`pip install img2table rapidocr onnxruntime`. Each reader is one warm process with all the cores, and is
timed from the file's path to its tables. img2table corrects slant, and look-alike letters count as digits.
Last, `digitnet read` takes the largest set on one core and on all. Linux only.
"""

import argparse
import csv
import json
import os
import resource
import statistics
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

from reading import LOOK_ALIKES, ask


def img2table_reader():
    from img2table.document import Image
    from img2table.ocr import RapidOCR

    engine = RapidOCR(params={"Global.log_level": "critical"})

    def read(path):
        return [
            [
                [((cell.value or "").translate(LOOK_ALIKES), False) for cell in row]
                for row in table.content.values()
            ]
            for table in Image(path, detect_rotation=True).extract_tables(engine, min_confidence=1)
        ]

    return read


def digitnet_reader():
    import digitnet

    def read(path):
        tables = digitnet.read(path).tables
        return [[[(cell.text, cell.unsure) for cell in row] for row in table.cells] for table in tables]

    return read


def serve(name):
    """Answer each path on standard input with its tables, the seconds taken, and the peak megabytes."""
    read = {"digitnet": digitnet_reader, "img2table": img2table_reader}[name]()
    for line in sys.stdin:
        start = time.perf_counter()
        tables = read(json.loads(line))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(json.dumps([tables, time.perf_counter() - start, peak]), flush=True)


def number(text):
    return "".join(text.split()).replace(",", ".").lstrip("+").rstrip(".")


def mark(picture, tables):
    """The best table's score, moved by whole rows and columns to fit; and (right, unsure) for its numbers.

    The score is the numbers that are right and in their cell, over the true ones and any in empty cells.
    """
    with picture.with_suffix(".csv").open(encoding="utf-8", newline="") as file:
        truth = [row or [""] for row in csv.reader(file)]
    wanted = {
        (r, c): number(text) for r, row in enumerate(truth) for c, text in enumerate(row) if text != "*"
    }
    count, best = sum(map(bool, wanted.values())), (0.0, [])
    for rows in tables:
        found = [
            (r, c, number(text), unsure)
            for r, row in enumerate(rows)
            for c, (text, unsure) in enumerate(row)
            if number(text)
        ]
        for down, right in product(
            range(-len(rows), len(truth)), range(-max(map(len, rows)), max(map(len, truth)))
        ):
            pairs = [
                (wanted[r + down, c + right], *cell)
                for r, c, *cell in found
                if (r + down, c + right) in wanted
            ]
            score = sum(true == text for true, text, _ in pairs) / (
                count + sum(not true for true, *_ in pairs)
            )
            if score > best[0]:
                best = score, [(true == text, unsure) for true, text, unsure in pairs]
    return best


def compare(pictures, commands):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    workers = {name: subprocess.Popen(command, **pipes) for name, command in commands.items()}
    answers = {name: [] for name in workers}
    for picture, (name, worker) in product([pictures[0], *pictures], workers.items()):  # the first warms up
        answers[name].append(ask(worker, str(picture)))
        time.sleep(0.05)  # for its idle threads to stop spinning
    for name, worker in workers.items():
        worker.communicate()
        tables, seconds, peaks = zip(*answers[name][1:], strict=True)
        scores, cells = zip(*map(mark, pictures, tables), strict=True)
        sure = [right for own in cells for right, unsure in own if not unsure]
        doubt = (
            f"{len(sure) / sum(map(len, cells)):.0%} | {statistics.mean(sure):.1%}"
            if name == "digitnet"
            else " | "
        )
        mean, median = 1000 * statistics.mean(seconds), 1000 * statistics.median(seconds)
        times = f"{mean:.0f} | {median:.0f} | {max(peaks):.0f}"
        print(
            f"| {pictures[0].parent.name} | {name} | {statistics.mean(scores):.1%} | {doubt} | {times} |",
            flush=True,
        )


def compare_cores(pictures):
    """Whole processes, on the pictures three times over."""
    command = [sys.executable, "-m", "digitnet", "read", "--json", *map(str, pictures * 3)]
    cores, seconds, outputs = os.sched_getaffinity(0), [], []
    for allowed in ({min(cores)}, cores):
        os.sched_setaffinity(0, allowed)
        start = time.perf_counter()
        outputs.append(subprocess.run(command, capture_output=True, check=True).stdout)
        seconds.append(time.perf_counter() - start)
    one, every = seconds
    print(f"\n`digitnet read` of {3 * len(pictures)} pictures: {one:.1f} s on one core, ", end="")
    print(f"{every:.1f} s on {len(cores)}, {one / every:.2f}x. The same output: {outputs[0] == outputs[1]}.")


def main():
    if sys.argv[1:2] == ["--serve"]:
        serve(sys.argv[2])
        return
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer-python", required=True)
    arguments = parser.parse_args()
    pythons = {"digitnet": sys.executable, "img2table": arguments.peer_python}
    sets = [
        pictures
        for folder in sorted(arguments.folder.iterdir())
        if (pictures := sorted(folder.glob("*.jpg")))
    ]
    print("| Set | Reader | Right | Sure | Right if sure | Mean ms | Median ms | Peak MB |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    for pictures in sets:
        compare(pictures, {name: [python, __file__, "--serve", name] for name, python in pythons.items()})
    compare_cores(max(sets, key=lambda pictures: sum(picture.stat().st_size for picture in pictures)))


if __name__ == "__main__":
    main()
