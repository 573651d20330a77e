import html

import numpy as np
import pytest
from kernels import EXAMPLES, RACE, VECTOR_ADD, without_its_wait

import wavesmith

PLAIN = EXAMPLES / "vector_add.s"


def test_check_finds_the_missing_wait():
    assert wavesmith.check(PLAIN).findings == []
    report = wavesmith.check(without_its_wait())
    first = report.findings[0]
    assert (first.kind, first.function) == ("missing wait", "vector_add")
    assert first.instructions[0].text.startswith("v_add_f32")
    assert str(first) in str(report)


def test_check_with_a_launch():
    race = wavesmith.load(RACE, target="gfx900")["race"]
    out = np.zeros(1, "u4")
    assert wavesmith.check(race, out, grid=64).findings == []
    assert [one.kind for one in wavesmith.check(race, out, grid=128).findings] == ["global race"]
    assert [one.kind for one in wavesmith.check(race, out[:0], grid=64).findings] == [
        "out of range"
    ]
    with pytest.raises(TypeError, match="grid"):
        wavesmith.check(race, out)


def test_analyze_gives_the_figures_that_the_source_declares():
    [kernel] = wavesmith.analyze(PLAIN).kernels
    assert (kernel.name, kernel.vgprs, kernel.lds_bytes, kernel.profile) == (
        "vector_add",
        6,
        0,
        None,
    )


def test_a_profile_counts_each_wave():
    add, a = wavesmith.load(PLAIN)["vector_add"], np.ones(192, "f4")
    [kernel] = wavesmith.analyze(add, a, a, a, 192, grid=192).kernels
    assert {one["profile"]["executed"] for one in kernel.instructions} == {3}
    assert a.tolist() == [1] * 192


def test_a_predicted_time_is_the_named_cards():
    a = np.ones(1 << 22, "f4")
    small, large = (
        wavesmith.predict(
            wavesmith.load(VECTOR_ADD, target=card)["vector_add"],
            *[a.copy() for _ in "oab"],
            a.size,
            grid=a.size,
        )
        for card in ("rx570", "r9-fury-x")
    )
    # The first card's memory moves 224 GB/s, and the second's 512.
    assert small > 3 * a.nbytes / 224e9 and small > 1.5 * large


def test_a_notebook_gets_the_page_as_text_in_a_frame():
    analysis = wavesmith.analyze(wavesmith.load(VECTOR_ADD, target="gfx942"))
    frame = analysis._repr_html_()
    assert frame.count("<") == 2
    assert html.unescape(frame.split('srcdoc="')[1].split('"')[0]) == analysis.html
    assert "vector_add" in analysis.html and "vector_add" in repr(analysis)


def test_a_disassembly_assembles_again():
    first = wavesmith.disassemble(PLAIN)
    assert "v_cmpx_gt_u32" in str(first) and first.undecoded_bytes == 0
    again = wavesmith.load(first.text)["vector_add"]
    a = np.arange(4, dtype="f4")
    again(a, a, a, 4, grid=64)
    assert a.tolist() == [0, 2, 4, 6]
