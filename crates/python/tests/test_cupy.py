"""CuPy's own arrays, which exist only on a card."""

import numpy as np
import pytest

import warpkit
from checks import assert_same

pytestmark = pytest.mark.gpu


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


def test_results_come_from_cupys_pool_in_its_streams_order(cupy, rng):
    items = rng.standard_normal((64, 100_000), np.float32)
    with cupy.cuda.Stream(non_blocking=True):
        x = cupy.asarray(items)
        before = cupy.get_default_memory_pool().used_bytes()
        order = warpkit.argsort(x)
        assert cupy.get_default_memory_pool().used_bytes() >= before + order.nbytes
        assert_same(order.get(), np.argsort(items, kind="stable"))


def test_a_graph(cupy):
    x, out = cupy.asarray(np.zeros(100, np.float32)), cupy.empty((), np.int64)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        warpkit.argmax(x, out=out)
        graph = stream.end_capture()
        x.set(np.eye(100, dtype=np.float32)[42])
        graph.launch()
        assert_same(out.get(), np.array(42))
