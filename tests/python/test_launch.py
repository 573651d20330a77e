import array
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from kernels import SPIN, VECTOR_ADD

import wavesmith

add = wavesmith.load(VECTOR_ADD, target="gfx942")["vector_add"]
spin = wavesmith.load(SPIN, target="gfx900")["spin"]


class Exported:
    """An array that offers only DLPack."""

    def __init__(self, inner):
        self.__dlpack__ = inner.__dlpack__


class ExportedBeforeVersion1:
    def __init__(self, inner):
        self.__dlpack__ = lambda: inner.__dlpack__()


def itself(inner):
    return inner


def floats(count):
    return np.random.default_rng(count).random(count, "f4")


def read_only(inner):
    view = inner.view()
    view.flags.writeable = False
    return view


each_protocol = pytest.mark.parametrize("wrap", [itself, Exported, ExportedBeforeVersion1])


@each_protocol
@pytest.mark.parametrize("count", [0, 1, 63, 1000, 100_001])
def test_arrays_are_used_in_place_and_released(wrap, count):
    a, b, out = floats(count), floats(count + 1)[1:], np.zeros(count, "f4")
    arguments = [wrap(one) for one in (out, a, b)]
    references = sys.getrefcount(out)
    add(*arguments, count, grid=max(count, 1))
    assert np.array_equal(out, a + b)
    assert sys.getrefcount(out) == references


def test_the_standard_librarys_arrays():
    out, a = bytearray(8), array.array("f", [1, 2])
    add(out, a, a.tobytes(), 2, grid=2)
    assert array.array("f", out).tolist() == [2, 4]
    out.extend(b"no one holds it now")


@each_protocol
def test_bounds_hold_to_the_byte(wrap):
    whole = np.zeros(4001, "u1")
    with pytest.raises(wavesmith.Fault, match="runs over the end of argument `sum`") as raised:
        add(wrap(whole[:3999]), floats(1000), floats(1000), 1000, grid=1000)
    assert not whole[3996:].any()
    [instruction] = raised.value.finding.instructions
    assert "store" in VECTOR_ADD.read_text().splitlines()[instruction.line - 1]


def test_an_earlier_launchs_array_is_out_of_reach():
    whole = floats(128)
    add(whole, whole, whole, 128, grid=128)
    with pytest.raises(wavesmith.Fault, match="invalid read"):
        add(np.zeros(128, "f4"), whole[:64], floats(128), 128, grid=128)


@pytest.mark.parametrize("wrap", [itself, Exported])
def test_a_read_only_array_stays_so(wrap):
    out, a = np.zeros(8, "f4"), floats(8)
    with pytest.raises(wavesmith.Fault, match="read-only, in argument `sum`"):
        add(wrap(read_only(out)), a, a, 8, grid=8)
    assert not out.any()
    add(out, wrap(read_only(a)), a, 8, grid=8)
    assert np.array_equal(out, 2 * a)


def test_a_read_only_view_does_not_forbid_its_twin():
    a = np.ones(8, "f4")
    add(a[:4], read_only(a), read_only(a), 4, grid=4)
    assert a.tolist() == [2] * 4 + [1] * 4


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((), TypeError, "takes 4 arguments .* given 0"),
        ((floats(4),) * 3, TypeError, "takes 4 arguments .* given 3"),
        ((floats(4), np.zeros(4), floats(4), 4), TypeError, r"argument 2 \(a\).* f32.* f64"),
        ((floats(4), Exported(np.zeros(4, "i4")), floats(4), 4), TypeError, "f32.* i32"),
        ((np.zeros(16, bool), floats(4), floats(4), 4), TypeError, "f32"),
        ((np.zeros(4, "f4,f4"), floats(4), floats(4), 4), TypeError, "f32"),
        ((np.zeros(4, ">f4"), floats(4), floats(4), 4), TypeError, "big-endian"),
        ((np.zeros(4, object), floats(4), floats(4), 4), TypeError, "Python objects"),
        (([0.0] * 4, floats(4), floats(4), 4), TypeError, "expected an array, not `list`"),
        ((floats(8)[::2], floats(4), floats(4), 4), ValueError, "not C-contiguous"),
        ((Exported(floats(4).reshape(2, 2).T), floats(4), floats(4), 4), ValueError, "contiguous"),
        ((*[floats(4)] * 3, 4.0), TypeError, r"argument 4 \(count\)"),
        ((*[floats(4)] * 3, floats(1)), TypeError, r"argument 4 \(count\)"),
        ((*[floats(4)] * 3, -1), OverflowError, "does not fit u32"),
        ((*[floats(4)] * 3, 1 << 32), OverflowError, "does not fit u32"),
    ],
)
def test_wrong_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        add(*arguments, grid=4)


@pytest.mark.parametrize("grid", [0, -1, 1 << 32, (), (1, 1, 1, 1)])
def test_wrong_grids(grid):
    with pytest.raises(ValueError, match="grid"):
        add(None, None, None, 0, grid=grid)


OPENCL = """
typedef struct { int a; float b; } Pair;
kernel void mix(global float *out, char c, half h, double d, float3 v, Pair p, local float *lds) {
    lds[3] = c + h + d + v.x + v.y + v.z + p.a + p.b;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[0] = lds[3];
}
"""


def test_each_kind_of_value():
    source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable" + OPENCL
    mix = wavesmith.load(source, language="opencl", target="gfx900")["mix"]
    out, pair = np.zeros(1, "f4"), np.array((64, 128), "i4,f4")
    mix(out, np.int64(-1), 2, np.float32(4), (8, 16, 32), pair, wavesmith.Local(16), grid=1)
    assert out[0] == -1 + 2 + 4 + 8 + 16 + 32 + 64 + 128


def test_an_array_is_no_image():
    module = wavesmith.load("kernel void k(image2d_t i) {}", language="opencl", target="gfx900")
    with pytest.raises(TypeError, match="images and samplers"):
        module["k"](floats(16), grid=1)


def test_values_that_have_only_a_size():
    source = """extern "C" __attribute__((global)) void mix(double *out, int i, float f, long l) {
        *out = i + f + l;
    }"""
    module = wavesmith.load(source, language="hip", target="gfx900", clang_flags=["-nogpuinc"])
    out = np.zeros(1)
    module["mix"](out, -1, 0.5, np.int32(1 << 20), grid=1)
    assert out[0] == -1 + 0.5 + (1 << 20)


def test_a_kernel_may_follow_pointers_into_what_it_is_also_given():
    source = "kernel void follow(global ulong *table) { *(global int *)table[0] = 7; }"
    follow = wavesmith.load(source, language="opencl", target="gfx900")["follow"]
    far = np.zeros(1, "i4")
    table = np.array([far.ctypes.data], "u8")
    with pytest.raises(wavesmith.Fault):
        follow(table, grid=1)
    follow(table, grid=1, also=[far])
    assert far[0] == 7


def test_a_device_that_copies_keeps_overlaps():
    source = """kernel void step(global int *a, global int *b, global const int *c) {
        a[1] = c[0];
        b[1] = b - a;
    }"""
    step = wavesmith.load(source, language="opencl", target="cedar")["step"]
    whole = np.zeros(4, "i4")
    step(whole[:2], whole[1:3], read_only(np.array([5], "i4")), grid=1)
    assert whole.tolist() == [0, 5, 1, 0]


def test_threads_launch_at_once():
    def job(count):
        a, out = floats(count), np.zeros(count, "f4")
        for _ in range(20):
            add(out, out, a, count, grid=count)
        return np.allclose(out, 20 * a, rtol=1e-5)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(job, range(500, 516)))


def test_ctrl_c_stops_a_launch_during_which_python_runs():
    flag, main = np.zeros(2, "u4"), threading.get_ident()

    def interrupt():
        while not flag[1]:
            time.sleep(0.001)
        signal.pthread_kill(main, signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    try:
        with pytest.raises(KeyboardInterrupt) as raised:
            spin(flag, grid=64, timeout=60)
    finally:
        signal.signal(signal.SIGINT, before)
    assert "kernel `spin`: stopped" in raised.value.__notes__[0]


def test_a_timeout_leaves_the_device_usable():
    for _ in range(2):
        with pytest.raises(TimeoutError, match="kernel `spin`: stopped"):
            spin(np.zeros(2, "u4"), grid=64, timeout=0.2)
