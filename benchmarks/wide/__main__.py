"""Every call and command on data that nothing was tuned to: `python -m benchmarks.wide [CASE ...]`.

A call's baseline is what a user would otherwise write. A command's adds the time to import the libraries that
it needs, and to read the arrays that the call was handed. Contenders take turns for up to three rounds, and
the median counts.
"""

import argparse
import compileall
import contextlib
import functools
import logging
import re
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator

import numpy as np

import digitnet
from benchmarks.wide import features, formats, imports, models, pictures
from benchmarks.wide.cases import CASES, Work

ROUNDS, PATIENCE = 3, 0.5  # seconds, after which no further round starts
GROUPS = {"models": models, "formats": formats, "features": features, "imports": imports}

Table = dict[str, dict[str, str]]  # by row, then by column


def wait_until_idle() -> None:
    """The last contender's threads spin for a while: OpenBLAS's for up to a tenth of a second."""
    for _ in range(50):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.001:
            break


def timed(*contenders: Callable[[], object]) -> list[float]:
    rounds: list[list[float]] = []
    while len(rounds) < ROUNDS and sum(map(sum, rounds)) < PATIENCE:
        rounds.append([])
        for contender in contenders:
            wait_until_idle()
            start = time.perf_counter()
            contender()
            rounds[-1].append(time.perf_counter() - start)
    return [statistics.median_low(times) for times in zip(*rounds, strict=True)]


def time_process(*words: str) -> float:
    def run() -> None:
        if (done := subprocess.run([sys.executable, *words], capture_output=True, text=True)).returncode:
            raise RuntimeError(f"{' '.join(words)} failed: {done.stderr}")

    return timed(run)[0]


@functools.cache
def time_import(modules: str) -> float:
    return time_process("-c", f"import {modules}")


def time_reading(command: str) -> float:
    arrays = re.search(r"--data (\S+\.npz)", command)
    return timed(lambda: dict(np.load(arrays[1])))[0] if arrays else 0


def cell(ours: float, theirs: float | None = None) -> str:
    shown = f"{ours:.1f} s" if ours >= 1 else f"{1000 * ours:.{0 if ours >= 0.01 else 1}f} ms"
    return f"{shown} ({theirs / ours:.1f}×)" if theirs else shown


def measure(work: Work, *, warm_up: bool, commands: bool) -> tuple[str, str]:
    """The call's cell and the command's."""
    work.prepare()
    contenders = [*filter(None, (work.ours, work.theirs))]
    for contender in contenders * warm_up:  # neither side pays for its imports
        contender()
    ours, *theirs = timed(*contenders)
    if not (work.command and commands):
        return cell(ours, *theirs), ""
    whole = time_process("-m", "digitnet", *work.command.split())
    scripts = (time_import(work.imports) + time_reading(work.command) + call for call in theirs)
    return cell(ours, *theirs), cell(whole, *scripts)


def print_table(title: str, table: Table) -> None:
    if rows := {name: cells for name, cells in table.items() if any(cells.values())}:
        columns = next(iter(rows.values()))
        print(f"\n| {title} | {' | '.join(columns)} |\n" + "| --- " * (len(columns) + 1) + "|")
        for name, cells in rows.items():
            print(f"| {name} | {' | '.join(cells.values())} |", flush=True)


def chosen(arguments: argparse.Namespace) -> Iterator[tuple[str, Work]]:
    for case in arguments.cases:
        groups = (
            [GROUPS[name].works(CASES[case]) for name in arguments.groups]
            if case in CASES
            else [pictures.works()]
        )
        yield from (
            (case, work) for works in groups for work in works if re.search(arguments.only, work.name)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", default=[*CASES, "read"], help="%(default)s")
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--only", default="", metavar="REGEX", help="the entries whose names hold this")
    parser.add_argument("--no-commands", action="store_true")
    arguments = parser.parse_args()
    if unknown := {*arguments.cases} - {*CASES, "read"}:
        parser.error(f"there is no case {min(unknown)}")
    compileall.compile_dir(digitnet.__path__[0], quiet=1)  # as installing has done for the other libraries
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    tables: dict[str, Table] = {"Call": {}, "Command": {}, "Reading": {}}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for case, work in chosen(arguments):
            call_name, command_name = work.name.split("; ")[0], work.name.split("; ")[-1]
            warm_up = not tables["Reading"] if case == "read" else call_name not in tables["Call"]
            try:
                call, command = measure(work, warm_up=warm_up, commands=not arguments.no_commands)
            except (digitnet.DigitnetError, RuntimeError) as error:  # the other entries still count
                print(error, file=sys.stderr)
                call = command = "failed"
            print(f"{case}, {work.name}: {call}  {command}", file=sys.stderr)
            if case == "read":
                tables["Reading"][work.name] = {"Call": call, "Command": command}
            else:
                tables["Call"].setdefault(call_name, {})[case] = call
                tables["Command"].setdefault(command_name, {})[case] = command
    for title, table in tables.items():
        print_table(title, table)


if __name__ == "__main__":
    main()
