"""Networks from live modules, ONNX, Keras and bare NumPy arrays predict as they did, or are refused."""

import contextlib
import gzip
import io
import json
import pickle
import zipfile

import h5py
import numpy as np
import onnx
import onnxruntime
import pytest
import scipy.io
import torch
from click.testing import CliRunner
from onnx import numpy_helper
from torch import nn
from torch.nn import functional as F

import digitnet
from digitnet.cli.main import program
from digitnet.errors import DigitnetError

RANDOM = np.random.default_rng(0)
ROWS = RANDOM.standard_normal((20, 7)).astype(np.float32)
SHAPES = {"W1": (7, 5), "b1": (5,), "W2": (5, 5), "b2": (5,), "W3": (5, 3), "b3": (3,)}
ARRAYS = {name: RANDOM.standard_normal(shape).astype(np.float32) for name, shape in SHAPES.items()}
W1, b1, W2, b2, W3, b3 = ARRAYS.values()
NORM = {name: RANDOM.random(5).astype(np.float32) + 0.1 for name in ("gamma", "beta", "mean", "variance")}
TANH_OUTPUTS = np.tanh(np.tanh(ROWS @ W1 + b1) @ W2 + b2) @ W3 + b3


def imported(source, **options):
    return digitnet.import_model(source, **{"scale": 1, "verbose": False} | options)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


LAYOUTS = {
    "out of order": {name: ARRAYS[name] for name in ("b2", "W3", "W2", "b3", "b1", "W1")} | {"rate": 0.1},
    "two lists of columns": {"weights": [W1.T, W2.T, W3.T], "biases": [b[:, None] for b in (b1, b2, b3)]},
    "pairs": [(W1, b1), (W2, b2), (W3, b3)],
    "a dictionary for each layer": {f"layer{n}": {"W": ARRAYS[f"W{n}"], "b": ARRAYS[f"b{n}"]} for n in "123"},
}


@pytest.mark.parametrize("form", [*LAYOUTS, "npz", "mat", "gz"])
def test_bare_numpy_weights(form, tmp_path):
    path = tmp_path / "weights.npz"
    if form == "npz":
        np.savez(path, **ARRAYS, epochs=3)
    elif form == "mat":
        scipy.io.savemat(path, ARRAYS | {"rate": 0.1}, appendmat=False)
    elif form == "gz":
        path.write_bytes(gzip.compress(pickle.dumps(ARRAYS)))
    else:
        path.write_bytes(pickle.dumps(LAYOUTS[form]))
    assert_close(imported(path, activation="tanh").outputs(ROWS), TANH_OUTPUTS)


def test_weights_without_biases_and_with_one_output(tmp_path):
    np.savez(path := tmp_path / "w.npz", who=W3.T, wih=W1.T)
    assert_close(imported(path, activation="tanh").outputs(ROWS), np.tanh(ROWS @ W1) @ W3)
    np.savez(path, W1=W1, b1=b1, W2=W3[:, :1], b2=b3[:1])
    z = np.tanh(ROWS @ W1 + b1) @ W3[:, 0] + b3[0]
    assert_close(imported(path, activation="tanh").predict_proba(ROWS)[:, 1], 1 / (1 + np.exp(-z)))


def test_no_array_is_left_out(tmp_path):
    np.savez(path := tmp_path / "w.npz", **ARRAYS, gamma1=b1)
    with pytest.raises(DigitnetError, match="gamma1"):
        imported(path, activation="tanh")


class Written(nn.Module):
    """Three layers, with any forward function."""

    def __init__(self, forward):
        super().__init__()
        torch.manual_seed(0)
        self.c, self.b, self.a, self.run = nn.Linear(5, 3), nn.Linear(5, 5), nn.Linear(7, 5), forward
        self.norm, self.W, self.shift = nn.BatchNorm1d(5), *map(nn.Parameter, map(torch.tensor, (W1, b1)))
        self.norm(torch.randn(9, 5) * 3 + 1)

    def forward(self, x):
        return self.run(self, x)


CHAINS = {
    "functional": lambda m, x: m.c(F.dropout(F.elu(m.b(m.a(x).relu_())), 0.5, m.training)),
    "by hand": lambda m, x: m.c((z := m.b((x @ m.W + m.shift).clamp(min=0))) * z.sigmoid()),
    "scaling inside": lambda m, x: m.c(F.gelu(m.norm(m.a((x / 255 - 0.1) / 0.3)))).log_softmax(1),
    "norm after": lambda m, x: m.c(m.b(m.norm(F.leaky_relu(m.a(x))))).log_softmax(1),
}
OTHERS = {
    "residual": lambda m, x: m.c((a := m.a(x).relu()) + m.b(a).relu()),
    "two halves": lambda m, x: m.c(m.a(x.unsqueeze(1).expand(-1, 2, -1)).relu()).sum(1),
    "relu6": lambda m, x: m.c(F.relu6(m.a(x))),
    "other slope": lambda m, x: m.c(F.leaky_relu(m.a(x), 0.02)),
    "approximate gelu": lambda m, x: m.c(F.gelu(m.a(x), approximate="tanh")),
    "reordered input": lambda m, x: m.c(m.a(x.flip(1)).relu()),
    "softmax over the batch": lambda m, x: m.c(m.a(x).relu()).softmax(0),
}


@pytest.mark.parametrize("name", CHAINS)
def test_a_live_module_is_copied_and_left_as_it_was(name):
    module = Written(CHAINS[name])
    model = imported(module)
    assert module.training and module.norm.num_batches_tracked == 1
    assert_close(model.predict_proba(ROWS), module.eval()(torch.tensor(ROWS)).softmax(1).detach())


@pytest.mark.parametrize("name", OTHERS)
def test_no_other_module_is_taken_for_a_chain(name):
    model = imported(module := Written(OTHERS[name]))
    assert model.trained.own
    assert_close(model.outputs(ROWS), module.eval()(torch.tensor(ROWS)).detach())


@pytest.mark.parametrize("width", [2, 5])
def test_features_that_a_module_also_returns_are_not_taken_for_its_classes(width):
    module = Written(lambda m, x: {"features": (a := m.a(x).relu())[:, :width], "outputs": m.c(a)})
    model = imported(module, classes="x,y,z")
    assert_close(model.outputs(ROWS), module(torch.tensor(ROWS))["outputs"].detach())


def test_the_users_class_says_how_the_weights_ran(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    layers = "nn.Linear(7, 5), nn.SiLU(), nn.Linear(5, 3)"
    code = f"from torch import nn\ndef net(): return nn.Sequential({layers})"
    (tmp_path / "mine.py").write_text(code)
    (tmp_path / "broken.py").write_text("size = 1\nsize / 0\n")
    module = nn.Sequential(nn.Linear(7, 5), nn.SiLU(), nn.Linear(5, 3))
    torch.save({"model": nn.DataParallel(module).state_dict()}, "w.pt")

    def run(network):
        return CliRunner().invoke(program, ["import", "w.pt", "--scale", "1", "--network", network])

    assert run("mine.py:net").exit_code == 0
    assert_close(digitnet.load("w.safetensors").outputs(ROWS), module(torch.tensor(ROWS)).detach())
    assert "size / 0" in run("broken.py:net").stderr and "called Net" in run("mine.py:Net").stderr
    with pytest.raises(DigitnetError, match="do not fit this network"):
        imported("w.pt", network=nn.Linear(7, 3))


@pytest.mark.parametrize("activation", [nn.SiLU, nn.Softplus])
def test_the_outputs_that_a_script_saved_show_its_activation(activation, tmp_path):
    module = nn.Sequential(nn.Linear(12, 5), activation(), nn.Linear(5, 3))
    state, pixels = module.state_dict(), torch.randint(256, (8, 3, 4), dtype=torch.uint8)
    settings = {
        "scale": 255,
        "mean": 0.25,
        "std": 0.5,
        "deskew": False,
        "even_width": 0,
    }
    outputs = module((pixels.flatten(1) / 255 - 0.25) / 0.5).detach()
    state._metadata[""]["digitnet_check"] = settings | {"pixels": pixels, "outputs": outputs}
    torch.save(state, tmp_path / "w.pt")
    if activation is nn.SiLU:
        assert_close(imported(tmp_path / "w.pt", scale=None).outputs(pixels.flatten(1).numpy()), outputs)
    else:
        with pytest.raises(DigitnetError, match=r"script saved.*network="):
            imported(tmp_path / "w.pt", scale=None)


def onnx_model(text):
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": 20]> g (float[N, 7] x) => (float[N, 3] y) {{ {text} }}'
    )
    constants = ARRAYS | NORM | {"T1": W1.T, "one": 1, "half": 0.5, "root": 2**0.5}
    for name, values in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(values, np.float32), name))
    return model


ONNX_CHAINS = [
    "z = Gemm<transB=1, alpha=0.5, beta=2.0>(x, T1, b1) a = LeakyRelu(z) o = Gemm(a, W3, b3) y = Softmax(o)",
    "s = Mul(x, half) f = Flatten(s) m = MatMul(f, W1) z = Add(b1, m) g = Sigmoid(z) a = Mul(z, g) "
    "o = MatMul(a, W3) y = Softmax(o)",
    "W = Transpose(T1) m = MatMul(x, W) z = BatchNormalization<epsilon=0.001>(m, gamma, beta, mean, "
    "variance) d = Div(z, root) e = Erf(d) p = Add(e, one) q = Mul(z, p) a = Mul(q, half) "
    "n = Mul(a, gamma) o = Gemm(n, W3, b3) y = Softmax(o)",
]


@pytest.mark.parametrize("text", ONNX_CHAINS)
def test_onnx_gives_what_onnx_runtime_gives(text, tmp_path):
    path = tmp_path / "net.onnx"
    onnx.save(onnx_model(text), path, save_as_external_data=True, location="net.onnx.data", size_threshold=50)
    (expected,) = onnxruntime.InferenceSession(path).run(None, {"x": ROWS})
    assert_close(imported(path).predict_proba(ROWS), expected)


@pytest.mark.parametrize(
    ("between", "message"),
    [
        ("a = Softplus(z)", "Softplus"),
        ("a = LeakyRelu<alpha=0.2>(z)", "LeakyRelu"),
        ("r = Relu(z) s = MatMul(r, W2) a = Add(r, s)", "residual link"),
    ],
)
def test_other_onnx_graphs_are_refused(between, message, tmp_path):
    onnx.save(onnx_model(f"z = MatMul(x, W1) {between} y = MatMul(a, W3)"), tmp_path / "net.onnx")
    with pytest.raises(DigitnetError, match=message):
        imported(tmp_path / "net.onnx")


def test_onnx_reads_no_other_file_of_the_users(tmp_path):
    onnx.save(
        onnx_model(ONNX_CHAINS[0]),
        tmp_path / "net.onnx",
        save_as_external_data=True,
        location="notes.txt",
        size_threshold=50,
    )
    with pytest.raises(DigitnetError, match=r"another file, 'notes\.txt'"):
        imported(tmp_path / "net.onnx")


def keras_file(suffix, activation="swish", second_input="relu"):
    """Laid out as Keras 3 writes a functional model."""
    norm = {"axis": -1, "epsilon": 0.001, "center": True, "scale": True}
    statistics = dict(zip(("gamma", "beta", "moving_mean", "moving_variance"), NORM.values(), strict=True))
    layers = [  # name, class, config, input, weights, place in a .keras file
        ("x", "InputLayer", {"batch_shape": [None, 7]}, None, {}, ""),
        ("scaled", "Rescaling", {"scale": 0.5, "offset": -1}, "x", {}, ""),
        ("z", "Dense", {"activation": "linear", "use_bias": False}, "scaled", {"kernel": W1}, "dense"),
        ("n", "BatchNormalization", norm, "z", statistics, "batch_normalization"),
        ("relu", "Activation", {"activation": activation}, "n", {}, ""),
        (
            "a",
            "Dense",
            {"activation": "softmax", "use_bias": True},
            second_input,
            {"kernel": W3, "bias": b3},
            "dense_1",
        ),
    ]
    described = [
        {
            "class_name": kind,
            "config": config | {"name": name},
            "inbound_nodes": [{"args": [{"config": {"keras_history": [source, 0, 0]}}], "kwargs": {}}],
        }
        for name, kind, config, source, *_ in layers
    ]
    config = json.dumps(
        {"class_name": "Functional", "config": {"layers": described, "output_layers": ["a", 0, 0]}}
    )
    content, archive = io.BytesIO(), io.BytesIO()
    with h5py.File(content, "w") as file:
        file.attrs["model_config"] = config
        for name, *_, weights, place in layers:
            for number, (part, values) in enumerate(weights.items()):
                file[
                    f"model_weights/{name}/{name}/{part}"
                    if suffix == ".h5"
                    else f"layers/{place}/vars/{number}"
                ] = values
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("config.json", config)
        file.writestr("model.weights.h5", content.getvalue())
    return (content if suffix == ".h5" else archive).getvalue()


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_keras(suffix, tmp_path):
    (path := tmp_path / f"net{suffix}").write_bytes(keras_file(suffix))
    gamma, beta, mean, variance = map(torch.tensor, NORM.values())
    z = F.batch_norm(torch.tensor((ROWS / 2 - 1) @ W1), mean, variance, gamma, beta, eps=0.001)
    model = imported(path)
    assert_close(model.predict_proba(ROWS), torch.tensor(F.silu(z).numpy() @ W3 + b3).softmax(1))
    assert model.architecture.batchnorm
    for options, message in ({"activation": "leaky_relu"}, r"\(0\.2\)"), ({"second_input": "z"}, "branch"):
        path.write_bytes(keras_file(suffix, **options))
        with pytest.raises(DigitnetError, match=message):
            imported(path)


@pytest.mark.parametrize(
    "content", [onnx_model(ONNX_CHAINS[2]).SerializeToString(), keras_file(".keras")], ids=["onnx", "keras"]
)
def test_a_damaged_file_gives_a_sound_model_or_our_error(content, tmp_path):
    random = np.random.default_rng(0)
    for _ in range(150):
        damaged = bytearray(content)
        damaged[random.integers(len(content))] = random.integers(256)
        (tmp_path / "net").write_bytes(damaged)
        with contextlib.suppress(DigitnetError):
            assert imported(tmp_path / "net").architecture.inputs == 7


def test_the_script_of_a_table_brings_its_scaler(tmp_path):
    module, rows = nn.Linear(7, 3), torch.tensor(ROWS) * 3 + 2000
    state, outputs = module.state_dict(), module((rows - 2000) / 3).detach()
    settings = {"scale": 1, "mean": 0, "std": 1, "centres": (2000.0,) * 7, "scales": (3.0,) * 7}
    state._metadata[""]["digitnet_check"] = settings | {"pixels": rows, "outputs": outputs}
    torch.save(state, tmp_path / "w.pt")
    assert_close(imported(tmp_path / "w.pt", scale=None).outputs(rows.numpy()), outputs)
