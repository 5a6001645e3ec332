"""Read labelled pictures with digitnet and with RapidOCR, turn about; print accuracy and time.

    python benchmarks/reading.py FOLDER --peer-python PYTHON

FOLDER has one folder for each set, with pictures and a labels.csv (file, text, layout, rotate_ccw).
RapidOCR brings its own OpenCV, so PYTHON is an environment with `pip install rapidocr onnxruntime`.
It gets every advantage: crops go straight to its recogniser, pages are turned upright for it, and
letters that look like digits count as digits.
"""

import argparse
import csv
import json
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

LOOK_ALIKES = str.maketrans("OoDQIl|i/\\!ZzSsbGTBgq，。一—", "000011111112255667899,.--")
TURN_SIZE = 100  # pictures that one contender reads before the other takes over


def rapidocr_reader():
    import cv2
    import numpy as np
    from rapidocr import RapidOCR

    engine = RapidOCR(params={"Global.log_level": "critical"})

    def read(job):
        picture = cv2.imdecode(np.fromfile(job["path"], np.uint8), cv2.IMREAD_COLOR)
        picture = np.ascontiguousarray(np.rot90(picture, int(job["rotate_ccw"]) // 90))
        found = engine(picture, use_det=job["page"], use_cls=False, use_rec=True)
        return " ".join(found.txts or ()).translate(LOOK_ALIKES), False

    return read


def digitnet_reader():
    import digitnet

    def read(job):
        reading = digitnet.read(job["path"])
        return reading.text, reading.unsure

    return read


def serve(name):
    """Answer each line of jobs on standard input with a line of (text, unsure, seconds)."""
    read = {"digitnet": digitnet_reader, "RapidOCR": rapidocr_reader}[name]()
    for line in sys.stdin:
        answers = []
        for job in json.loads(line):
            start = time.perf_counter()
            answers.append((*read(job), time.perf_counter() - start))
        print(json.dumps(answers), flush=True)


def edit_distance(wanted, found):
    row = list(range(len(found) + 1))
    for i, one in enumerate(wanted, 1):
        above, row = row, [i]
        for j, other in enumerate(found, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (one != other)))
    return row[-1]


def marks(job, text):
    """What the answer earns and what it could: a page counts by digit, anything else whole."""
    unwanted = "[^0-9.-]" if job["set"] == "decimals" else "[^0-9]"
    wanted, found = (re.sub(unwanted, "", one.replace(",", ".")) for one in (job["text"], text))
    if not job["page"]:
        return wanted == found, 1
    if job["layout"] == "lines":
        return len(wanted) - edit_distance(wanted, found), len(wanted)
    missing, extra = Counter(wanted) - Counter(found), Counter(found) - Counter(wanted)
    return len(wanted) - max(missing.total(), extra.total()), len(wanted)


def load_jobs(folder):
    with (folder / "labels.csv").open(encoding="utf-8") as file:
        common = {"set": folder.name, "page": folder.name == "pages"}
        return [row | common | {"path": str(folder / row["file"])} for row in csv.DictReader(file)]


def ask(worker, jobs):
    print(json.dumps(jobs), file=worker.stdin, flush=True)
    return json.loads(worker.stdout.readline())


def compare_sets(sets, commands):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    workers = {name: subprocess.Popen(command, **pipes) for name, command in commands.items()}
    print("| Set | Pictures | digitnet | RapidOCR | digitnet ms | RapidOCR ms | Speed-up |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    sure = []
    for jobs in sets:
        answers = {name: [] for name in workers}
        for worker in workers.values():
            ask(worker, jobs[:1])  # warm up
        for start in range(0, len(jobs), TURN_SIZE):
            for name, worker in workers.items():
                answers[name] += ask(worker, jobs[start : start + TURN_SIZE])
                time.sleep(0.05)  # for its idle threads to stop spinning
        scores = {
            name: [marks(job, answer[0]) for job, answer in zip(jobs, answers[name], strict=True)]
            for name in workers
        }
        shares = [
            sum(earned for earned, _ in score) / sum(most for _, most in score) for score in scores.values()
        ]
        ours, theirs = (1000 * statistics.mean(answer[2] for answer in answers[name]) for name in workers)
        cells = f"{shares[0]:.1%} | {shares[1]:.1%} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.1f}x"
        print(f"| {jobs[0]['set']} | {len(jobs)} | {cells} |", flush=True)
        pairs = zip(scores["digitnet"], answers["digitnet"], strict=True)
        sure += [earned == most for (earned, most), (_, unsure, _) in pairs if not unsure]
    for worker in workers.values():
        worker.communicate()
    covered = len(sure) / sum(map(len, sets))
    print(f"\ndigitnet is sure of {covered:.1%} of them; {statistics.mean(sure):.1%} of those are right.")


def compare_processes(job, peer_command):
    ours = [str(Path(sys.executable).with_name("digitnet")), "read", job["path"]]
    times = {"digitnet": [], "RapidOCR": []}
    for _ in range(3):
        for name, command in {"digitnet": ours, "RapidOCR": peer_command}.items():
            start = time.perf_counter()
            subprocess.run(command, input=json.dumps([job]), capture_output=True, text=True, check=True)
            times[name].append(time.perf_counter() - start)
    mine, theirs = map(statistics.median, times.values())
    print(f"A whole process on one picture: {mine:.2f} s against {theirs:.2f} s, {theirs / mine:.1f}x.")


def main():
    if sys.argv[1:2] == ["--serve"]:
        return serve(sys.argv[2])
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has rapidocr")
    parser.add_argument("--limit", type=int, help="read only so many pictures of each set")
    options = parser.parse_args()
    sets = [load_jobs(file.parent)[: options.limit] for file in sorted(options.folder.glob("*/labels.csv"))]
    if not sets:
        parser.error(f"no folder in {options.folder} has a labels.csv")
    pythons = {"digitnet": sys.executable, "RapidOCR": options.peer_python}
    commands = {name: [python, __file__, "--serve", name] for name, python in pythons.items()}
    compare_sets(sets, commands)
    compare_processes(sets[0][0], commands["RapidOCR"])


if __name__ == "__main__":
    main()
