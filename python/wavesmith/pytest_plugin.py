"""Runs tests for each target, and fails those in whose launches the checker finds something."""

from collections.abc import Generator, Iterator
from pathlib import Path

import pytest

from . import _defaults, _native

_CHECKER = pytest.StashKey[_defaults.Checker]()
_SUPPRESSIONS = pytest.StashKey[_native.Suppressions]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("wavesmith")
    group.addoption(
        "--wavesmith-target",
        action="append",
        default=[],
        metavar="TARGET[,TARGET...]",
        help="run each test for each of these targets",
    )
    group.addoption(
        "--wavesmith-check",
        action="store_true",
        help="check every launch, and fail the test that has a finding",
    )
    group.addoption(
        "--wavesmith-suppressions",
        type=Path,
        metavar="FILE",
        help="leave out the findings that this file lists, a line `KIND: PATTERN` for each",
    )


def _targets(options: list[str]) -> list[str]:
    targets = list(dict.fromkeys(name.strip() for option in options for name in option.split(",")))
    try:
        for target in targets:
            _native.Chip(target)
    except ValueError as error:
        raise pytest.UsageError(f"--wavesmith-target: {error}") from None
    return targets


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Code that runs while files are imported sees the first target."""
    if targets := _targets(early_config.known_args_namespace.wavesmith_target):
        _defaults.use(targets[0])


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "wavesmith_unchecked: exempt from --wavesmith-check")
    if targets := _targets(config.getoption("wavesmith_target")):
        config.pluginmanager.register(_EachTarget(targets))
    if path := config.getoption("wavesmith_suppressions"):
        try:
            config.stash[_SUPPRESSIONS] = _native.Suppressions(path.read_bytes())
        except OSError as error:
            raise pytest.UsageError(f"--wavesmith-suppressions: {error}") from None
        except ValueError as error:
            raise pytest.UsageError(f"{path}:{error}") from None


@pytest.fixture(scope="session")
def wavesmith_target(request: pytest.FixtureRequest) -> Iterator[str | None]:
    """The target that this test runs for."""
    target = getattr(request, "param", None) or _defaults.default_target()
    with _defaults.using(target), pytest.MonkeyPatch.context() as patch:
        if target:
            # For the programs that a test starts.
            patch.setenv("WAVESMITH_TARGET", target)
        yield target


class _EachTarget:
    """Registered only with `--wavesmith-target`, so that other runs have no fixture of ours."""

    def __init__(self, targets: list[str]) -> None:
        self._targets = targets

    @pytest.fixture(scope="session", autouse=True)
    def _wavesmith_each_target(self, wavesmith_target: str) -> None:
        """Has every test use `wavesmith_target`, before its other fixtures."""

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        metafunc.parametrize("wavesmith_target", self._targets, indirect=True, scope="session")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    if not item.config.getoption("wavesmith_check") or item.get_closest_marker(
        "wavesmith_unchecked"
    ):
        return (yield)
    # A checker reports each finding once, so each test needs its own.
    item.stash[_CHECKER] = _defaults.Checker(item.config.stash.get(_SUPPRESSIONS, None))
    _defaults.check_with(item.stash[_CHECKER])
    try:
        return (yield)
    finally:
        _defaults.check_with(None)
        del item.stash[_CHECKER]


def _fail_on_findings(item: pytest.Item) -> Generator[None, None, None]:
    """Wraps a test's set-up, its call or its tear-down."""
    checker = item.stash.get(_CHECKER, None)
    if checker is None:
        return (yield)
    try:
        yield
    except (Exception, pytest.fail.Exception) as error:
        # A finding is often why the test has failed.
        for finding in checker.take_findings():
            error.add_note(str(finding))
        raise
    if findings := checker.take_findings():
        pytest.fail("\n\n".join(map(str, findings)), pytrace=False)


pytest_runtest_setup = pytest_runtest_call = pytest_runtest_teardown = pytest.hookimpl(
    wrapper=True
)(_fail_on_findings)
