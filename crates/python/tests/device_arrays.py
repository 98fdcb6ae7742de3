"""Arrays in device memory that speak DLPack as kDLCUDA, so that the simulator runs the code that a card would.

NumPy makes each capsule from a twin on the host, and the pointer, the device and the type are then changed in it.
"""

import ctypes
import types

import numpy as np

import driver

CUDA = 2
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat"}


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _tensor_in(capsule, is_versioned):
    if is_versioned:
        # The version, the context, the deleter and the flags come first.
        return _Tensor.from_address(_get_pointer(capsule, b"dltensor_versioned") + 32)
    return _Tensor.from_address(_get_pointer(capsule, b"dltensor"))


class DeviceArray:
    """`twin` is a view of the host array `whole`, and this is the same view of the memory at `address`."""

    is_versioned = True

    def __init__(self, address, whole, twin=None, owner=None):
        self.address, self.whole, self.owner = address, whole, owner
        self.twin = whole if twin is None else twin
        self.shape, self.dtype = self.twin.shape, self.twin.dtype
        self.dlpack_device = (CUDA, 0)
        self.streams_given = []

    @classmethod
    def empty(cls, shape, dtype):
        whole = np.empty(shape, dtype)
        return cls(driver.allocate(whole.nbytes), whole)

    @classmethod
    def of(cls, array):
        result = cls.empty(np.shape(array), np.asarray(array).dtype)
        result.assign(array)
        return result

    def assign(self, array):
        if self.whole.size:
            driver.write(self.address, np.asarray(array, self.dtype).tobytes())

    def __getitem__(self, index):
        return type(self)(self.address, self.whole, self.twin[index], self)

    def __array__(self, dtype=None, copy=None):
        if self.whole.size:
            self.whole.reshape(-1).view(np.uint8)[:] = driver.read(self.address, self.whole.nbytes)
        return self.twin.copy()

    def __dlpack_device__(self):
        return self.dlpack_device

    def __dlpack__(self, *, stream=None, max_version=None):
        self.streams_given.append(stream)
        is_bfloat = self.dtype.name == "bfloat16"
        twin = self.twin.view(np.uint16) if is_bfloat else self.twin
        capsule = twin.__dlpack__(max_version=max_version if self.is_versioned else None)
        tensor = _tensor_in(capsule, self.is_versioned)
        tensor.data, tensor.byte_offset = self.address, self.twin.ctypes.data - self.whole.ctypes.data
        tensor.device[:] = self.dlpack_device
        if is_bfloat:
            tensor.code = 4
        return capsule


class ApiArray(DeviceArray):
    """Of a library of the array API standard."""

    def __array_namespace__(self):
        return type(self)

    @classmethod
    def from_dlpack(cls, array):
        # This is how JAX asks: with a stream, and no version.
        assert array.__dlpack_device__() == (CUDA, 0)
        capsule = array.__dlpack__(stream=1)
        tensor = _tensor_in(capsule, is_versioned=False)
        whole = np.empty(tensor.shape[: tensor.ndim], f"{_KINDS[tensor.code]}{tensor.bits}")
        return cls(tensor.data + tensor.byte_offset, whole, owner=capsule)


class ImmutableArray(ApiArray):
    """Exports DLPack as it was before 1.0, as JAX does."""

    is_versioned = False


class _CuPyDevice:
    id = 0

    def __enter__(self):
        return self

    def __exit__(self, *error):
        return None


class CuPyArray(DeviceArray):
    """With `cupy_module`, the part of CuPy that warpkit uses."""

    __module__ = "cupy"
    device = _CuPyDevice()


class CuPyStream:
    def __init__(self, ptr):
        self.ptr = ptr


cupy_module = types.SimpleNamespace(
    empty=CuPyArray.empty,
    current_stream=CuPyStream(0),
    cuda=types.SimpleNamespace(get_current_stream=lambda device_id: cupy_module.current_stream),
)
