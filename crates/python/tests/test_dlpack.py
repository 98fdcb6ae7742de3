"""Layouts, `out`, streams, graphs and threads, on arrays in device memory."""

import gc
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import driver
import warpkit
from checks import assert_same, int32, with_ties
from device_arrays import ApiArray, CuPyArray, CuPyStream, ImmutableArray, cupy_module

CUDA_MANAGED = 13


@pytest.fixture
def cupy(monkeypatch):
    """The stand-in for CuPy, on a new stream."""
    monkeypatch.setitem(sys.modules, "cupy", cupy_module)
    monkeypatch.setattr(cupy_module, "current_stream", CuPyStream(driver.new_stream()))
    return cupy_module


@pytest.mark.parametrize(
    "view", [np.s_[1:], np.s_[:, -1], np.s_[..., 1:6], np.s_[:, 2:3], np.s_[::2, 0, :1], np.s_[None, 1, :, 3:]], ids=str
)
def test_offsets_and_padded_rows(put, rng, view):
    x = with_ties(rng, (3, 4, 7))
    assert_same(warpkit.topk(put(x)[view], 1).values, x[view].max(-1, keepdims=True))
    assert_same(warpkit.kthvalue(put(x)[view], 1).values, x[view].min(-1))
    assert_same(warpkit.sum(put(x)[view], -1), x[view].sum(-1))
    assert_same(warpkit.argmax(put(x)[view], -1), x[view].argmax(-1))


def test_out_is_filled_in_place_and_returned(put):
    values, indices = put(np.zeros((3, 2), np.float32)), put(np.zeros(2, np.int64))
    out = (values[1], indices)
    result = warpkit.topk(put(np.array([1, 7, 4], np.float32)), 2, out=out)
    assert result.values is out[0]
    assert result.indices is out[1]
    assert_same(values, np.array([[0, 0], [7, 4], [0, 0]], np.float32))
    assert_same(indices, np.array([1, 2]))


def test_out_may_adjoin_the_input(put):
    both = put(np.array([[1, 2], [0, 0]], np.float32))
    warpkit.cumsum(both[0], 0, out=both[1])
    assert_same(both, np.array([[1, 2], [1, 3]], np.float32))


def test_managed_memory_goes_in():
    x = ApiArray.of(int32([1, 5, 2]))
    x.dlpack_device = (CUDA_MANAGED, 0)
    assert_same(warpkit.argmax(x), np.array(1))


def test_a_library_without_streams_is_ordered_before_warpkits_own():
    x = ImmutableArray.of(int32([3, 1, 2]))
    result = warpkit.argsort(x)
    assert type(result) is ImmutableArray
    assert_same(result, np.array([1, 2, 0]))
    (stream,) = x.streams_given
    # DLPack reserves -1 to 2.
    assert stream > 2


def test_arrays_are_released(put):
    x = put(int32([1, 2]))
    twin = weakref.ref(getattr(x, "twin", x))
    warpkit.sum(x)
    del x
    assert twin() is None


@pytest.mark.simulator
@pytest.mark.parametrize("is_default", [False, True])
def test_a_library_with_streams_allocates_the_results_and_is_not_asked_to_wait(cupy, is_default):
    if is_default:
        cupy.current_stream = CuPyStream(0)
    x = CuPyArray.of(int32([3, 1, 2]))
    result = warpkit.argsort(x)
    assert type(result) is CuPyArray
    assert_same(result, np.array([1, 2, 0]))
    assert x.streams_given == result.streams_given == [-1]


@pytest.mark.simulator
def test_a_stream_is_kept_alive(cupy):
    warpkit.sum(CuPyArray.of(int32([1])))
    stream, cupy.current_stream = weakref.ref(cupy.current_stream), None
    gc.collect()
    assert stream() is not None


@pytest.mark.simulator
def test_the_callers_graph_records_calls_on_a_stream_that_is_new_to_warpkit(cupy, rng):
    x = CuPyArray.of(np.zeros((2, 3000), np.float32))
    order, top = CuPyArray.of(np.full((2, 3000), -7)), CuPyArray.empty((2, 3), np.float32)
    out = (top, CuPyArray.empty((2, 3), np.int64))
    # Freeing an earlier test's result would wait for the card, which a capture forbids.
    gc.collect()
    with driver.capture(cupy.current_stream.ptr) as launch:
        warpkit.argsort(x, out=order)
        warpkit.topk(x, 3, out=out)
    assert (np.asarray(order) == -7).all()
    for _ in range(2):
        items = rng.standard_normal((2, 3000), np.float32)
        x.assign(items)
        launch()
        assert_same(order, np.argsort(items, kind="stable"))
        assert_same(top, -np.sort(-items)[:, :3])


@pytest.mark.simulator
def test_a_sampler_serves_a_graph_on_another_stream(cupy):
    logits, token = CuPyArray.of(np.array([3, 2, 1], np.float32)), CuPyArray.empty((), np.int32)
    sampler = warpkit.Sampler(1, like=logits, vocab_size=3, history_capacity=3)
    cupy.current_stream = CuPyStream(driver.new_stream())
    gc.collect()
    with driver.capture(cupy.current_stream.ptr) as launch:
        sampler.sample(logits, out=token)
        with pytest.raises(RuntimeError, match="cannot be captured"):
            sampler.set_slot(0)
    sampler.set_slot(0, temperature=0, presence_penalty=5)
    for expected in range(3):
        launch()
        assert_same(token, int32(expected))


def test_threads_share_a_stream_and_a_sampler(put):
    logits = put(np.zeros(5000, np.float32))
    shared, alone = warpkit.Sampler(1, like=logits), warpkit.Sampler(1, like=logits)
    for sampler in (shared, alone):
        sampler.set_slot(0, seed=1)

    def work(number):
        assert_same(warpkit.topk(put(np.roll(np.arange(500), number)), 1).indices, np.array([(number - 1) % 500]))
        return int(np.asarray(shared.sample(logits)))

    with ThreadPoolExecutor(4) as pool:
        tokens = list(pool.map(work, range(12)))
    assert sorted(tokens) == sorted(int(np.asarray(alone.sample(logits))) for _ in tokens)
