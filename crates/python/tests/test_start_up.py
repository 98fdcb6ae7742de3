"""What a new process meets: no switch, no driver, or a bad setting."""

import ctypes.util
import os
import subprocess
import sys

import pytest

ON_A_CARD = """
class Array:
    shape, dtype, __dlpack__, __array_namespace__ = (1,), "float32", None, None
    def __dlpack_device__(self):
        return 2, 0
"""


def run(code, **settings):
    command = [sys.executable, "-c", f"import sys, warpkit\n{code}"]
    return subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=False)


def assert_raises(process, message):
    assert message in process.stderr.splitlines()[-1]
    assert "panicked" not in process.stderr


def test_no_array_library_is_imported():
    assert run("print({'numpy', 'torch', 'cupy', 'jax'} & set(sys.modules))").stdout == "set()\n"


def test_the_simulator_is_never_chosen_for_the_user():
    assert_raises(run("import numpy; warpkit.sum(numpy.ones(1))"), "ValueError: the arrays must be on a CUDA device")


@pytest.mark.skipif(ctypes.util.find_library("cuda") is not None, reason="this machine has a driver")
def test_a_missing_driver():
    assert_raises(run(f"{ON_A_CARD}\nwarpkit.sum(Array())"), "RuntimeError: no NVIDIA driver")


def test_a_bad_setting_of_the_simulator():
    assert_raises(run("warpkit.use_simulator()", WARPKIT_SIM_ARCH="12"), "RuntimeError: ")


def test_a_driver_for_cuda_12_has_every_function_that_starting_needs():
    code = "import numpy; warpkit.use_simulator(); print(warpkit.Sampler(1, like=numpy.ones(1)) is not None)"
    assert run(code, WARPKIT_SIM_CUDA="12").stdout == "True\n"
