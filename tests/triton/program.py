"""Launches the kernels of kernels.py as a Triton program does: through its JIT and HIP.

program.py FOLDER    saves there what NumPy says that each kernel's output should be
"""

import sys
from pathlib import Path

import numpy
import triton
from hip_driver import Driver, Tensor, hip
from kernels import HEAD, TILE, attention, expected_attention, halves, product

SIZE = 128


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
