"""Launches the kernels of kernels.py as a Triton program does: through its JIT and HIP.

program.py FOLDER    saves there what NumPy says that each kernel's output should be
"""

import ctypes
import os
import sys
from pathlib import Path

import numpy
import triton
import triton.language as tl
from kernels import HEAD, TILE, attention, expected_attention, halves, product
from triton.backends.amd.driver import HIPDriver, HIPLauncher, HIPUtils

SIZE = 128
hip = ctypes.CDLL(os.environ["TRITON_LIBHIP_PATH"])


class Driver(HIPDriver):
    """Triton's own asks PyTorch for the device and the stream."""

    def __init__(self):
        self.utils, self.launcher_cls = HIPUtils(), HIPLauncher

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0


class Tensor:
    """As much of PyTorch's as Triton uses."""

    def __init__(self, array):
        self.dtype = {2: tl.float16, 4: tl.float32}[array.itemsize]
        self.pointer, size = ctypes.c_void_p(), ctypes.c_size_t(array.nbytes)
        assert hip.hipMalloc(ctypes.byref(self.pointer), size) == 0
        assert hip.hipMemcpyHtoD(self.pointer, ctypes.c_void_p(array.ctypes.data), size) == 0

    def data_ptr(self):
        return self.pointer.value


def tensors(inputs, expected, name):
    numpy.save(Path(sys.argv[1]) / name, expected)
    return map(Tensor, [*inputs, numpy.zeros(expected.shape, "f4")])


triton.runtime.driver.set_active(Driver())
a, b = halves(SIZE, SIZE), halves(SIZE, SIZE)
buffers = tensors([a, b], a.astype("f8") @ b.astype("f8"), "product")
product[SIZE // TILE, SIZE // TILE](*buffers, SIZE, SIZE, TILE, 32)

inputs = [halves(SIZE, HEAD) for _ in range(3)]
buffers = tensors(inputs, expected_attention(*inputs), "attention")
attention[(SIZE // TILE,)](*buffers, SIZE, TILE, HEAD)
assert hip.hipDeviceSynchronize() == 0
