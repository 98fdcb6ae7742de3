"""Checks and conversions of arguments: types, numbers and shapes."""

import functools
import operator
from typing import Any, Protocol, TypeVar

Shape = tuple[int, ...]


class _Array(Protocol):
    @property
    def shape(self) -> Any: ...

    @property
    def dtype(self) -> Any: ...


Array = TypeVar("Array", bound=_Array)

_FLOATS = ("float16", "bfloat16", "float32", "float64")
_DTYPES = {"bool", *_FLOATS, *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))}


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
    if array is not None and array.shape != shape:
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
