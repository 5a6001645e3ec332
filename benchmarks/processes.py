"""Whole processes, start to exit, on Linux: `python -m benchmarks.processes [--long best] [--plot FILE]`.

The contenders take turns, and the median counts. Times are also given as ratios to the tutorial script.
"""

import argparse
import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import digitnet
from benchmarks.peers import NAMES

TUTORIAL = f"{NAMES['torch_tutorial']}, `basic`"


@dataclass(frozen=True)
class Result:
    seconds: float
    megabytes: float
    accuracy: float | None


def run(*commands: list[str], **variables: str) -> Result:
    """Start the commands together, and wait for all."""
    start, pipes = time.perf_counter(), {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    for process in [
        subprocess.Popen([sys.executable, *words], env=os.environ | variables, **pipes) for words in commands
    ]:
        output, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{process.args} failed")
    answer = json.loads(output) if output[:1] in (b"{", b"0") else None
    accuracy = answer.get("test_accuracy") if isinstance(answer, dict) else answer
    return Result(time.perf_counter() - start, usage.ru_maxrss / 1024, accuracy)


def plot(results: dict[str, Result], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, got in results.items():
        if got.accuracy:
            ours = name.startswith("`digitnet")
            label = name.strip("`").replace(" train", "") if ours else name.removesuffix(", `basic`")
            place, colour = (got.seconds, 100 * got.accuracy), "#0877bd" if ours else "#d9730d"
            axes.plot(*place, "o", color=colour)
            offset, side = ((0, 8), "center") if ours or "JAX" in name else ((7, -3), "left")
            axes.annotate(label, place, offset, textcoords="offset points", ha=side, color=colour, fontsize=9)
    axes.set(
        xscale="log",
        xlabel="Seconds for the whole process (the peers train basic)",
        ylabel="Test accuracy (%)",
    )
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.12, 0.18)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--long", nargs="*", default=[], help="recipes to run once, after the first round")
    parser.add_argument("--plot", type=Path, help="draw accuracy against time")
    arguments = parser.parse_args()
    compileall.compile_dir(digitnet.__path__[0], quiet=1)  # as installing has done for the peers

    with tempfile.TemporaryDirectory() as folder:

        def train(recipe: str) -> list[str]:
            return [
                "-m",
                "digitnet",
                "train",
                recipe,
                "--device",
                "cpu",
                "--json",
                "--out",
                f"{folder}/{recipe}",
            ]

        contenders = {
            f"{title}, `basic`": [["-m", "benchmarks.peers", name, "basic"]]
            for name, title in NAMES.items()
            if name != "digitnet"
        }
        contenders |= {f"`digitnet train {name}`": [train(name)] for name in ("basic", "quick", "default")}
        contenders |= {
            "Two of `digitnet train basic` at once": [train("basic")] * 2,
            "Two of `digitnet train default` at once": [train("default")] * 2,
            "`digitnet eval` of `basic`": [["-m", "digitnet", "eval", f"{folder}/basic"]],
            "`digitnet --help`": [["-m", "digitnet", "--help"]],
            '`python -c "import torch"`': [["-c", "import torch"]],
        }
        run(train("quick"))  # the kernels are compiled
        rounds: dict[str, list[Result]] = {name: [] for name in contenders}
        for number in range(arguments.rounds):
            for name, commands in contenders.items():
                rounds[name].append(run(*commands))
            if number == 0:
                rounds |= {f"`digitnet train {name}`": [run(train(name))] for name in arguments.long}
        rounds["`digitnet train quick`, compiling every kernel"] = [
            run(train("quick"), DIGITNET_CACHE=folder)
        ]

    results = {
        name: statistics.median_low([(got.seconds, got) for got in each])[1] for name, each in rounds.items()
    }
    print("| Process | Seconds | Ratio to the tutorial | Peak MB | Test accuracy |\n" + "| --- " * 5 + "|")
    for name, got in results.items():
        ratio = got.seconds / results[TUTORIAL].seconds
        share = f"1/{1 / ratio:.1f}" if ratio < 1 else f"{ratio:.1f}"
        accuracy = f"{got.accuracy:.2%}" if got.accuracy else ""
        print(f"| {name} | {got.seconds:.2f} | {share} | {got.megabytes:.0f} | {accuracy} |")
    if arguments.plot:
        plot(
            {name: got for name, got in results.items() if "once" not in name and "compil" not in name},
            arguments.plot,
        )


if __name__ == "__main__":
    main()
