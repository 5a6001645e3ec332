"""The importer gives a right answer or a clear error, and runs nothing from a file."""

import contextlib
import io
import pickle
import zipfile

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from digitnet.api.exchange import import_model
from digitnet.errors import DigitnetError

ACTIVATIONS = {"relu": nn.ReLU, "sigmoid": nn.Sigmoid, "tanh": nn.Tanh, "none": nn.Identity, "silu": nn.SiLU}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("import") / "net.pt"


def saved(contents, **options):
    file = io.BytesIO()
    torch.save(contents, file, **options)
    return file.getvalue()


def imported(path, content, **options):
    path.write_bytes(content)
    return import_model(path, **{"activation": "relu", "scale": 1, "verbose": False} | options)


def small():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(5, 4), nn.BatchNorm1d(4), nn.ReLU(), nn.Linear(4, 3)).eval()


def with_pickle(content, change):
    """The same archive, with right checksums, around another pickle."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name.endswith("data.pkl") else old.read(name))
    return file.getvalue()


@settings(max_examples=80)
@given(
    widths=st.lists(st.integers(2, 5), min_size=2, max_size=5),
    activation=st.sampled_from(list(ACTIVATIONS)),
    place=st.sampled_from(["before", "after"]),
    whole=st.booleans(),
    data=st.data(),
)
def test_any_chain_of_layers_predicts_as_it_did(path, widths, activation, place, whole, data):
    torch.manual_seed(sum(widths))

    def norm(width):
        return [nn.BatchNorm1d(width, affine=data.draw(st.booleans()))] if data.draw(st.booleans()) else []

    layers = norm(widths[0])
    for number in range(1, len(widths)):
        layers.append(nn.Linear(widths[number - 1], widths[number], bias=data.draw(st.booleans())))
        following = norm(widths[number]) + [ACTIVATIONS[activation]()] * (number < len(widths) - 1)
        layers += following if place == "before" else reversed(following)
    network, rows = nn.Sequential(), torch.randn(30, widths[0]) * 2 + 1
    names = st.text("ab层_01", min_size=1, max_size=3)
    for name, layer in zip(
        data.draw(st.lists(names, min_size=16, max_size=16, unique=True)), layers, strict=False
    ):
        network.add_module(name, layer)
    network(rows)  # moves BatchNorm's statistics
    options = {"activation": None} if whole else {"activation": activation, "batchnorm": place}
    model = imported(path, saved(network if whole else network.state_dict()), **options)
    np.testing.assert_allclose(
        model.outputs(rows.numpy()), network.eval()(rows).detach(), rtol=1e-4, atol=1e-4
    )


CHANGES = st.lists(
    st.tuples(st.floats(0, 1, exclude_max=True), st.binary(max_size=2)), min_size=1, max_size=3
)


def damaged(content, changes):
    for share, new in changes:
        at = int(share * len(content))
        content = content[:at] + new + content[at + 1 :]
    return content


@settings(max_examples=150)
@given(whole=st.booleans(), changes=CHANGES, length=st.none() | st.integers(0, 3000))
def test_a_damaged_file_is_read_rightly_or_refused(path, whole, changes, length):
    network, rows = small(), torch.randn(6, 5)
    content = damaged(saved(network if whole else network.state_dict()), changes)[:length]
    with contextlib.suppress(DigitnetError):
        model = imported(path, content, batchnorm="before")
        np.testing.assert_allclose(model.outputs(rows.numpy()), network(rows).detach(), atol=1e-5)


@settings(max_examples=200)
@given(form=st.sampled_from(["whole", "state_dict", "old"]), changes=CHANGES)
def test_damage_that_no_checksum_shows_gives_a_sound_model_or_an_error(path, form, changes):
    if form == "old":
        content = damaged(saved(small().state_dict(), _use_new_zipfile_serialization=False), changes)
    else:
        content = saved(small() if form == "whole" else small().state_dict())
        content = with_pickle(content, lambda old: damaged(old, changes))
    with contextlib.suppress(DigitnetError):
        model = imported(path, content, batchnorm="before")
        rows = np.ones((2, model.architecture.inputs), np.float32)
        assert model.outputs(rows).shape == (2, len(model.classes))


KEYS = st.sampled_from(
    ["weight", "bias", "a.weight", "a.bias", "b.running_mean", "b.running_var", "_modules", 0]
)
TENSORS = st.lists(st.integers(0, 3), max_size=3).map(torch.ones)
CONTENTS = st.recursive(
    TENSORS | st.none() | st.floats() | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=5),
    max_leaves=8,
)


@settings(max_examples=200)
@given(contents=CONTENTS)
def test_any_contents_give_a_sound_model_or_an_error(path, contents):
    with contextlib.suppress(DigitnetError):
        model = imported(path, saved(contents))
        assert np.isfinite(model.outputs(np.ones((2, model.architecture.inputs), np.float32))).all()


class Touch:
    """Unpickled in the ordinary way, it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_no_code_from_a_file_runs(path, tmp_path):
    mark = tmp_path / "mark"
    contents = {"extra": Touch(mark), "model": small().state_dict()}
    assert imported(path, saved(contents), batchnorm="before").architecture.widths == (5, 4, 3)
    for content in (saved(contents, _use_new_zipfile_serialization=False), pickle.dumps(contents)):
        with pytest.raises(DigitnetError, match=r"safe to open|could run code"):
            imported(path, content)
    assert not mark.exists()
    torch.load(io.BytesIO(saved(contents)), weights_only=False)["extra"].close()
    assert mark.exists(), "the file is not the test that it was meant to be"


def test_an_unsafe_pytorch_opens_no_pickle(path, monkeypatch):
    content = saved(small().state_dict())
    monkeypatch.setattr(torch, "__version__", torch.torch_version.TorchVersion("2.9.1"))
    with pytest.raises(DigitnetError, match="Upgrade"):
        imported(path, content)
    assert imported(path, safetensors.torch.save(chain().state_dict())).architecture.widths == (5, 4, 3)


def own_child():
    network = nn.Sequential(nn.Linear(3, 3))
    network.add_module("again", network)
    return network


def own_member():
    items = []
    items += [items, items]
    return items


def chain(*layers):
    return nn.Sequential(nn.Linear(5, 4), *layers, nn.Linear(4, 3))


REFUSALS = {
    "convolution": lambda: saved(nn.Conv2d(1, 2, 3).state_dict()),
    "uses 'Softplus'": lambda: saved(chain(nn.Softplus())),
    "negative_slope=0.2": lambda: saved(chain(nn.LeakyReLU(0.2))),
    "approximate=tanh": lambda: saved(chain(nn.GELU("tanh"))),
    "activations are tanh, not relu": lambda: saved(chain(nn.Tanh())),
    "neither Linear nor BatchNorm": lambda: saved(chain(nn.LayerNorm(4)).state_dict()),
    "track_running_stats": lambda: saved(chain(nn.BatchNorm1d(4, affine=False, track_running_stats=False))),
    "do not fit together": lambda: saved(chain(nn.ReLU(), nn.BatchNorm1d(3))),
    "one chain": lambda: saved(chain(nn.Linear(7, 9)).state_dict()),
    "diverged": lambda: saved({"weight": torch.full((3, 5), torch.nan)}),
    "quantised": lambda: saved({"weight": torch.eye(3).to_sparse()}),
    "Give --batchnorm": lambda: saved(small().state_dict()),
    "before 1.6": lambda: saved(small(), _use_new_zipfile_serialization=False),
    "none of the kinds": lambda: b"",
    "holds no weights": lambda: saved(own_member()),
    "2,000 modules": lambda: saved(own_child()),
    "250,000,000 parameters": lambda: saved({"weight": torch.zeros(1).expand(10**6, 10**6)}),
    "102 dense layers": lambda: saved({f"{n}.weight": torch.eye(2) for n in range(102)}),
    "over 16 MiB": lambda: with_pickle(saved({}), lambda old: bytes(17 * 2**20)),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_file_and_the_cause(path, message):
    with pytest.raises(DigitnetError, match=f"net.pt.*{message}"):
        imported(path, REFUSALS[message]())


def test_nothing_is_assumed_of_a_network_that_cannot_be_scored(path):
    with pytest.raises(DigitnetError, match="Give --activation, --scale"):
        imported(path, saved(chain().state_dict()), activation=None, scale=None)
    untrained = saved(nn.Linear(784, 10).state_dict())
    with pytest.raises(DigitnetError, match=r"does not work on mnist.*Give --scale"):
        imported(path, untrained, scale=None)
    with pytest.raises(DigitnetError, match="work on mnist"):
        imported(path, untrained, scale=None, data="mnist")
    assert imported(path, untrained).trained.preparation.scale == 1
