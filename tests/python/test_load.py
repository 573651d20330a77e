import subprocess
import sys

import numpy as np
import pytest
from kernels import EXAMPLES, VECTOR_ADD, without_its_wait

import wavesmith

FILL = """
kernel fill(out: *u32) {
    vector x
    v_mov_b32 x, VALUE
    store out[global_id.x], x
}
"""


def adds_rightly(add):
    a, b = np.arange(100, dtype="f4"), np.full(100, 0.5, "f4")
    out = np.zeros_like(a)
    add(out, a, b, 100, grid=128)
    return np.array_equal(out, a + b)


@pytest.mark.parametrize(
    "source",
    [
        VECTOR_ADD,
        str(VECTOR_ADD),
        VECTOR_ADD.read_text(),
        VECTOR_ADD.read_bytes(),
        "\ufeff" + VECTOR_ADD.read_text().replace("\n", "\r\n"),
    ],
    ids=["path", "name", "text", "bytes", "windows"],
)
def test_a_source_in_each_form(source):
    assert adds_rightly(wavesmith.load(source, target="gfx942")["vector_add"])


def test_a_code_object_names_its_target(tmp_path):
    code = wavesmith.load(VECTOR_ADD, target="gfx1100").code_object
    (tmp_path / "add.hsaco").write_bytes(code)
    for module in wavesmith.load(code), wavesmith.load(tmp_path / "add.hsaco"):
        assert (module.target, list(module)) == ("gfx1100", ["vector_add"])
        assert adds_rightly(module["vector_add"])
    with pytest.raises(ValueError, match="built for gfx1100, not gfx900"):
        wavesmith.load(code, target="gfx900")


def test_a_capture_gives_its_code_object():
    module = wavesmith.load(EXAMPLES.parent / "tests/captures/list-version-1.capture")
    assert list(module) == list(
        wavesmith.load(EXAMPLES.parent / "tests/captures/list.s", target=module.target)
    )


def test_defines_and_includes(tmp_path):
    (tmp_path / "fill.inc").write_text(FILL)
    module = wavesmith.load(
        '.include "fill.inc"\n', target="gfx900", include=[tmp_path], defines={"VALUE": 42}
    )
    out = np.zeros(4, "u4")
    module["fill"](out, grid=4)
    assert out.tolist() == [42] * 4


def test_opencl_c_as_text_with_printf(capsys):
    source = 'kernel void say(int n) { printf("%d\\n", n * FACTOR); }'
    module = wavesmith.load(source, language="opencl", target="gfx900", defines={"FACTOR": 3})
    module["say"](14, grid=1)
    assert capsys.readouterr().out == "42\n"


def test_an_error_keeps_its_span():
    with pytest.raises(wavesmith.SourceError, match="v_mvo_b32") as raised:
        wavesmith.load("s_nop 0\n  v_mvo_b32 v0, 1\n", target="gfx900")
    span = raised.value.diagnostics[0].span
    assert (span.line, span.text[span.column - 1 : span.end_column - 1]) == (2, "v_mvo_b32")


def test_a_compilers_error_is_its_log():
    with pytest.raises(wavesmith.SourceError, match=r":1:19: error: .*'nothing'"):
        wavesmith.load("kernel void k() { nothing; }", language="opencl", target="gfx900")


def test_bad_input_names_its_cause():
    with pytest.raises(FileNotFoundError, match=r"absent\.s"):
        wavesmith.load("absent.s", target="gfx900")
    with pytest.raises(ValueError, match="gfx9999"):
        wavesmith.load(VECTOR_ADD, target="gfx9999")
    with pytest.raises(ValueError, match="target"):
        wavesmith.load(VECTOR_ADD)
    with pytest.raises(ValueError, match="<source>"):
        wavesmith.load(b"\x7fELF\0\0\0")
    with pytest.raises(KeyError, match="vector_add"):
        wavesmith.load(VECTOR_ADD, target="gfx900")["product"]
    with pytest.raises(ValueError, match="unknown device `tpu`"):
        adds_rightly(wavesmith.load(VECTOR_ADD, target="gfx900", device="tpu")["vector_add"])


def test_a_source_that_lacks_a_wait_is_refused():
    with pytest.raises(wavesmith.CheckError) as raised:
        adds_rightly(wavesmith.load(without_its_wait())["vector_add"])
    assert {finding.kind for finding in raised.value.findings} == {"missing wait"}
    assert adds_rightly(wavesmith.load(without_its_wait(), check=False)["vector_add"])
    with pytest.raises(wavesmith.Fault, match="missing wait"):
        adds_rightly(wavesmith.load(without_its_wait(), check=False, device="strict")["vector_add"])


def test_only_a_module_without_a_target_follows_the_default():
    with wavesmith.using("gfx900"):
        follower, own = wavesmith.load(VECTOR_ADD), wavesmith.load(EXAMPLES / "vector_add.s")
        with wavesmith.using("gfx1201", device="interpreter"):
            assert (follower.target, own.target) == ("gfx1201", "gfx803")
            assert adds_rightly(follower["vector_add"]) and adds_rightly(own["vector_add"])
        assert follower.target == "gfx900"
    assert adds_rightly(follower["vector_add"])


def test_importing_needs_no_other_package():
    script = "import sys, wavesmith; assert not {'numpy', 'triton', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
