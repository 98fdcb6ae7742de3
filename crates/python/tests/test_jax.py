"""JAX's own arrays: on the CPU under the simulator, or on the card."""

import numpy as np
import pytest

import warpkit
from checks import assert_same, int32

jax = pytest.importorskip("jax")
jnp = jax.numpy


@pytest.fixture(autouse=True)
def device(request):
    with jax.default_device(jax.devices("gpu" if request.config.getoption("--gpu") else "cpu")[0]):
        yield


@pytest.mark.parametrize("x64", [False, True])
def test_results_are_jax_arrays_with_its_widest_indices(x64):
    with jax.enable_x64(x64):
        values, indices = warpkit.topk(jnp.array([1, 7, 4], jnp.float32) * 2, 2)
    assert isinstance(values, jax.Array)
    assert_same(values, np.array([14, 8], np.float32))
    assert_same(indices, np.array([1, 2], np.int64 if x64 else np.int32))


def test_bfloat16_and_a_dtype_of_jax():
    assert_same(warpkit.sum(jnp.ones(300, jnp.bfloat16), dtype=jnp.float32), np.array(300, np.float32))


def test_the_sampler():
    logits = jnp.eye(3)
    assert_same(warpkit.Sampler(3, like=logits).sample(logits, slots=jnp.array([2, -1, 0])), int32([0, -1, 2]))


def test_an_array_is_never_written():
    with pytest.raises(ValueError, match="out must be writable"):
        warpkit.cumsum(jnp.ones(3), 0, out=jnp.zeros(3))


def test_a_tracer_is_refused():
    with pytest.raises(TypeError):
        jax.jit(warpkit.sum)(jnp.ones(3))


def test_a_deleted_array_is_refused():
    x = jnp.ones(3)
    x.delete()
    with pytest.raises(TypeError, match="DLPack"):
        warpkit.sum(x)
