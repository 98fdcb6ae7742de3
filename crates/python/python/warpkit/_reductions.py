"""Sums, argmax and the softmax family. Floats are added in an order that is the same on every run."""

from collections.abc import Sequence
from typing import Any

from warpkit import _native
from warpkit._arguments import FLOATS, Array, Axis, dtype_name
from warpkit._call import Call


def sum(
    input: Array,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """The sum along `dim`, which may list neighbouring dimensions, or of all items. Integers give int64 by default."""
    call, axis = Call("input", input), Axis.several(input, dim)
    sums = call.output(out, axis.reduced(keepdim), _type_of_sums(input, dtype))
    return call.run(_native.sum, input, axis.sizes, sums)[0]


def cumsum(input: Array, dim: int, *, dtype: Any = None, out: Array | None = None) -> Array:
    """The running sums along `dim`, each with its own item. Integers give int64 by default."""
    call, axis = Call("input", input), Axis.one(input, dim)
    sums = call.output(out, tuple(input.shape), _type_of_sums(input, dtype))
    return call.run(_native.cumsum, input, axis.sizes, sums)[0]


def argmax(input: Array, dim: int | None = None, keepdim: bool = False, *, out: Array | None = None) -> Array:
    """The int64 index of the first greatest item or the first NaN: along `dim`, or in the flattened array."""
    call = Call("input", input)
    axis = Axis.several(input, None) if dim is None else Axis.one(input, dim)
    if axis.length == 0:
        raise ValueError("argmax needs at least one item to choose from")
    return call.run(_native.argmax, input, axis.sizes, call.output(out, axis.reduced(keepdim), "int64"))[0]


def softmax(input: Array, dim: int, dtype: Any = None, *, out: Array | None = None) -> Array:
    """Probabilities along `dim`, from float16, bfloat16 or float32. `dtype` is the input's or float32."""
    return _softmax(input, dim, dtype, out, log=False)


def log_softmax(input: Array, dim: int, dtype: Any = None, *, out: Array | None = None) -> Array:
    """The logarithm of `softmax`, which stays accurate where that underflows."""
    return _softmax(input, dim, dtype, out, log=True)


def logsumexp(input: Array, dim: int | Sequence[int], keepdim: bool = False, *, out: Array | None = None) -> Array:
    """The logarithm of the sum of the exponentials along `dim`, from float16, bfloat16 or float32."""
    call, axis = Call("input", input), Axis.several(input, dim)
    results = call.output(out, axis.reduced(keepdim), dtype_name(input.dtype))
    return call.run(_native.logsumexp, input, axis.sizes, results)[0]


def _softmax(input: Array, dim: int, dtype: Any, out: Array | None, *, log: bool) -> Array:
    call, axis = Call("input", input), Axis.one(input, dim)
    results = call.output(out, tuple(input.shape), dtype_name(input.dtype if dtype is None else dtype))
    return call.run(_native.softmax, input, axis.sizes, log, results)[0]


def _type_of_sums(input: Any, dtype: Any) -> str:
    if dtype is not None:
        return dtype_name(dtype)
    name = dtype_name(input.dtype)
    return name if name in FLOATS else "int64"
