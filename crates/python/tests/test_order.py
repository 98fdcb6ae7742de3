"""Top-k, sorts and search against NumPy."""

import numpy as np
import pytest

import warpkit
from checks import BFLOAT16, FLOATS, INTEGERS, assert_same, with_ties
from device_arrays import ApiArray


def stable_order(x, dim=-1, descending=False):
    keys = x.astype(np.float64)
    return np.argsort(-keys if descending else keys, dim, kind="stable")


def assert_selects(result, x, indices, dim=-1):
    assert_same(result.indices, indices)
    assert_same(result.values, np.take_along_axis(x, indices, dim))


@pytest.mark.parametrize("dtype", [*INTEGERS, *FLOATS, BFLOAT16], ids=str)
def test_every_type(rng, dtype):
    x = with_ties(rng, (2, 40), dtype)
    order, array = stable_order(x), ApiArray.of(x)
    assert_selects(warpkit.topk(array, 5), x, stable_order(x, descending=True)[:, :5])
    assert_selects(warpkit.sort(array), x, order)
    assert_selects(warpkit.kthvalue(array, 7, keepdim=True), x, order[:, 6:7])
    sequence = x[0][order[0]]
    expected = np.searchsorted(sequence.astype(float), x.astype(float))
    assert_same(warpkit.searchsorted(ApiArray.of(sequence), array), expected)


@pytest.mark.parametrize("dim", [0, 1, -1])
@pytest.mark.parametrize("descending", [False, True])
def test_each_dimension_and_direction(put, rng, dim, descending):
    x = with_ties(rng, (3, 5, 4))
    order = stable_order(x, dim, descending)
    assert_selects(warpkit.topk(put(x), 2, dim, descending), x, order.take([0, 1], dim), dim)
    assert_selects(warpkit.sort(put(x), dim, descending), x, order, dim)
    assert_same(warpkit.argsort(put(x), dim, descending), order)


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_kthvalue_counts_from_one_and_drops_the_dimension(put, rng, dim):
    x = with_ties(rng, (3, 5, 4))
    values, indices = warpkit.kthvalue(put(x), 1, dim)
    assert_same(values, x.min(dim))
    assert_same(indices, x.argmin(dim))


def test_topk_of_long_rows_sorted_or_not(put, rng):
    x = rng.standard_normal((2, 20_000), np.float32)
    best = stable_order(x, descending=True)[:, :50]
    assert_selects(warpkit.topk(put(x), 50), x, best)
    assert_same(np.sort(warpkit.topk(put(x), 50, sorted=False).indices), np.sort(best))


def test_nan_is_greatest_and_zeros_are_equal(put):
    x = np.array([0.0, np.nan, -np.inf, -0.0, np.inf], np.float32)
    assert_same(warpkit.argsort(put(x)), np.array([2, 0, 3, 4, 1]))
    assert_same(warpkit.topk(put(x), 2).indices, np.array([1, 4]))


@pytest.mark.parametrize(("options", "side"), [({}, "left"), ({"right": True}, "right"), ({"side": "right"}, "right")])
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_searchsorted(put, rng, options, side, dtype):
    sequence, x = np.sort(with_ties(rng, 30)), with_ties(rng, (2, 7))
    found = warpkit.searchsorted(put(sequence), put(x), out_int32=dtype == np.int32, **options)
    assert_same(found, np.searchsorted(sequence, x, side).astype(dtype))


def test_scalars(put):
    x = np.array(3, np.float32)
    for values, indices in (warpkit.topk(put(x), 1), warpkit.sort(put(x)), warpkit.kthvalue(put(x), 1)):
        assert_same(values, x)
        assert_same(indices, np.array(0))


@pytest.mark.parametrize(("shape", "k"), [((0, 4), 2), ((3, 0), 0), ((3, 4), 0)])
def test_empty_arrays_and_results(put, shape, k):
    x = np.zeros(shape, np.float32)
    assert_selects(warpkit.topk(put(x), k), x, stable_order(x)[:, :k])
    assert_selects(warpkit.sort(put(x)), x, stable_order(x))
    assert_same(warpkit.searchsorted(put(np.zeros(0, np.float32)), put(x)), np.zeros(shape, np.int64))
