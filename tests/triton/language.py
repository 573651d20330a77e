"""Holds the kernel language's matrix examples against NumPy, `check` and Triton.

language.py WAVESMITH FOLDER check TARGET
language.py WAVESMITH FOLDER rank TARGET    prints predicted times, and fails unless ours leads
"""

import itertools
import json
import subprocess
import sys
from pathlib import Path

import numpy

EXAMPLES = Path(__file__).parents[2] / "examples"
TILE = 128
STEP = 32
RANKED_SIZE = 4096

random = numpy.random.default_rng(1)


def command(name, file, grid, arguments, *options):
    words = [wavesmith, name, file, "--target", target, "--grid", grid, *options]
    return subprocess.check_output(words + [w for it in arguments for w in ("--arg", str(it))])


def report(file, grid, arguments, *options):
    return json.loads(command("analyze", file, grid, arguments, "--json", *options))["kernels"][0]


def result_of(example, grid, shape, inputs, sizes):
    """Also requires that `check` has nothing to say, and that no LDS access has a bank conflict."""
    arguments = [f"out:f32x{numpy.prod(shape)}:{folder}/result"]
    for index, array in enumerate(inputs):
        array.tofile(folder / f"{index}.in")
        arguments.append(f"in:{folder}/{index}.in")
    file, arguments = EXAMPLES / example, arguments + sizes
    assert not command("check", file, grid, arguments)
    assert report(file, grid, arguments)["profile"]["estimated_bank_conflicts"] == 0
    command("run", file, grid, arguments)
    return numpy.fromfile(folder / "result", "f4").reshape(shape)


def halves(*shape):
    return random.standard_normal(shape).astype("f2")


def tiles(size, tile):
    return -(-size // tile)


def check():
    for m, n, k in [(128, 128, 64), (1, 1, 8), (131, 257, 104)]:
        a, b = halves(m, k), halves(n, k)
        grid = f"{8 * lanes * tiles(n, TILE)},{tiles(m, TILE)}"
        product = result_of("gemm.s", grid, (m, n), [a, b], [m, n, k])
        numpy.testing.assert_allclose(product, a.astype("f8") @ b.astype("f8").T, atol=1e-4)
    for length in [1, 64, 139] if target in ["gfx90a", "gfx942"] else []:
        q, k, v = inputs = [halves(length, 64) for _ in range(3)]
        out = result_of("attention.s", str(256 * tiles(length, 64)), q.shape, inputs, [length])
        weights = numpy.exp(q.astype("f8") @ k.astype("f8").T / 8)
        # The kernel rounds its weights to f16.
        numpy.testing.assert_allclose(out, weights / weights.sum(1, keepdims=True) @ v, atol=2e-3)


def rank():
    import triton
    import triton.language as tl
    from triton.backends.compiler import GPUTarget

    @triton.jit
    def product(c, a, b, m, n, k, TILE: tl.constexpr, STEP: tl.constexpr):
        rows = tl.program_id(1) * TILE + tl.arange(0, TILE)[:, None]
        columns = tl.program_id(0) * TILE + tl.arange(0, TILE)[None, :]
        terms = tl.arange(0, STEP)
        # As in Triton's tutorial: rows wrap, and only the last terms are masked.
        left = a + rows % m * k + terms[None, :]
        right = b + columns % n * k + terms[:, None]
        sums = tl.zeros((TILE, TILE), tl.float32)
        for first in range(0, k, STEP):
            x = tl.load(left + first, terms[None, :] < k - first, 0.0)
            y = tl.load(right + first, terms[:, None] < k - first, 0.0)
            sums = tl.dot(x, y, sums)
        tl.store(c + rows * n + columns, sums, (rows < m) & (columns < n))

    def predicted(name, file, items, more_arguments, *options):
        count, groups = RANKED_SIZE**2, RANKED_SIZE // TILE
        arguments = [f"out:{kind}x{count}" for kind in ["f32", "f16", "f16"]]
        arguments += [RANKED_SIZE] * 3 + more_arguments
        kernel = report(
            file, f"{groups * items},{groups}", arguments, "--group", str(items), *options
        )
        time, registers = kernel["timing"]["nanoseconds"] / 1000, kernel["vgprs"]
        print(f"{target} {name}: {time:.0f} us, {registers} registers", flush=True)
        return time, registers

    ours, theirs = predicted("gemm.s", EXAMPLES / "gemm.s", 8 * lanes, []), []
    types = ["*fp32", "*fp16", "*fp16", "i32", "i32", "i32", "constexpr", "constexpr"]
    signature = dict(zip(product.arg_names, types, strict=True))
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(6)}
    source = triton.compiler.ASTSource(product, signature, {"TILE": TILE, "STEP": STEP}, aligned)
    for waves, stages, size in itertools.product([4, 8], [1, 2, 3], [16, 32][: lanes // 32]):
        options = {"num_warps": waves, "num_stages": stages, "matrix_instr_nonkdim": size}
        kernel = triton.compile(source, GPUTarget("hip", target, lanes), options)
        (file := folder / "product.hsaco").write_bytes(kernel.asm["hsaco"])
        lds = ["--dynamic-lds", str(kernel.metadata.shared)]
        # Triton adds a pointer to scratch space, which this kernel does not use.
        theirs.append(predicted(options, file, waves * lanes, ["null"], *lds))
    assert ours[0] <= min(theirs)[0] and ours[1] <= min(theirs)[1]


if __name__ == "__main__":
    wavesmith, folder, job, target = sys.argv[1], Path(sys.argv[2]), sys.argv[3], sys.argv[4]
    lanes = 64 if target.startswith("gfx9") else 32
    {"check": check, "rank": rank}[job]()
