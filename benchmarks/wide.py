"""Every call and command on data that nothing was tuned to: `python -m benchmarks.wide [CASE ...]`.

A call's baseline is what a user would otherwise write, in `peers/by_hand.py`. A command's is that and
the time to import PyTorch, with its exporter for ONNX. Contenders take turns for up to three rounds,
and the median counts.
"""

import argparse
import contextlib
import logging
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch

import digitnet
from benchmarks.peers.by_hand import ByHand

ROUNDS, PATIENCE = 3, 2.0  # seconds, after which no further round starts
PICTURES = 5000


class Case(NamedTuple):
    rows: int
    side: int
    classes: int
    hidden: tuple[int, ...]


CASES = {
    "small": Case(200, 8, 2, (20,)),
    "long": Case(600_000, 28, 10, (100,)),
    "broad": Case(10_000, 64, 100, (100,) * 10),
}

# A name, our call, its baseline, and the words of the command that does the same.
Work = tuple[str, Callable[[], object], Callable[[], object], str]


def make_data(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """Digits, shifted and resized. For 100 classes, two side by side."""
    mnist, random = digitnet.load_data("mnist").train, np.random.default_rng(0)
    picks = random.integers(len(mnist), size=(case.rows, 2 if case.classes > 10 else 1))
    images = mnist.images[picks].reshape(case.rows, -1, 28, 28).swapaxes(1, 2).reshape(case.rows, 28, -1)
    for shift, part in enumerate(np.array_split(images, 5), -2):
        part[:] = np.roll(part, shift, axis=2)
    if case.side != 28:
        images = np.stack([cv2.resize(one, (case.side,) * 2, interpolation=cv2.INTER_AREA) for one in images])
    return images, mnist.labels[picks] @ 10 ** np.arange(picks.shape[1]) % case.classes


def works(case: Case) -> Iterator[Work]:
    images, labels = make_data(case)
    np.savez("data.npz", images=images, labels=labels)
    np.savez("test.npz", images=images[1:], labels=labels[1:])
    data = digitnet.load_data("data.npz")
    recipe = digitnet.RECIPES["basic"].replace(hidden=case.hidden, batchnorm=len(case.hidden) > 1, epochs=1)
    Path("recipe.toml").write_text(recipe.to_toml())
    model = digitnet.train(recipe, data, epochs=20_000 // case.rows + 1, out="model", verbose=False)
    peer, few = ByHand(model, images, labels), images[:1000]
    torch.save(dict(peer.network.state_dict()), "plain.pt")

    def train(name: str, **changes: object) -> Work:
        changed = recipe.replace(**changes)
        flags = " ".join(changed.flags_from(recipe))
        return (
            name,
            lambda: digitnet.train(changed, data, verbose=False),
            lambda: peer.train(changed, data),
            f"train recipe.toml --data data.npz --out trained {flags}",
        )

    yield "`load_data`", lambda: digitnet.load_data("data.npz"), lambda: peer.load_data("data.npz"), ""
    yield (
        "`summarise_data`; `data`",
        lambda: digitnet.summarise_data("data.npz"),
        lambda: peer.summarise("data.npz"),
        "data data.npz",
    )
    yield train("`train`, an epoch")
    yield train("`train`, batch 1, 1,000 rows", batch_size=1, train_rows=1000, batchnorm=False)
    yield train("`train`, full batch", batch_size=0)
    yield (
        "`compare`, two seeds",
        lambda: digitnet.compare(recipe, data=data, seeds=2, train_rows=30_000, verbose=False),
        lambda: [peer.train(recipe.replace(seed=seed, train_rows=30_000), data) for seed in range(2)],
        "compare recipe.toml --data data.npz --seeds 2 --train-rows 30000",
    )
    yield (
        "`gradcheck`",
        lambda: digitnet.gradcheck(recipe, data, use_torch=False),
        peer.gradcheck,
        "gradcheck recipe.toml --data data.npz",
    )
    yield "`predict`", lambda: model.predict(images), lambda: peer.outputs().argmax(1), ""
    yield "`predict_proba`", lambda: model.predict_proba(images), lambda: peer.outputs().softmax(1), ""
    yield (
        "`evaluate`; `eval`",
        lambda: model.evaluate(images, labels).recall,
        peer.evaluate,
        "eval model --data test.npz",
    )
    yield (
        "`predictions` as CSV; `predict`",
        lambda: model.predictions(images, labels=labels).save("ours.csv"),
        lambda: peer.save_predictions("theirs.csv"),
        "predict model test.npz --out command.csv",
    )
    yield "`activations`, 1,000 rows", lambda: model.activations(few), lambda: peer.activations(few), ""
    yield "`evidence`, 1,000 rows", lambda: model.evidence(few), lambda: peer.evidence(few), ""
    yield (
        "`trace`",
        lambda: digitnet.trace(model, few[0]),
        lambda: (peer.activations(few[:1]), peer.evidence(few[:1])),
        "",
    )
    yield (
        "`report`",
        lambda: model.report("ours.html", data=(images[1:], labels[1:]), verbose=False),
        peer.report,
        "report model --data test.npz --out command.html",
    )
    yield "`save`", lambda: model.save("saved"), lambda: peer.save("theirs.pt"), ""
    yield "`load`", lambda: digitnet.load("model"), lambda: peer.load("plain.pt"), ""
    yield "`to_torch`", model.to_torch, lambda: peer.load("plain.pt"), ""
    yield (
        "`export`, .pt",
        lambda: model.export("ours.pt"),
        lambda: (peer.load("plain.pt"), peer.save("theirs.pt")),
        "export model command.pt",
    )
    yield (
        "`export`, .onnx",
        lambda: model.export("ours.onnx"),
        lambda: peer.export("theirs.onnx"),
        "export model command.onnx",
    )
    told = {"activation": "relu", "mean": recipe.mean, "std": recipe.std}
    told_flags = " ".join(f"--{name} {value}" for name, value in told.items())
    yield (
        "`import_model`; `import`",
        lambda: digitnet.import_model("plain.pt", data=data, deskew=False, verbose=False, **told),
        lambda: (peer.load("plain.pt"), peer.outputs(images[:4000])),
        f"import plain.pt --data data.npz --no-deskew {told_flags}",
    )


def timed(*contenders: Callable[[], object]) -> list[float]:
    rounds: list[list[float]] = []
    while len(rounds) < ROUNDS and sum(map(sum, rounds)) < PATIENCE:
        rounds.append([])
        for contender in contenders:
            time.sleep(0.02)  # for the last one's threads to stop spinning
            start = time.perf_counter()
            contender()
            rounds[-1].append(time.perf_counter() - start)
    return [statistics.median_low(times) for times in zip(*rounds, strict=True)]


def process(*words: str) -> Callable[[], object]:
    return lambda: subprocess.run([sys.executable, *words], capture_output=True, check=True)


def command(words: str) -> Callable[[], object]:
    return process("-m", "digitnet", *words.split())


def cell(ours: float, theirs: float) -> str:
    shown = f"{ours:.1f} s" if ours >= 1 else f"{1000 * ours:.{0 if ours >= 0.01 else 1}f} ms"
    return f"{shown} ({theirs / ours:.1f}×)"


def print_table(title: str, cases: list[str], rows: dict[str, list[str]]) -> None:
    print(f"\n| {title} | {' | '.join(cases)} |\n" + "| --- " * (len(cases) + 1) + "|")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def time_reading() -> None:
    """Against one picture's time: `reading.py` has the peer."""
    Path("pictures").mkdir()
    for number, image in enumerate(make_data(Case(PICTURES, 64, 100, ()))[0]):
        cv2.imwrite(f"pictures/{number}.png", cv2.resize(255 - image, (112, 56)))
    one, every = timed(command("read pictures/0.png"), command("read pictures"))
    print(f"\n`digitnet read`: one picture {one:.2f} s, and {PICTURES:,} pictures {every:.1f} s.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join([*CASES, "read"]))
    parser.add_argument("--no-commands", action="store_true")
    arguments = parser.parse_args()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    cases = [name for name in CASES if name in (arguments.cases or CASES)]
    calls: dict[str, list[str]] = {}
    commands: dict[str, list[str]] = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        imports = timed(process("-c", "import torch"), process("-c", "import torch._dynamo, onnxscript"))
        for case in cases:
            for name, ours, theirs, words in works(CASES[case]):
                if case == cases[0]:  # neither side pays for its imports
                    ours(), theirs()
                times = timed(ours, theirs)
                calls.setdefault(name.split(";")[0], []).append(cell(*times))
                if words and not arguments.no_commands:
                    (whole,), importing = timed(command(words)), imports[words.endswith(".onnx")]
                    commands.setdefault(name.split("; ")[-1], []).append(cell(whole, importing + times[1]))
        print_table("Call", cases, calls)
        print_table("Command", cases, commands)
        if "read" in (arguments.cases or ["read"]):
            time_reading()


if __name__ == "__main__":
    main()
