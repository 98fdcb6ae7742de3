"""Inputs and comparisons that several test files use."""

import ml_dtypes
import numpy as np

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
INTEGERS = [np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = [np.dtype(name) for name in ("float16", "float32", "float64")]


def with_ties(rng, shape, dtype=np.float32):
    """Small whole numbers, so that many are equal and every sum is exact."""
    least = 0 if np.dtype(dtype).kind == "u" else -9
    return rng.integers(least, 10, shape).astype(dtype)


def assert_same(actual, expected):
    """The same shape, type and items."""
    np.testing.assert_array_equal(np.asarray(actual), expected, strict=True)


def assert_close(actual, expected, dtype=np.float32):
    actual = np.asarray(actual)
    assert (actual.shape, actual.dtype) == (np.shape(expected), dtype)
    tolerance = max(1e-5, 2 * float(ml_dtypes.finfo(dtype).eps))
    np.testing.assert_allclose(actual.astype(np.float64), expected, rtol=tolerance, atol=1e-6)


def int32(items):
    return np.array(items, np.int32)
