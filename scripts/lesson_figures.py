"""Draw the pictures of the lesson and of docs/report.md: python scripts/lesson_figures.py"""

import io
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import digitnet
from digitnet.api.compare import compare
from digitnet.api.report import figures
from digitnet.report.canvas import BLUE, GREY, INK, ORANGE, PALE, Canvas, png_bytes

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def save(name: str, figure: Figure) -> None:
    picture = Image.open(io.BytesIO(png_bytes(figure, dpi=130))).convert("RGB")
    picture.quantize(128, Image.Quantize.MAXCOVERAGE).save(IMAGES / f"{name}.png", optimize=True)


def pixels(canvas: Canvas, image: np.ndarray, label: int) -> Figure:
    figure, axes = canvas.blank(4.3)
    shades = {"cmap": "gray", "vmin": 0, "vmax": 255, "interpolation": "nearest", "aspect": "auto"}
    axes.imshow(image, extent=(0.2, 3.0, 3.2, 0.4), **shades)
    top, left, side, cell = 5, 7, 8, 0.35
    xs, ys = (
        0.2 + 0.1 * (left + side * np.array([0, 1, 1, 0, 0])),
        0.4 + 0.1 * (top + side * np.array([0, 0, 1, 1, 0])),
    )
    axes.plot(xs, ys, c=ORANGE)
    axes.plot([xs[1], 3.5, np.nan, xs[1], 3.5], [ys[0], 0.4, np.nan, ys[2], 3.2], c=ORANGE, lw=1)
    part = image[top : top + side, left : left + side]
    axes.imshow(part, extent=(3.5, 3.5 + side * cell, 3.2, 0.4), **shades)
    axes.plot([3.5, 6.3, 6.3, 3.5, 3.5], [0.4, 0.4, 3.2, 3.2, 0.4], c=ORANGE)
    for (row, column), value in np.ndenumerate(part):
        place = 3.5 + (column + 0.5) * cell, 0.4 + (row + 0.5) * cell
        axes.text(*place, value, ha="center", va="center", size=9, c=INK if value > 128 else "white")
    axes.imshow(image.reshape(1, -1), extent=(0.2, 9.8, 4.2, 3.8), **shades)
    for digit in range(10):
        x, hot = 7.0 + 0.29 * digit, digit == label
        box = {"boxstyle": "square,pad=0.4", "fc": BLUE if hot else PALE, "lw": 0}
        axes.text(x, 1.8, int(hot), ha="center", va="center", size=12, c="white" if hot else INK, bbox=box)
        axes.text(x, 2.2, digit, ha="center", size=10, c=GREY)
    for x, y, text in (
        (0.2, 0.28, "28 × 28"),
        (3.5, 0.28, "0 … 255"),
        (0.2, 3.68, "x: 784"),
        (6.87, 1.45, "y: one-hot"),
    ):
        axes.text(x, y, text, size=13)
    return figure


def layer(canvas: Canvas) -> Figure:
    inputs, biases = (1, 0.5, 0, 1), (0.1, -0.2)
    weights = ((0.5, -0.4, 0.8, 0.6), (-0.3, 0.8, 0.5, -0.9))
    figure, axes = canvas.blank(3.6)
    for unit, (row, bias) in enumerate(zip(weights, biases, strict=True)):
        end = np.array([6.2, 1.0 + 1.6 * unit])
        for number, weight in enumerate(row):
            start, colour = np.array([2.2, 0.45 + 0.9 * number]), BLUE if weight > 0 else ORANGE
            axes.plot(*np.transpose([start, end]), c=colour, lw=4 * abs(weight))
            box = {"fc": "white", "ec": "none", "pad": 1.5}
            axes.text(
                *(start + 0.17 * (end - start)), f"{weight:g}", c=colour, ha="center", va="center", bbox=box
            )
        axes.plot(*end, "o", ms=44, mfc="white", mec=INK)
        axes.text(*end, f"{np.dot(row, inputs) + bias:.1f}", ha="center", va="center", size=14)
        axes.text(end[0] + 0.5, end[1], f"z{'₁₂'[unit]}   (b{'₁₂'[unit]} = {bias:g})", va="center", size=14)
    for number, value in enumerate(inputs):
        axes.plot(2.2, 0.45 + 0.9 * number, "o", ms=38, mfc="white", mec=GREY)
        axes.text(2.2, 0.45 + 0.9 * number, f"{value:g}", ha="center", va="center", size=14)
        axes.text(1.7, 0.45 + 0.9 * number, f"x{'₁₂₃₄'[number]}", ha="right", va="center", size=14)
    return figure


def activations(canvas: Canvas) -> Figure:
    z = np.linspace(-5, 5, 1000)
    sigmoid = 1 / (1 + np.exp(-z))
    shapes = {
        "sigmoid": (sigmoid, sigmoid * (1 - sigmoid), (-0.08, 1.08), (0, 0.25, 0.5, 1)),
        "tanh": (np.tanh(z), 1 - np.tanh(z) ** 2, (-1.15, 1.15), (-1, 0, 1)),
        "ReLU": (np.maximum(z, 0), z > 0, (-0.24, 3.2), (0, 1, 2, 3)),
    }
    figure, charts = canvas.panels(3, 3.0, left=0.55)
    for axes, (name, (values, slopes, limits, ticks)) in zip(charts, shapes.items(), strict=True):
        axes.plot(z, values, c=BLUE, lw=2.5, label="f(z)")
        axes.plot(z, slopes, "--", c=ORANGE, label="f′(z)")
        axes.set(title=name, xlabel="z", ylim=limits, xticks=(-4, -2, 0, 2, 4))
        axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.grid()
    charts[0].legend(loc="upper left")
    return figure


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    mnist, canvas = digitnet.load_data(), Canvas()
    with canvas.drawing():
        save("lesson-pixels", pixels(canvas, mnist.train.images[7].reshape(28, 28), mnist.train.labels[7]))
        save("lesson-layer", layer(canvas))
        save("lesson-activations", activations(canvas))

    # The same runs as the pages' commands.
    basic = digitnet.train("basic", verbose=False)
    deep = {"hidden": (64,) * 5, "init": "xavier", "learning_rate": 0.05, "epochs": 2}
    vanishing = compare("relu", vary={"activation": ["sigmoid", "relu"]}, seeds=1, **deep)
    for language, suffix in (("en", ""), ("zh", ".zh-CN")):
        save(f"lesson-weights{suffix}", figures(basic, language=language)["weights"])
        save(f"lesson-gradients{suffix}", vanishing.figures(language=language)["layers"])
    save("report-mistakes", figures(basic)["mistakes"])
    save("compare-curves", compare("linear", "relu", "batchnorm", seeds=2, epochs=10).figures()["curves"])


if __name__ == "__main__":
    main()
