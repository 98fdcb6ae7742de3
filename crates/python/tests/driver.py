"""The CUDA driver, or the simulator in its place, as another library would call it."""

import contextlib
import ctypes
import functools
from ctypes import byref, c_size_t, c_uint64, c_void_p

import numpy as np

from warpkit import _native


@functools.cache
def _library():
    library = ctypes.CDLL("libcuda.so" if _native.is_simulated() else "libcuda.so.1")
    context = c_void_p()
    assert library.cuInit(0) == 0
    assert library.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
    return library, context


def call(name, *arguments):
    library, context = _library()
    assert library.cuCtxSetCurrent(context) == 0
    status = getattr(library, name)(*arguments)
    assert status == 0, f"{name} gave {status}"


def _make(name, *arguments):
    handle = c_uint64()
    call(name, byref(handle), *arguments)
    return handle.value


def allocate(size):
    return _make("cuMemAlloc_v2", c_size_t(max(size, 1)))


def write(address, data: bytes):
    call("cuCtxSynchronize")
    call("cuMemcpyHtoD_v2", c_uint64(address), data, c_size_t(len(data)))
    call("cuCtxSynchronize")


def read(address, size):
    data = np.empty(size, np.uint8)
    call("cuCtxSynchronize")
    call("cuMemcpyDtoH_v2", c_void_p(data.ctypes.data), c_uint64(address), c_size_t(size))
    return data


def new_stream():
    non_blocking = 1
    return _make("cuStreamCreate", non_blocking)


@contextlib.contextmanager
def capture(stream):
    """Records the stream in the strictest mode, as PyTorch does. Gives a function that launches the graph afterwards."""
    graph, global_mode = c_void_p(), 0
    call("cuStreamBeginCapture_v2", c_void_p(stream), global_mode)
    try:
        yield lambda: call("cuGraphLaunch", executable, c_void_p(stream))
    finally:
        call("cuStreamEndCapture", c_void_p(stream), byref(graph))
    executable = c_void_p(_make("cuGraphInstantiateWithFlags", graph, c_uint64(0)))
