"""What DLPack leaves to each array library: its current stream, and how to make a result."""

import functools
import importlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

from warpkit import _native

# A card's number, or None for host memory.
Device = int | None

_DLPACK_CPU, _DLPACK_CUDA, _DLPACK_CUDA_MANAGED = 1, 2, 13

# Set while PyTorch traces an operator, when only the results' shapes and types count.
is_tracing = ContextVar("is_tracing", default=False)

_queues: dict[tuple[int, int | None], _native.Queue] = {}


def _queue(device: Device, stream: int | None = None, owner: object = None) -> _native.Queue:
    """The queue of a stream, which `owner` keeps alive. Without one, it is that of warpkit's own stream."""
    if device is None and not _native.is_simulated():
        raise ValueError("the arrays must be on a CUDA device, not on the CPU, unless use_simulator() has been called")
    key = (device or 0, stream)
    return _queues.get(key) or _queues.setdefault(key, _native.Queue(*key, owner))


class Library(ABC):
    """One library of arrays."""

    # A tensor of PyTorch can mean more than its DLPack tensor says, and gets checks of its own.
    is_torch = False

    @abstractmethod
    def device(self, array: Any) -> Device:
        """Where the array is."""

    @abstractmethod
    def queue(self, device: Device) -> _native.Queue:
        """Where work goes just now."""

    def queue_for(self, array: Any) -> _native.Queue:
        """Where work on this array goes just now."""
        return self.queue(self.device(array))

    @abstractmethod
    def empty(self, like: Any, shape: Sequence[int], dtype: str) -> Any:
        """Memory for a result, on the device of `like`."""

    def finish(self, like: Any, result: Any) -> Any:
        """Turns what `empty` gave, once it is filled, into an array of this library."""
        return result


class Torch(Library):
    is_torch = True

    def __init__(self) -> None:
        self.torch = importlib.import_module("torch")

    def device(self, array: Any) -> Device:
        if array.is_cuda:
            return array.get_device()
        if array.is_cpu:
            return None
        raise ValueError(f"the arrays must be on a CUDA device, not on {array.device}")

    def queue(self, device: Device) -> _native.Queue:
        if device is None:
            return _queue(None)
        # This is how Triton and Inductor ask: `torch.cuda.current_stream` builds an object for each answer. PyTorch
        # never destroys its streams, so they need no owner.
        return _queue(device, self.torch._C._cuda_getCurrentRawStream(device))

    def queue_for(self, array: Any) -> _native.Queue:
        # The usual case, in a single frame.
        if array.is_cuda:
            device = array.get_device()
            if queue := _queues.get((device, self.torch._C._cuda_getCurrentRawStream(device))):
                return queue
        return super().queue_for(array)

    def empty(self, like: Any, shape: Sequence[int], dtype: str) -> Any:
        return like.new_empty(shape, dtype=getattr(self.torch, dtype))


def check_no_gradient(name: str, tensor: Any) -> None:
    import torch

    if tensor.requires_grad and torch.is_grad_enabled():
        raise ValueError(f"{name} requires a gradient, but warpkit has no backward pass: detach it, or use no_grad()")


class CuPy(Library):
    def __init__(self) -> None:
        self.cupy = importlib.import_module("cupy")

    def device(self, array: Any) -> Device:
        return array.device.id

    def queue(self, device: Device) -> _native.Queue:
        stream = self.cupy.cuda.get_current_stream(device)
        return _queue(device, stream.ptr, stream)

    def empty(self, like: Any, shape: Sequence[int], dtype: str) -> Any:
        with like.device:
            return self.cupy.empty(shape, dtype)


class ArrayApi(Library):
    """Any library of the array API standard, such as JAX or NumPy. It has no current stream, and may be immutable."""

    def device(self, array: Any) -> Device:
        try:
            kind, number = array.__dlpack_device__()
        except (AttributeError, BufferError, RuntimeError, TypeError) as error:
            raise TypeError(f"the arrays cannot be shared through DLPack: {error}") from error
        if kind == _DLPACK_CPU:
            return None
        if kind in (_DLPACK_CUDA, _DLPACK_CUDA_MANAGED):
            return number
        raise ValueError(f"the arrays must be on a CUDA device, not on a device of DLPack's type {int(kind)}")

    def queue(self, device: Device) -> _native.Queue:
        return _queue(device)

    def empty(self, like: Any, shape: Sequence[int], dtype: str) -> Any:
        device = self.device(like)
        if device is None:
            return importlib.import_module("numpy").empty(shape, dtype)
        return _native.DeviceArray(_queue(device), shape, dtype)

    def finish(self, like: Any, result: Any) -> Any:
        return like.__array_namespace__().from_dlpack(result)


_libraries: dict[str, Library] = {}


@functools.cache
def library_of(kind: type) -> Library | None:
    """The library whose arrays have this class. It imports only a library that is in use already."""
    packages = [base.__module__.partition(".")[0] for base in kind.__mro__]
    if not hasattr(kind, "__dlpack__"):
        return None
    if "torch" in packages:
        return _libraries.setdefault("torch", Torch())
    if "cupy" in packages:
        return _libraries.setdefault("cupy", CuPy())
    if hasattr(kind, "__array_namespace__"):
        # The last base is `object`. The one before it is the same for an array's subclasses.
        return _libraries.setdefault(packages[-2], ArrayApi())
    return None
