"""Checks and conversions of arguments: types, numbers, shapes and dimensions."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, Protocol, TypeVar

Shape = tuple[int, ...]


class _Array(Protocol):
    @property
    def shape(self) -> Any: ...

    @property
    def dtype(self) -> Any: ...


Array = TypeVar("Array", bound=_Array)

FLOATS = ("float16", "bfloat16", "float32", "float64")
_DTYPES = {"bool", *FLOATS, *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))}


@functools.cache
def dtype_name(dtype: Any) -> str:
    """Such as "float32", for that type of any library."""
    name = (dtype.__name__ if isinstance(dtype, type) else str(dtype)).rpartition(".")[2]
    if name not in _DTYPES:
        raise TypeError(f"warpkit has no kernels for the type {dtype}")
    return name


def integer(name: str, value: Any, least: int, most: int = 2**63 - 1) -> int:
    """`value`, if it is an integer from `least` to `most`."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}") from None
    if not least <= number <= most:
        raise ValueError(f"{name} must be from {least} to {most}, not {number}")
    return number


def check_shape(name: str, array: Any, shape: Shape) -> None:
    """Refuses an array of another shape. An optional one may be None."""
    if array is not None and tuple(array.shape) != shape:
        raise ValueError(f"{name} must have the shape {shape}, not {tuple(array.shape)}")


def as_rows(name: str, array: Any) -> tuple[Shape, int]:
    """The dimensions before the last, and the last, which may not be empty."""
    shape = tuple(array.shape)
    if not shape or shape[-1] == 0:
        raise ValueError(f"{name} must have a last dimension of at least one item, but has the shape {shape}")
    return shape[:-1], shape[-1]


def as_matrix(name: str, array: Any) -> tuple[int, int]:
    """The two dimensions."""
    if len(array.shape) != 2:
        raise ValueError(f"{name} must have two dimensions, but has the shape {tuple(array.shape)}")
    return array.shape[0], array.shape[1]


class Axis:
    """An array as `[outer][length][inner]`, where `length` is one dimension or several neighbours."""

    __slots__ = ("after", "along", "before", "length", "sizes")

    def __init__(self, shape: Shape, first: int, last: int) -> None:
        self.before, self.along, self.after = shape[:first], shape[first : last + 1], shape[last + 1 :]
        self.length = math.prod(self.along)
        self.sizes = (math.prod(self.before), self.length, math.prod(self.after))

    @classmethod
    def one(cls, array: Any, dim: int) -> "Axis":
        shape = tuple(array.shape)
        dim = _dimension(shape, dim)
        return cls(shape, dim, dim)

    @classmethod
    def several(cls, array: Any, dim: int | Sequence[int] | None) -> "Axis":
        """As in PyTorch, no dimensions at all stand for every one."""
        shape = tuple(array.shape)
        listed = [] if dim is None else dim if isinstance(dim, Sequence) else [dim]
        dims = sorted(_dimension(shape, each) for each in listed)
        if not dims:
            return cls(shape, 0, len(shape))
        if dims != list(range(dims[0], dims[0] + len(dims))):
            raise ValueError(f"dim must name neighbouring dimensions, each once, not {dim}")
        return cls(shape, dims[0], dims[-1])

    def resized(self, length: int) -> Shape:
        return self.before + (length,) * len(self.along) + self.after

    def reduced(self, keepdim: bool) -> Shape:
        return self.resized(1) if keepdim else self.before + self.after


def _dimension(shape: Shape, dim: int) -> int:
    # As in PyTorch, a scalar counts as having one dimension.
    rank = len(shape) or 1
    return integer("dim", dim, -rank, rank - 1) % rank
