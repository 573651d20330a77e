"""`check`, `analyze` and `disassemble`."""

import html
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import SimpleNamespace
from typing import Any, TypeAlias, TypedDict, Unpack

from . import _defaults, _native
from ._errors import Fault
from ._findings import Finding, Report
from ._module import Kernel, Module, Source
from ._work_queue import Sizes

Subject: TypeAlias = Kernel | Module | Source


class Launch(TypedDict, total=False):
    """The options of `Kernel.__call__`."""

    grid: Sizes
    group: Sizes | None
    dynamic_lds: int
    cooperative: bool
    timeout: float | None
    also: Sequence[object]


def _code_and_kernel(subject: Subject) -> tuple[_native.Code, str | None]:
    if isinstance(subject, Kernel):
        return subject.module._code(), subject.name
    return (subject if isinstance(subject, Module) else Module(subject))._code(), None


def _to_launch(subject: Subject, launch: Launch) -> Kernel:
    if not isinstance(subject, Kernel) or "grid" not in launch:
        raise TypeError("a launch needs one kernel, as in `module[name]`, and `grid`")
    if unknown := launch.keys() - Launch.__optional_keys__:
        raise TypeError(f"a launch has no option `{unknown.pop()}`")
    return subject


def _run_on(
    device: _native.Device, kernel: Kernel, arguments: tuple[object, ...], launch: Launch
) -> None:
    kernel._on(device).launch(
        arguments,
        launch["grid"],
        launch.get("group"),
        launch.get("dynamic_lds", 0),
        launch.get("cooperative", False),
        launch.get("timeout"),
        tuple(launch.get("also", ())),
    )


def _profile(kernel: Kernel, arguments: tuple[object, ...], launch: Launch) -> _native.Device:
    profiler = kernel.module._new_profiler()
    _run_on(profiler, kernel, arguments, launch)
    return profiler


def check(subject: Subject, *arguments: object, **launch: Unpack[Launch]) -> Report:
    """Finds missing waits, hazards and other faults in the code.

    Given a kernel's arguments and `grid`, it also runs it, and finds races and stray accesses.
    """
    code, kernel = _code_and_kernel(subject)
    warnings = [Finding._from_json(one) for one in code.precautions(kernel)]
    if not arguments and not launch:
        return Report([Finding._from_json(one) for one in code.findings(kernel)], warnings)
    checker, ending = _defaults.Checker(), []
    try:
        device = checker.device(code.target, is_resident=False)
        _run_on(device, _to_launch(subject, launch), arguments, launch)
    except Fault as fault:
        # A deadlock is among the checker's own findings.
        ending = [fault.finding] if fault.finding else []
    return Report(checker.take_findings() + ending, warnings)


class KernelAnalysis(SimpleNamespace):
    """One kernel's figures. Each key of `wavesmith analyze --json --listing` is an attribute."""

    name: str
    target: str
    vgprs: int
    sgprs: int
    lds_bytes: int
    scratch_bytes: int
    code_bytes: int
    waves_per_simd: int
    estimated_cycles: int
    mix: dict[str, int]
    instructions: list[dict[str, Any]]
    profile: dict[str, Any] | None
    timing: dict[str, Any] | None

    def __repr__(self) -> str:
        return f"<wavesmith.KernelAnalysis of {self.name}>"


class Analysis:
    """The result of `analyze`. It prints as the command's text, and a notebook shows its page."""

    def __init__(self, native: _native.Analysis) -> None:
        self._native = native

    @cached_property
    def kernels(self) -> list[KernelAnalysis]:
        return [KernelAnalysis(**kernel) for kernel in json.loads(self._native.json())["kernels"]]

    @property
    def html(self) -> str | None:
        """A whole page, with charts and the listing. Code for the VLIW chips has none."""
        return self._native.html()

    def _repr_html_(self) -> str | None:
        # A frame keeps the page's styles away from the notebook's.
        style = "width: 100%; height: 640px; border: 0; resize: vertical"
        page = self.html
        return page and f'<iframe sandbox style="{style}" srcdoc="{html.escape(page)}"></iframe>'

    def __repr__(self) -> str:
        return self._native.text()


def analyze(subject: Subject, *arguments: object, **launch: Unpack[Launch]) -> Analysis:
    """Gives registers, occupancy, instruction mix and cycles.

    Given a kernel's arguments and `grid`, it adds a profile and a predicted time. The arrays stay
    as they are.
    """
    code, kernel = _code_and_kernel(subject)
    profiler = None
    if arguments or launch:
        profiler = _profile(_to_launch(subject, launch), arguments, launch)
    return Analysis(code.analyze(kernel, profiler))


def predict(kernel: Kernel, *arguments: object, **launch: Unpack[Launch]) -> float:
    """The seconds that a launch would take on the target's card. The arrays stay as they are."""
    return (_profile(_to_launch(kernel, launch), arguments, launch).nanoseconds or 0) / 1e9


@dataclass(frozen=True)
class Disassembly:
    """The result of `disassemble`. It prints as its text, which assembles again."""

    text: str = field(repr=False)
    instructions: int
    undecoded_bytes: int
    """Of code that is no instruction, and is shown as data."""

    def __str__(self) -> str:
        return self.text


def disassemble(subject: Subject, *, addresses: bool = False) -> Disassembly:
    """With `addresses`, a comment gives each instruction's address and encoding."""
    code, kernel = _code_and_kernel(subject)
    return Disassembly(*code.disassemble(kernel, addresses))
