import pytest
import torch
import triton
import triton.language as tl
from kernels import VECTOR_ADD, run_example

import wavesmith
import wavesmith.triton

add = wavesmith.load(VECTOR_ADD, target="gfx942")["vector_add"]


def test_tensors_pass_through_dlpack():
    a, b, out = torch.rand(10, 100), torch.rand(1001)[1:], torch.zeros(1000)
    add(out, a, b, 1000, grid=1000)
    assert torch.equal(out, a.flatten() + b)
    with pytest.raises(TypeError, match=r"f32.* bf16"):
        add(out, a.bfloat16(), b, 1000, grid=1000)
    with pytest.raises(ValueError, match="not C-contiguous"):
        add(out, a.T, b, 1000, grid=1000)
    with pytest.raises(wavesmith.Fault, match="past the end"):
        add(out, a[:5], b, 1000, grid=1000)
    add(torch.zeros(0), a, b, 0, grid=1)


@triton.jit
def gather(out, x, stride, COUNT: tl.constexpr):
    i = tl.arange(0, COUNT)
    tl.store(out + i, tl.load(x + i * stride))


def test_a_triton_kernel_may_use_a_views_whole_storage_and_no_more():
    device = triton.runtime.driver.active.get_active_torch_device()
    x, out = torch.rand(16, 4, device=device), torch.zeros(16, device=device)
    gather[(1,)](out, x[0, 1], 4, 16)
    assert torch.equal(out, x[:, 1])
    with pytest.raises(wavesmith.Fault, match="past the end"):
        gather[(1,)](out, x[:, 1], 5, 16)


def test_a_reinterpreted_tensor():
    x, out = torch.full((16,), -1, dtype=torch.int8), torch.zeros(16, dtype=torch.int32)
    gather[(1,)](out, triton.reinterpret(x, tl.uint8), 1, 16)
    assert out.tolist() == [255] * 16


def test_the_example():
    assert "softmax" in run_example("triton_softmax.py")


@triton.jit
def count(total):
    tl.atomic_add(total, 1.0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_an_atomic_on_half_of_the_last_dword(dtype):
    total = torch.zeros(1, dtype=dtype)
    count[(5,)](total)
    assert total.item() == 5
