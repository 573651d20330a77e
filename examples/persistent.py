"""Leaves a kernel running, and feeds it jobs: python examples/persistent.py"""

from pathlib import Path

import numpy as np

import wavesmith

energy = wavesmith.load(Path(__file__).with_suffix(".s"), target="gfx900")["energy"]

# A job is a pointer and a count, and its reply is a float.
with energy.start(grid=64, job="QI", reply="f") as queue:
    values = queue.share(np.arange(1, 101, dtype="f4"))
    print("1² + 2² + 3² =", queue.call(values.address, 3))
