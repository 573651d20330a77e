from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from kernels import EXAMPLES

import wavesmith

energy = wavesmith.load(EXAMPLES / "persistent.s", target="gfx900")["energy"]
VALUES = np.arange(1, 201, dtype="f4")


def sum_of_squares(n):
    return n * (n + 1) * (2 * n + 1) // 6


def test_jobs_in_each_way():
    with energy.start(grid=64, job="QI", reply="f", capacity=4) as queue:
        values = queue.share(VALUES)
        assert queue.call(values.address, 3) == 14
        ticket = queue.submit(values.address, 100)
        replies = queue.call_batch((values.address, n) for n in range(201))
        assert replies == [sum_of_squares(n) for n in range(201)]
        assert ticket.is_ready() and ticket.wait() == ticket.wait() == sum_of_squares(100)
        with ThreadPoolExecutor(3) as pool:
            assert list(pool.map(lambda n: queue.call(values.address, n), range(201))) == replies
    with pytest.raises(RuntimeError):
        queue.call(values.address, 3)


def test_a_fault_ends_the_waits():
    with pytest.raises(wavesmith.Fault, match="invalid read"):  # noqa: SIM117
        with energy.start(grid=64, job="QI", reply="f") as queue:
            queue.call(VALUES.ctypes.data, 3)


def test_a_ticket_outlives_its_queue():
    queue = energy.start(grid=64, job="QI", reply="f")
    values = queue.share(VALUES)
    ticket = queue.submit(values.address, 2)
    del queue
    assert ticket.wait() == 5
