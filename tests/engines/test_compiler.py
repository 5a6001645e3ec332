"""Compiling, caching and running kernels, in real processes."""

import os
import platform
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import digitnet
from digitnet.compiler import library, threads
from digitnet.engines.numba.buffers import KERNEL

HERE = Path(__file__).parent
WARP = """
import sys, numpy
from digitnet.augment.warp import Warper
dot = numpy.eye(1, 16, dtype="u1") * 4
print(Warper((4, 4), deskew=True).exact(dot).reshape(4, 4)[2, 2], "numba" in sys.modules)
"""
BEYOND = """
import numpy as np
from digitnet.engines.numba.forward import Forward, consecutive_steps
from digitnet.network.architecture import Architecture, Preparation
network = Architecture(40, (8,), 2)
weights = {name: np.zeros(shape, "f4") for name, shape in network.tensor_shapes().items()}
buffers = Forward(network, Preparation((40,)), weights)._buffers(4, sparse=False)
buffers.run(np.ones((64, 40), "f4"), consecutive_steps(64, 64), results=np.zeros((64, 2), "f4"))
"""


def python(*words, **variables):
    command, environment = [sys.executable, *map(str, words)], os.environ | variables
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def engine_tests(*selection, **variables):
    files = [HERE / name for name in ("test_against_torch.py", "test_dropout.py", "test_warp.py")]
    result = python("-m", "pytest", "-n0", "-x", "-p", "no:cacheprovider", *files, *selection, **variables)
    assert result.returncode == 0, result.stdout[-3000:]


def test_nothing_goes_out_of_bounds():
    engine_tests(NUMBA_BOUNDSCHECK="1")
    assert "IndexError" in python("-c", BEYOND, NUMBA_BOUNDSCHECK="1").stderr  # the checks are really on


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="names an x86 target")
def test_a_processor_with_narrow_vectors():
    engine_tests("-k", "activations_and_gradients or dropout", NUMBA_CPU_NAME="x86-64")


def test_two_first_runs_at_once_then_a_damaged_cache(tmp_path):
    def run(_=None):
        result = python("-c", WARP, DIGITNET_CACHE=str(tmp_path / "缓存"))
        assert result.stdout == "4.0 False\n", result.stderr
        return "Compiling" in result.stderr

    with ThreadPoolExecutor(2) as pool:
        assert any(list(pool.map(run, range(2))))
    assert not run()
    (cached,) = (tmp_path / "缓存" / "kernels").iterdir()
    cached.write_bytes(cached.read_bytes()[:-100])
    assert run()
    assert not run()


def test_a_cache_that_cannot_be_written_and_a_python_that_prints_as_it_starts(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "sitecustomize.py").write_text("print('hello')")
    search_path = os.pathsep.join([str(tmp_path), *sys.path])
    result = python("-c", WARP, DIGITNET_CACHE=str(tmp_path / "file"), PYTHONPATH=search_path)
    assert result.stdout == "hello\n4.0 False\n"


@pytest.mark.parametrize(
    ("file", "matters"),
    [
        ("network/definitions.py", True),
        ("compiler/target.py", True),
        ("engines/numba/products.py", True),
        ("numba/_version.py", True),
        ("recipe/catalogue.py", False),
    ],
)
def test_a_kernel_is_compiled_again_when_what_it_is_built_from_changes(file, matters, monkeypatch):
    before, read = library._fingerprint(KERNEL), Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + b"#" * path.match(file))
    assert (library._fingerprint(KERNEL) != before) == matters


def weights_of(data, **settings):
    model = digitnet.train("deep", data, epochs=1, distortion=1, deskew=True, verbose=False, **settings)
    return np.concatenate([tensor.ravel() for tensor in model.trained.members[0].values()])


@pytest.mark.parametrize("settings", [{}, {"hidden": (100,), "batchnorm": False}], ids=["panels", "stripes"])
def test_any_number_of_threads_gives_the_same_weights(small_mnist, monkeypatch, settings):
    results = []
    for count in "1", "2", "7":
        monkeypatch.setenv("NUMBA_NUM_THREADS", count)
        results.append(weights_of(small_mnist, **settings))
    assert all(np.array_equal(results[0], other) for other in results[1:])
    assert not np.array_equal(results[0], weights_of(small_mnist, seed=1, **settings))


def test_threads_that_share_a_large_dense_batch_give_the_same_weights(monkeypatch):
    random, results = np.random.default_rng(0), []
    data = random.integers(1, 256, (900, 40, 40), np.uint8), random.integers(3, size=900)
    for count in "1", "3":
        monkeypatch.setenv("NUMBA_NUM_THREADS", count)
        model = digitnet.train("batchnorm", data, hidden=(150,), batch_size=700, epochs=2, verbose=False)
        results.append(model.trained.members[0]["fc1.weight"])
    assert np.array_equal(*results)


@pytest.mark.parametrize(("quota", "most"), [("150000 100000\n", 2), ("max 100000\n", 16)])
def test_a_container_gets_no_more_threads_than_it_has_time_for(quota, most, tmp_path):
    (tmp_path / "cpu.max").write_text(quota)
    assert threads._most_threads(tmp_path / "cpu.max") == most


@pytest.mark.parametrize("deskew", [False, True])
def test_a_model_does_not_keep_what_it_predicted(small_mnist, deskew):
    model = digitnet.train("basic", small_mnist, epochs=1, deskew=deskew, verbose=False)
    images = small_mnist.test.images.copy()
    model.predict(images)
    alive = weakref.ref(images)
    del images
    assert alive() is None


def test_threads_train_and_predict_at_once(small_mnist):
    model, images = digitnet.train("quick", small_mnist, verbose=False), small_mnist.test.images
    weights, outputs = weights_of(small_mnist), model.outputs(images)
    with ThreadPoolExecutor(4) as pool:
        trained = [pool.submit(weights_of, small_mnist) for _ in range(2)]
        spans = [slice(start, start + 1 + start % 3 * 50) for start in range(300)]
        for span, got in zip(spans, pool.map(lambda span: model.outputs(images[span]), spans), strict=True):
            np.testing.assert_array_equal(got, outputs[span])
    assert all(np.array_equal(run.result(), weights) for run in trained)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_training_after_a_fork():
    script = """
import os, digitnet
def accuracy(): return digitnet.train("basic", epochs=1, train_rows=3000, verbose=False).history.test_accuracy
before = accuracy()
if os.fork() == 0: os._exit(accuracy() != before)
print(os.wait()[1], accuracy() == before)
"""
    assert python("-c", script).stdout == "0 True\n"
