"""Importing other libraries' files. The baseline opens one with its own library, and runs 4,000 images."""

import json
from collections.abc import Iterator

import h5py
import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper
from torch import nn

import digitnet
from benchmarks.peers.torch_tuned import build
from benchmarks.wide.cases import Case, Work, make_data

Layers = list[tuple[np.ndarray, np.ndarray]]  # weights of (inputs, units), and biases


def run(layers: Layers, x: np.ndarray) -> np.ndarray:
    for weights, bias in layers[:-1]:
        x = np.maximum(x @ weights + bias, 0)
    return x @ layers[-1][0] + layers[-1][1]


def write_onnx(layers: Layers) -> None:
    nodes, tensors = [], []
    for n, (weights, bias) in enumerate(layers):
        tensors += [numpy_helper.from_array(weights, f"W{n}"), numpy_helper.from_array(bias, f"b{n}")]
        nodes += [helper.make_node("Gemm", [f"x{n}", f"W{n}", f"b{n}"], [f"z{n}"])]
        nodes += [helper.make_node("Relu", [f"z{n}"], [f"x{n + 1}"])]
    ends = (
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", width])]
        for name, width in (("x0", len(layers[0][0])), (f"z{n}", len(bias)))
    )
    graph = helper.make_graph(nodes[:-1], "network", *ends, tensors)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9), "net.onnx")


def write_keras(layers: Layers) -> None:
    described = []
    with h5py.File("net.h5", "w") as file:
        for n, (weights, bias) in enumerate(layers):
            file.create_group(f"model_weights/{n}").update(kernel=weights, bias=bias)
            activation = "relu" if n + 1 < len(layers) else "linear"
            config = {"name": str(n), "activation": activation, "use_bias": True}
            described.append({"class_name": "Dense", "config": config})
        file.attrs["model_config"] = json.dumps({"class_name": "Sequential", "config": {"layers": described}})


def read_keras(count: int) -> Layers:
    """Without Keras, which alone takes seconds to import."""
    with h5py.File("net.h5") as file:
        return [
            tuple(file[f"model_weights/{n}/{part}"][:] for part in ("kernel", "bias")) for n in range(count)
        ]


def read_numpy(count: int) -> Layers:
    with np.load("net.npz") as file:
        return [(file[f"W{n + 1}"], file[f"b{n + 1}"]) for n in range(count)]


def works(case: Case) -> Iterator[Work]:
    images, labels = (array[:4000] for array in make_data(case))

    def scaled() -> np.ndarray:
        return images.reshape(len(images), -1) / np.float32(255)

    recipe = digitnet.RECIPES["basic"].replace(hidden=case.hidden, mean=0, std=1, init="kaiming")
    model = digitnet.train(recipe, (images, labels), epochs=60_000 // len(images), verbose=False)
    weights, count = model.trained.members[0], len(case.hidden) + 1
    layers = [(weights[f"fc{n + 1}.weight"].T.copy(), weights[f"fc{n + 1}.bias"]) for n in range(count)]
    network = build(recipe, case.side**2, case.classes)
    nn.utils.vector_to_parameters(
        torch.cat([torch.tensor(part.T).ravel() for layer in layers for part in layer]), network.parameters()
    )
    np.savez("digits.npz", images=images, labels=labels)
    data = digitnet.load_data("digits.npz")

    write_onnx(layers)
    write_keras(layers)
    named = {
        f"{kind}{n}": part
        for n, layer in enumerate(layers, 1)
        for kind, part in zip("Wb", layer, strict=True)
    }
    np.savez("net.npz", **named)
    torch.save(network, "net.pt")
    for title, path, theirs, imports in (
        (
            "a whole PyTorch model",
            "net.pt",
            lambda: torch.load("net.pt", weights_only=False)(torch.from_numpy(scaled())),
            "torch",
        ),
        (
            "ONNX",
            "net.onnx",
            lambda: onnxruntime.InferenceSession("net.onnx").run(None, {"x0": scaled()}),
            "onnxruntime",
        ),
        ("Keras .h5", "net.h5", lambda: run(read_keras(count), scaled()), "h5py"),
        ("NumPy arrays", "net.npz", lambda: run(read_numpy(count), scaled()), "numpy"),
    ):
        yield Work(
            f"`import_model`, {title}; `import`, {title}",
            lambda path=path: digitnet.import_model(
                path, data=data, activation="relu", scale=255, deskew=False, verbose=False
            ),
            theirs,
            f"import {path} --data digits.npz --activation relu --scale 255 --no-deskew",
            imports,
        )
