"""Sums, argmax and the softmax family. Floats are added in an order that is the same on every run."""

from collections.abc import Sequence
from typing import Any

from warpkit import _native
from warpkit._arguments import Array, dtype_name


def sum(
    input: Array,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """The sum along `dim`, which may list neighbouring dimensions, or of all items. Integers give int64 by default."""
    return _native.sum(input, dim, bool(keepdim), _name(dtype), out)[0]


def cumsum(input: Array, dim: int, *, dtype: Any = None, out: Array | None = None) -> Array:
    """The running sums along `dim`, each with its own item. Integers give int64 by default."""
    return _native.cumsum(input, dim, _name(dtype), out)[0]


def argmax(input: Array, dim: int | None = None, keepdim: bool = False, *, out: Array | None = None) -> Array:
    """The int64 index of the first greatest item or the first NaN: along `dim`, or in the flattened array."""
    return _native.argmax(input, dim, bool(keepdim), out)[0]


def softmax(input: Array, dim: int, dtype: Any = None, *, out: Array | None = None) -> Array:
    """Probabilities along `dim`, from float16, bfloat16 or float32. `dtype` is the input's or float32."""
    return _native.softmax(input, dim, False, _name(dtype), out)[0]


def log_softmax(input: Array, dim: int, dtype: Any = None, *, out: Array | None = None) -> Array:
    """The logarithm of `softmax`, which stays accurate where that underflows."""
    return _native.softmax(input, dim, True, _name(dtype), out)[0]


def logsumexp(input: Array, dim: int | Sequence[int], keepdim: bool = False, *, out: Array | None = None) -> Array:
    """The logarithm of the sum of the exponentials along `dim`, from float16, bfloat16 or float32."""
    return _native.logsumexp(input, dim, bool(keepdim), out)[0]


def _name(dtype: Any) -> str | None:
    return None if dtype is None else dtype_name(dtype)
