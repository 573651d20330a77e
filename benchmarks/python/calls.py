"""Prints the seconds of a small launch and of the import, each followed by NumPy's for the same."""

import subprocess
import sys
import timeit

import numpy as np

import wavesmith

COUNT = 64
CALLS = 2000


def import_seconds(before: str, module: str) -> float:
    script = (
        f"import time; {before}; start = time.perf_counter(); import {module}; "
        "print(time.perf_counter() - start)"
    )
    return min(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(5))


add = wavesmith.load("examples/language/vector_add.s", target=sys.argv[1])["vector_add"]
out, a, b = (np.ones(COUNT, "f4") for _ in range(3))
for call in (lambda: add(out, a, b, COUNT, grid=COUNT), lambda: np.add(a, b, out)):
    print(min(timeit.repeat(call, number=CALLS, repeat=20)) / CALLS)
print(import_seconds("import numpy", "wavesmith"), import_seconds("pass", "numpy"))
