"""These need only NumPy. test_torch.py has the tests of PyTorch's tensors."""

import os
import subprocess
import sys

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import wavesmith
import wavesmith.triton


class Tensor(np.ndarray):
    """As much of PyTorch's as Triton's compiler uses."""

    def data_ptr(self):
        return self.ctypes.data


def tensor(values, dtype="f4"):
    return np.array(values, dtype).view(Tensor)


@triton.jit
def scale(out, x, factor, count, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, i < count) * factor, i < count)


@pytest.mark.parametrize(("target", "lanes"), [("gfx942", 64), ("gfx1100", 32)])
def test_one_kernel_is_compiled_for_each_target(target, lanes):
    x, out = tensor(range(1000)), tensor([0] * 1000)
    with wavesmith.using(target):
        compiled = scale[(4,)](out, x, 0.5, 1000, 256)
    assert np.array_equal(out, x / 2)
    assert wavesmith.load(compiled.asm["hsaco"]).target == target
    assert compiled.metadata.warp_size == lanes


def test_an_empty_grid_runs_nothing():
    out = tensor([7])
    scale[(0,)](out, out, 0.5, 1000, 256)
    assert out[0] == 7


def test_a_fault_names_the_line_of_python():
    with pytest.raises(wavesmith.Fault, match="past the end") as raised:
        scale[(4,)](tensor([0] * 1000), tensor([0] * 512), 0.5, 1000, 256)
    [instruction] = raised.value.finding.instructions
    assert instruction.file.endswith("test_triton.py")
    assert instruction.line == scale.fn.__code__.co_firstlineno + 3


@triton.jit
def add_all(out, nothing, flag, pair, wide, half: tl.float16, brain: tl.bfloat16):
    total = flag + pair[0] + tl.load(pair[1]) + (wide >> 36) + half.to(tl.float32) + brain
    tl.store(out, total)


def test_each_kind_of_argument():
    out = tensor([0])
    add_all[(1,)](out, None, True, (-2, tensor([4])), 1 << 40, 32, 64.0)
    assert out[0] == 1 - 2 + 4 + 16 + 32 + 64


@triton.jit
def copy_corner(to, source):
    to.store([0, 0], source.load([0, 16]))


def test_tensor_descriptors():
    source, to = tensor(np.arange(16 * 32).reshape(16, 32)), tensor(np.zeros((16, 16)))
    described = [TensorDescriptor(it, it.shape, [it.shape[1], 1], [16, 16]) for it in (to, source)]
    copy_corner[(1,)](*described)
    assert np.array_equal(to, source[:, 16:])


@triton.jit
def follow(table):
    tl.store(tl.load(table).to(tl.pointer_type(tl.float32)), 7.0)


def test_a_table_of_pointers_needs_sharing():
    far = tensor([0])
    table = tensor([far.data_ptr()], "i8")
    with pytest.raises(wavesmith.Fault):
        follow[(1,)](table)
    with wavesmith.triton.sharing(far):
        follow[(1,)](table)
    assert far[0] == 7


@triton.jit(debug=True)
def insist(x):
    tl.device_assert(tl.load(x) > 0, "not positive")


def test_a_failed_assertion_is_a_fault():
    insist[(1,)](tensor([1]))
    with pytest.raises(wavesmith.Fault, match="device_assert"):
        insist[(1,)](tensor([0]))


@triton.autotune([triton.Config({"STEP": step}) for step in (1, 256)], key=[])
@triton.jit
def increment(x, count, STEP: tl.constexpr):
    """With a step of one, a group has to wait for memory 256 times as often."""
    for first in range(0, count, STEP):
        places = x + first + tl.arange(0, STEP)
        tl.store(places, tl.load(places) + 1)


def test_autotuning_ranks_by_predicted_time_and_writes_nothing():
    x = tensor([0] * 1024)
    increment[(1,)](x, 1024)
    narrow, wide = (times[0] for times in increment.configs_timings.values())
    assert 0 < 5 * wide < narrow and increment.best_config.kwargs == {"STEP": 256}
    assert x.tolist() == [1] * 1024


def test_do_bench_gives_milliseconds():
    x = tensor([0] * 1000)
    assert 0 < triton.testing.do_bench(lambda: scale[(4,)](x, x, 0.5, 1000, 256), 1, 2) < 1e4


@pytest.mark.parametrize(
    ("variables", "expected"), [({"WAVESMITH_TARGET": "mi100"}, "gfx908"), ({}, "0 active drivers")]
)
def test_the_variable_alone_chooses_the_driver(variables, expected):
    script = "import triton; print(triton.runtime.driver.active.get_current_target())"
    ended = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | variables, capture_output=True, text=True
    )
    assert expected in ended.stdout + ended.stderr
