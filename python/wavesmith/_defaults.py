"""The target and the device of kernels that were loaded without their own."""

import functools
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from . import _native
from ._findings import Finding

DeviceName: TypeAlias = Literal["cpu", "interpreter", "strict", "cuda", "amd"]

_open_once = functools.cache(_native.Device)


class Checker:
    """Devices that check each launch. Each reports a finding only the first time."""

    def __init__(self, suppressions: _native.Suppressions | None = None) -> None:
        self._suppressions = suppressions
        self._devices: dict[tuple[str, bool], _native.Device] = {}

    def device(self, target: str, is_resident: bool) -> _native.Device:
        key = (target, is_resident)
        return self._devices.get(key) or self._devices.setdefault(
            key, _native.Device.checker(*key, self._suppressions)
        )

    def take_findings(self) -> list[Finding]:
        findings: list[Finding] = []
        for device in list(self._devices.values()):
            found, caveat = device.take_findings()
            findings += map(Finding._from_json, found)
            if caveat:
                warnings.warn(caveat, RuntimeWarning, stacklevel=3)
        return findings


@dataclass(frozen=True, eq=False)
class Defaults:
    """Where one is `None`, the environment decides."""

    target: str | None = None
    device: DeviceName | None = None
    threads: int | None = None
    checker: Checker | None = None
    """It takes the place of every device."""

    def open(
        self, target: str, device: DeviceName | None, threads: int | None, is_resident: bool
    ) -> _native.Device:
        if self.checker:
            return self.checker.device(target, is_resident)
        if threads is None:
            threads = _threads_in_environment() if self.threads is None else self.threads
        name = device or self.device or os.environ.get("WAVESMITH_DEVICE") or "cpu"
        return _open_once(target, name, threads)


# A change makes a new object, so a kernel needs only `is` to see that nothing has changed.
current = Defaults()


def _threads_in_environment() -> int | None:
    text = os.environ.get("WAVESMITH_THREADS")
    if text and not text.isdecimal():
        raise ValueError(f"WAVESMITH_THREADS is `{text}`, not a number")
    return int(text) if text else None


def default_target() -> str | None:
    """What `use` has chosen, or else the value of `WAVESMITH_TARGET`."""
    return current.target or os.environ.get("WAVESMITH_TARGET") or None


def use(
    target: str | None = None, *, device: DeviceName | None = None, threads: int | None = None
) -> None:
    """Changes the defaults that are given, for all threads.

    Kernels that were loaded without a target or a device follow them from their next launch on.
    """
    global current
    if target is not None:
        _native.Chip(target)  # A wrong name is reported here, where it was given.
    current = Defaults(
        target or current.target,
        device or current.device,
        current.threads if threads is None else threads,
        current.checker,
    )


@contextmanager
def using(
    target: str | None = None, *, device: DeviceName | None = None, threads: int | None = None
) -> Iterator[None]:
    """Like `use`, until the end of a `with` block."""
    global current
    before = current
    use(target, device=device, threads=threads)
    try:
        yield
    finally:
        current = replace(before, checker=current.checker)


def check_with(checker: Checker | None) -> None:
    """Sends all later launches to the checker, or with `None` to their own devices again."""
    global current
    current = replace(current, checker=checker)
