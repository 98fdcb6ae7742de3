"""The steps that every call takes: find the arrays' library, provide the results, and queue the work."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from warpkit._arguments import Shape, check_shape, dtype_name
from warpkit._libraries import library_of

# Set while PyTorch traces an operator. Its tensors then have no memory, and only the results' shapes and types count.
is_tracing = ContextVar("is_tracing", default=False)


class Call:
    """One call, on the library and the device of its first array. Optional arrays, or None, follow by name."""

    __slots__ = ("is_given_out", "is_real", "library", "like", "results")

    def __init__(self, name: str, first: Any, /, **optional: Any) -> None:
        library = library_of(first.__class__)
        if library is None:
            kind = type(first).__name__
            raise TypeError(f"{name} must be an array of PyTorch, CuPy or the array API standard, not {kind}")
        self.library, self.like, self.is_real = library, first, not is_tracing.get()
        if self.is_real:
            library.check(name, first)
        for other, array in optional.items():
            if array is not None:
                self.check(other, array)

    def outputs(self, out: Sequence[Any] | None, *wanted: tuple[Shape, str]) -> Sequence[Any]:
        """An array of each shape and type: those of `out`, or else new ones."""
        self.is_given_out = out is not None
        if out is None:
            out = [self.library.empty(self.like, shape, dtype) for shape, dtype in wanted]
        elif not isinstance(out, tuple | list) or len(out) != len(wanted):
            raise TypeError(f"out must be a tuple of {len(wanted)} arrays")
        else:
            for array, (shape, dtype) in zip(out, wanted, strict=True):
                self.check("out", array)
                check_shape("out", array, shape)
                if dtype_name(array.dtype) != dtype:
                    raise TypeError(f"out must be {dtype}, not {dtype_name(array.dtype)}")
        self.results = out
        return out

    def output(self, out: Any, shape: Shape, dtype: str) -> Any:
        """`outputs` for a call with one result."""
        return self.outputs(None if out is None else (out,), (shape, dtype))[0]

    def run(self, native: Callable[..., None], *arguments: Any) -> Sequence[Any]:
        """Calls `native` with the current queue, and returns the outputs as the caller's kind of array."""
        if self.is_real:
            native(self.library.queue(self.library.device(self.like)), *arguments)
        if self.is_given_out:
            return self.results
        return [self.library.finish(self.like, result) for result in self.results]

    def check(self, name: str, array: Any) -> None:
        """Refuses anything but another array of the call's library."""
        if library_of(array.__class__) is not self.library:
            raise TypeError(f"{name} must be of the same library as the other arrays, not {type(array).__name__}")
        if self.is_real:
            self.library.check(name, array)
