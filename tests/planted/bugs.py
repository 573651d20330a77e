"""Mistakes that people make in Triton, with their correct twins; bugs.hip explains the comments.

bugs.py BUG    launches each kernel through Triton's JIT and HIP, as 4 programs

`out` is new and `x` holds 0, 1, 2 and so on. Both have `n` elements, which is 1,000.
"""

import os
import sys
from pathlib import Path

import numpy
import triton
import triton.language as tl

sys.path.insert(0, str(Path(__file__).parent.parent / "triton"))
from hip_driver import Driver, Tensor, hip

N = 1000


@triton.jit
def block():
    return tl.program_id(0) * 256 + tl.arange(0, 256)


@triton.jit
def unmasked_store(out, x, n, BUG: tl.constexpr):
    i = block()
    tl.store(out + i, 1.0, None if BUG else i < n)  # finds unmasked_store: out of range


@triton.jit
def unmasked_load(out, x, n, BUG: tl.constexpr):
    i = block()
    values = tl.load(x + i, None if BUG else i < n)  # finds unmasked_load: out of range
    tl.store(out + tl.program_id(0), tl.max(values))


@triton.jit
def local_mask(out, x, n, BUG: tl.constexpr):
    i = block()
    tl.store(out + i, 2.0, (i % 256 if BUG else i) < n)  # finds local_mask: out of range


@triton.jit
def swapped_strides(out, x, n, BUG: tl.constexpr):
    rows, columns = tl.arange(0, 2)[:, None] + 2 * tl.program_id(0), tl.arange(0, 64)[None, :]
    i = columns * 64 + rows if BUG else rows * 64 + columns
    tl.store(out + i, 3.0)  # finds swapped_strides: out of range


@triton.jit
def empty_sum(out, x, n, BUG: tl.constexpr):
    i = block()
    before = tl.load((out if BUG else x) + i, i < n)
    tl.store(out + i, before + 1, i < n)  # finds empty_sum: unwritten memory


@triton.jit
def no_program_id(out, x, n, BUG: tl.constexpr):
    i = block()
    tl.store(out + (i % 256 if BUG else i), i, i < n)  # finds no_program_id: global race


@triton.jit
def split_sum(out, x, n, BUG: tl.constexpr):
    i, part = tl.arange(0, 256), tl.program_id(0) + 1.0
    if BUG:
        tl.store(x + i, tl.load(x + i) + part)  # finds split_sum: global race
    else:
        tl.atomic_add(x + i, part)


@triton.jit
def no_debug_barrier(out, x, n, BUG: tl.constexpr):
    i = block()
    tl.store(x + i, -i, i < 768)
    if not BUG:
        tl.debug_barrier()
    other = tl.load(x + (i ^ 128), i < 768)  # finds no_debug_barrier: global race
    tl.store(out + i, other, i < 768)


@triton.jit
def colliding_scatter(out, x, n, BUG: tl.constexpr):
    i = block()
    keys = tl.load(x + i, i < n).to(tl.int32)
    tl.store(out + (keys // 8 if BUG else keys), i, i < n)  # finds colliding_scatter: lane race


@triton.jit
def stale_pointer(out, x, n, BUG: tl.constexpr):
    i = block()
    row = tl.load(x.to(tl.pointer_type(tl.int64))).to(tl.pointer_type(tl.float32))
    values = tl.load(row + i, i < n)  # finds stale_pointer: use after free
    tl.store(out + i, values, i < n)


triton.runtime.driver.set_active(Driver())
bug = sys.argv[1] == "1"
for name, kernel in list(globals().items()):
    if isinstance(kernel, triton.JITFunction) and "BUG" in kernel.arg_names:
        os.environ["WAVESMITH_TEST"] = name
        numbers = numpy.arange(N, dtype="f4")
        out, x = Tensor(numbers, is_copied=False), Tensor(numbers)
        if kernel is stale_pointer:
            row, x = x, Tensor(numpy.array([x.data_ptr()]).view("f4"))
            assert not bug or hip.hipFree(row.pointer) == 0
        kernel[(4,)](out, x, N, bug)
        assert hip.hipDeviceSynchronize() == 0
