"""The data that the models and checkpoints in format-1/own-data learnt from. It must never change.

Each function takes an empty folder, and returns the training data and some samples to predict.
"""

import numpy as np
from PIL import Image

import digitnet

SETTINGS = {"hidden": (4,), "epochs": 2, "batch_size": 16, "optimizer": "sgd", "learning_rate": 0.05}


def digits(count):
    split = digitnet.load_data("mnist").train
    return split.images[:count].reshape(-1, 28, 28), split.labels[:count]


def table(folder):
    images, labels = digits(205)
    rows = np.c_[labels, images.reshape(-1, 784)][:200]
    np.savetxt(folder / "table.csv", rows, "%d", ",")
    return folder / "table.csv", images[200:]


def dark_on_light(folder):
    images, labels = digits(205)
    images = 1 - images[:, 4:24:2, 4:24:2] / 255
    return (images[:200], labels[:200]), images[200:]


def standardised(folder):
    """Values that were never bytes, on a scale of their own."""
    images, labels = digits(205)
    images = (images.reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4)) - 30) / 11
    return (images[:200], labels[:200]), images[200:]


def repeated(folder):
    images, labels = digits(75)
    images = images[:, ::2, ::2]
    return (np.tile(images[:70], (3, 1, 1)), np.tile(labels[:70], 3)), images[70:]


def scans(folder):
    images, labels = digits(65)
    pictures = [Image.fromarray(255 - image.repeat(3, axis=0).repeat(3, axis=1)) for image in images]
    for number, (picture, label) in enumerate(zip(pictures[:60], labels, strict=False)):
        (folder / "scans" / str(label)).mkdir(parents=True, exist_ok=True)
        picture.save(folder / "scans" / str(label) / f"{number}.png")
    return folder / "scans", pictures[60:]


def features(folder):
    """Format 1 took these for the pixels of an image."""
    labels = np.arange(125) % 3
    values = np.sin(np.arange(125 * 5).reshape(-1, 5) ** 2) * [1, 2, 5, 20, 100] + labels[:, None] * 3
    np.savetxt(
        folder / "features.csv",
        np.c_[values, labels][:120],
        "%.3f",
        ",",
        header="a,b,c,d,e,label",
        comments="",
    )
    return folder / "features.csv", values[120:]


SOURCES = {
    source.__name__: source for source in (table, dark_on_light, standardised, repeated, scans, features)
}
