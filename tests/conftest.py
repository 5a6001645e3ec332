import os
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import digitnet
from digitnet.cli.main import program
from digitnet.data.dataset import Dataset
from digitnet.data.mnist import load_mnist

# The workers inherit these. Idle threads of BLAS and PyTorch would spin on the core that the other one needs.
os.environ |= {"DIGITNET_LANGUAGE": "en", "OPENBLAS_NUM_THREADS": "1", "OMP_WAIT_POLICY": "PASSIVE"}
# A shell starts a background job with Ctrl-C ignored, and the processes that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def mnist():
    return load_mnist()


@pytest.fixture(scope="session")
def small_mnist(mnist):
    """2,000 training and 500 test digits."""
    train, test = mnist.train.take(slice(2000)), mnist.test.take(slice(500))
    return Dataset("small", mnist.shape, mnist.classes, train, test)


@pytest.fixture(scope="session")
def basic_model(tmp_path_factory):
    """One epoch of `basic`, saved at `.path`. Do not change it."""
    return digitnet.train(
        "basic", epochs=1, verbose=False, out=tmp_path_factory.mktemp("model") / "basic.safetensors"
    )


@pytest.fixture
def cli(tmp_path):
    """Run the program as a real process in an empty folder, and check its exit status."""

    def run(*words, status=0, **options):
        command = [sys.executable, "-X", "utf8", "-m", "digitnet", *map(str, words)]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", **options)
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run


@pytest.fixture
def command(tmp_path, monkeypatch):
    """As `cli`, in this process, which is much quicker."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        result = CliRunner().invoke(program, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
