"""Top-k, sorts and search. In their order, -0.0 equals +0.0, and NaN is greater than any number."""

from typing import Generic, Literal, NamedTuple

from warpkit import _native
from warpkit._arguments import Array, Axis, dtype_name, integer
from warpkit._call import Call


class Selection(NamedTuple, Generic[Array]):
    """Items, and their int64 positions along the dimension that they came from."""

    values: Array
    indices: Array


def topk(
    input: Array,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    out: tuple[Array, Array] | None = None,
) -> Selection[Array]:
    """The `k` largest or smallest items along `dim`, best first if `sorted`. The smaller index wins a tie."""
    call, axis = Call("input", input), Axis.one(input, dim)
    k = integer("k", k, 0 if axis.along else 1, axis.length)
    shape = axis.resized(k)
    results = call.outputs(out, (shape, dtype_name(input.dtype)), (shape, "int64"))
    return Selection(*call.run(_native.topk, input, axis.sizes, (k, largest, sorted), *results))


def kthvalue(
    input: Array, k: int, dim: int = -1, keepdim: bool = False, *, out: tuple[Array, Array] | None = None
) -> Selection[Array]:
    """The `k`-th smallest item along `dim`, counted from 1: what a stable sort has at that place."""
    call, axis = Call("input", input), Axis.one(input, dim)
    k = integer("k", k, 1, axis.length)
    shape = axis.reduced(keepdim)
    results = call.outputs(out, (shape, dtype_name(input.dtype)), (shape, "int64"))
    return Selection(*call.run(_native.kthvalue, input, axis.sizes, k - 1, *results))


def sort(
    input: Array,
    dim: int = -1,
    descending: bool = False,
    *,
    stable: bool = False,
    out: tuple[Array, Array] | None = None,
) -> Selection[Array]:
    """The items in order along `dim`, and where each came from. The sort is stable whatever `stable` says."""
    call, axis = Call("input", input), Axis.one(input, dim)
    shape = tuple(input.shape)
    results = call.outputs(out, (shape, dtype_name(input.dtype)), (shape, "int64"))
    return Selection(*call.run(_native.sort, input, axis.sizes, descending, *results))


def argsort(
    input: Array, dim: int = -1, descending: bool = False, *, stable: bool = False, out: Array | None = None
) -> Array:
    """The int64 indices that sort the items along `dim`. The sort is stable whatever `stable` says."""
    call, axis = Call("input", input), Axis.one(input, dim)
    indices = call.output(out, tuple(input.shape), "int64")
    return call.run(_native.sort, input, axis.sizes, descending, None, indices)[0]


def searchsorted(
    sorted_sequence: Array,
    input: Array,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: Literal["left", "right"] | None = None,
    out: Array | None = None,
) -> Array:
    """For each item of `input`, how many items of `sorted_sequence` are less, or with `right` no greater.

    The sequence has one dimension, and the type of `input`. `side="right"` is another way to say `right=True`.
    """
    call = Call("sorted_sequence", sorted_sequence)
    call.check("input", input)
    if len(sorted_sequence.shape) != 1:
        raise ValueError(f"sorted_sequence must have one dimension, but has the shape {tuple(sorted_sequence.shape)}")
    if side not in (None, "left", "right") or (side == "left" and right):
        raise ValueError(f'side must be "right", or "left" without right=True, not {side!r}')
    bounds = call.output(out, tuple(input.shape), "int32" if out_int32 else "int64")
    return call.run(_native.searchsorted, sorted_sequence, input, right or side == "right", bounds)[0]
