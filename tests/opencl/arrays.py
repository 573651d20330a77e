"""PyOpenCL's arrays, reductions, scans, sorting and random numbers, against NumPy."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from pyopencl import clmath, clrandom
from pyopencl.algorithm import RadixSort

context = cl.Context(cl.get_platforms()[0].get_devices())
queue = cl.CommandQueue(context)
random = np.random.default_rng(1)

x = random.uniform(-3, 3, 50_001).astype(np.float32)
on_device = cla.to_device(queue, x)
np.testing.assert_allclose((2 * on_device + 1).get(), 2 * x + 1, rtol=1e-6)
np.testing.assert_allclose(clmath.sin(on_device).get(), np.sin(x), atol=1e-6)
np.testing.assert_allclose(
    clmath.exp(on_device.astype(np.float64)).get(), np.exp(x.astype(np.float64)), rtol=1e-14
)
assert cla.max(on_device).get() == x.max()

n = random.integers(0, 1 << 15, 50_001, dtype=np.int32)
on_device = cla.to_device(queue, n)
assert cla.sum(on_device).get() == n.sum()
np.testing.assert_array_equal(cla.cumsum(on_device).get(), np.cumsum(n))
sort = RadixSort(context, "int *keys", key_expr="keys[i]", sort_arg_names=["keys"])
(in_order,), _ = sort(on_device, key_bits=15)
np.testing.assert_array_equal(in_order.get(), np.sort(n))

uniform = clrandom.PhiloxGenerator(context, seed=1).uniform(queue, 100_000, np.float32).get()
assert uniform.min() >= 0 and uniform.max() <= 1 and abs(uniform.mean() - 0.5) < 0.01
