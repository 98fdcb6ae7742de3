"""Top-k, sorts and search. In their order, -0.0 equals +0.0, and NaN is greater than any number."""

import functools
from collections.abc import Callable
from typing import Any, Generic, Literal, NamedTuple

from warpkit import _native
from warpkit._arguments import Array


class Selection(NamedTuple, Generic[Array]):
    """Items, and their int64 positions along the dimension that they came from."""

    values: Array
    indices: Array


# `Selection._make`, without its frame of Python.
_selection: Callable[[list[Any]], Selection[Any]] = functools.partial(tuple.__new__, Selection)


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
    return _selection(_native.topk(input, k, dim, largest, sorted, out))


def kthvalue(
    input: Array, k: int, dim: int = -1, keepdim: bool = False, *, out: tuple[Array, Array] | None = None
) -> Selection[Array]:
    """The `k`-th smallest item along `dim`, counted from 1: what a stable sort has at that place."""
    return _selection(_native.kthvalue(input, k, dim, bool(keepdim), out))


def sort(
    input: Array,
    dim: int = -1,
    descending: bool = False,
    *,
    stable: bool = False,
    out: tuple[Array, Array] | None = None,
) -> Selection[Array]:
    """The items in order along `dim`, and where each came from. The sort is stable whatever `stable` says."""
    return _selection(_native.sort(input, dim, descending, True, out))


def argsort(
    input: Array, dim: int = -1, descending: bool = False, *, stable: bool = False, out: Array | None = None
) -> Array:
    """The int64 indices that sort the items along `dim`. The sort is stable whatever `stable` says."""
    return _native.sort(input, dim, descending, False, out)[0]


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
    if side not in (None, "left", "right") or (side == "left" and right):
        raise ValueError(f'side must be "right", or "left" without right=True, not {side!r}')
    dtype = "int32" if out_int32 else "int64"
    return _native.searchsorted(sorted_sequence, input, right or side == "right", dtype, out)[0]
