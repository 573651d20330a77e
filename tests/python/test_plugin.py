import pytest
from kernels import RACE, VECTOR_ADD

pytest_plugins = ["pytester"]

each_way = pytest.mark.parametrize("workers", [[], ["-n", "2"]], ids=["alone", "xdist"])


@each_way
def test_each_test_runs_for_each_target(pytester, workers):
    pytester.makepyfile(f"""
        import os, wavesmith
        module = wavesmith.load({str(VECTOR_ADD)!r})

        def test_without_the_fixture():
            assert module.target != "gfx1100"

        def test_with_it(wavesmith_target):
            assert module.target == wavesmith_target == os.environ["WAVESMITH_TARGET"]
    """)
    targets = ["--wavesmith-target=gfx942,gfx1100", "--wavesmith-target=gfx803"]
    result = pytester.runpytest_subprocess(*targets, *workers)
    result.assert_outcomes(passed=5, failed=1)
    result.stdout.fnmatch_lines(["FAILED *test_without_the_fixture?gfx1100?*"])


@each_way
def test_a_finding_fails_each_test_that_has_it(pytester, workers):
    pytester.makepyfile(f"""
        import pytest, wavesmith
        race = wavesmith.load({RACE!r}, target="gfx900")["race"]

        @pytest.mark.parametrize("grid", [128, 64, 192])
        def test_race(grid):
            race(bytearray(4), grid=grid)

        @pytest.mark.wavesmith_unchecked
        def test_exempt():
            race(bytearray(4), grid=128)
    """)
    result = pytester.runpytest_subprocess("--wavesmith-check", *workers)
    result.assert_outcomes(passed=2, failed=2)
    result.stdout.fnmatch_lines(["global race in `race`*"])
    pytester.maketxtfile(known="global race: ra*")
    options = ["--wavesmith-check", "--wavesmith-suppressions=known.txt"]
    pytester.runpytest_subprocess(*options, *workers).assert_outcomes(passed=4)


def test_a_wrong_suppression_is_bad_usage(pytester):
    pytester.maketxtfile(known="# ours\nrace: k")
    result = pytester.runpytest_subprocess("--wavesmith-suppressions=known.txt")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*known.txt:2: `race` is no kind*"])


def test_a_wrong_target_is_bad_usage(pytester):
    result = pytester.runpytest_subprocess("--wavesmith-target=gfx942,gfx9999")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*--wavesmith-target*gfx9999*"])
