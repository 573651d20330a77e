"""Lets Triton launch through HIP, without PyTorch."""

import ctypes
import os

import triton.language as tl
from triton.backends.amd.driver import HIPDriver, HIPLauncher, HIPUtils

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

    def __init__(self, array, is_copied=True):
        self.dtype = {2: tl.float16, 4: tl.float32}[array.itemsize]
        self.pointer, size = ctypes.c_void_p(), ctypes.c_size_t(array.nbytes)
        assert hip.hipMalloc(ctypes.byref(self.pointer), size) == 0
        if is_copied:
            assert hip.hipMemcpyHtoD(self.pointer, ctypes.c_void_p(array.ctypes.data), size) == 0

    def data_ptr(self):
        return self.pointer.value
