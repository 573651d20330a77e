"""Runs a kernel on NumPy's arrays. From the repository's root: python examples/vector_add.py"""

import numpy as np

import wavesmith

a, b, out = np.arange(1000, dtype="f4"), np.ones(1000, "f4"), np.zeros(1000, "f4")
add = wavesmith.load("examples/language/vector_add.s", target="gfx942")["vector_add"]
add(out, a, b, 1000, grid=1000)
assert np.array_equal(out, a + b)
print(out[:4])
