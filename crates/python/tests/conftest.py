"""The tests run on the simulator, or with `--gpu` on a card."""

import os

import numpy as np
import pytest

import warpkit
from device_arrays import ApiArray


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="run on a real card, and not on the simulator")


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a real card")
    config.addinivalue_line("markers", "simulator: needs the simulator")
    # With this, a call that needed NVRTC would fail.
    os.environ["WARPKIT_NVRTC"] = os.devnull
    if not config.getoption("--gpu"):
        warpkit.use_simulator()


def pytest_runtest_setup(item):
    on_gpu = item.config.getoption("--gpu")
    if item.get_closest_marker("gpu") and not on_gpu:
        pytest.skip("needs a real card, and --gpu")
    if item.get_closest_marker("simulator") and on_gpu:
        pytest.skip("needs the simulator")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=[pytest.param("host", marks=pytest.mark.simulator), "device"])
def put(request):
    """Makes an argument from a NumPy array. `np.asarray` reads a result."""
    return np.asarray if request.param == "host" else ApiArray.of
