"""Sums, argmax and the softmax family against NumPy."""

import numpy as np
import pytest

import warpkit
from checks import BFLOAT16, FLOATS, INTEGERS, assert_close, assert_same, with_ties
from device_arrays import ApiArray

WIDER = [
    *(("bool", wider) for wider in ("uint8", "int32", "int64")),
    *(("uint8", wider) for wider in ("int32", "uint32", "int64", "uint64")),
    ("uint32", "int64"),
    ("uint32", "uint64"),
    ("uint64", "int64"),
    ("int32", "int64"),
    ("float16", "float32"),
    ("bfloat16", "float32"),
    ("float32", "float64"),
]


@pytest.mark.parametrize(("dtype", "wider"), [*((str(same),) * 2 for same in (*INTEGERS, *FLOATS, BFLOAT16)), *WIDER])
def test_sums_in_each_pair_of_types(rng, dtype, wider):
    x = with_ties(rng, (2, 13), dtype)
    expected = np.cumsum(x.astype(np.int64), 1).astype(wider)
    assert_same(warpkit.cumsum(ApiArray.of(x), 1, dtype=np.dtype(wider)), expected)
    assert_same(warpkit.sum(ApiArray.of(x), 1, dtype=np.dtype(wider).type), expected[:, -1])


@pytest.mark.parametrize("dtype", [np.bool, np.uint8, np.int32, np.uint32])
def test_integers_are_added_as_int64(put, dtype):
    largest = True if dtype is np.bool else np.iinfo(dtype).max
    x = np.full(300, largest, dtype)
    assert_same(warpkit.sum(put(x)), np.array(300 * int(largest)))
    assert_same(warpkit.cumsum(put(x), 0), np.arange(1, 301) * int(largest))


@pytest.mark.parametrize("dim", [None, 0, 1, -1, (0, 1), (2, 1), (0, 1, 2)])
@pytest.mark.parametrize("keepdim", [False, True])
def test_sum_and_logsumexp_along_dimensions(put, rng, dim, keepdim):
    x = with_ties(rng, (3, 5, 4))
    assert_same(warpkit.sum(put(x), dim, keepdim), np.asarray(x.sum(dim, keepdims=keepdim)))
    assert_close(warpkit.logsumexp(put(x), dim, keepdim), np.log(np.exp(x.astype(float)).sum(dim, keepdims=keepdim)))


@pytest.mark.parametrize("dim", [None, 0, 1, -1])
@pytest.mark.parametrize("keepdim", [False, True])
def test_argmax(put, rng, dim, keepdim):
    x = with_ties(rng, (3, 5, 4))
    assert_same(warpkit.argmax(put(x), dim, keepdim), np.asarray(x.argmax(dim, keepdims=keepdim)))


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_cumsum_along_each_dimension(put, rng, dim):
    x = with_ties(rng, (3, 5, 4))
    assert_same(warpkit.cumsum(put(x), dim), x.cumsum(dim))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize("wider", [None, np.float32])
@pytest.mark.parametrize("dim", [0, -1])
def test_softmax(rng, dtype, wider, dim):
    x = rng.standard_normal((3, 20)).astype(dtype)
    exact = np.exp(x.astype(float))
    exact /= exact.sum(dim, keepdims=True)
    assert_close(warpkit.softmax(ApiArray.of(x), dim, wider), exact, wider or x.dtype)
    assert_close(warpkit.log_softmax(ApiArray.of(x), dim, wider), np.log(exact), wider or x.dtype)


def test_empty_dimensions(put):
    x = np.zeros((2, 0), np.float32)
    assert_same(warpkit.sum(put(x), 1), np.zeros(2, np.float32))
    assert_same(warpkit.logsumexp(put(x), 1), np.full(2, -np.inf, np.float32))
    assert_same(warpkit.argmax(put(x), 0), np.zeros(0, np.int64))
    assert_same(warpkit.cumsum(put(x), 1), x)
    assert_same(warpkit.softmax(put(x), 1), x)
