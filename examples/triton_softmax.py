"""A Triton kernel on PyTorch's CPU tensors: python examples/triton_softmax.py"""

import torch
import triton
import triton.language as tl

import wavesmith.triton


@triton.jit
def softmax(out, x, columns, BLOCK: tl.constexpr):
    places = tl.program_id(0) * columns + tl.arange(0, BLOCK)
    inside = tl.arange(0, BLOCK) < columns
    row = tl.load(x + places, inside, other=-float("inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(out + places, weights / tl.sum(weights), inside)


x, out = torch.randn(64, 1000), torch.empty(64, 1000)
compiled = softmax[(64,)](out, x, 1000, BLOCK=1024)
torch.testing.assert_close(out, x.softmax(1))
print(wavesmith.analyze(compiled.asm["hsaco"]))
