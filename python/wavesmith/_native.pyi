# The types of crates/python. Findings are JSON, and the Rust source explains the rest.

from pathlib import Path
from typing import Self, final

from ._work_queue import Sizes

__all__ = [
    "VERSION",
    "Analysis",
    "Chip",
    "Code",
    "Device",
    "Executable",
    "Kernel",
    "Local",
    "Shared",
    "Span",
    "Ticket",
    "WorkQueue",
]

VERSION: str

@final
class Local:
    """An argument that points to this many bytes of LDS."""

    def __new__(cls, bytes: int) -> Self: ...
    @property
    def bytes(self) -> int: ...

@final
class Span:
    def __new__(cls, owner: object, start: int, bytes: int, pointer: int) -> Self: ...

@final
class Code:
    def __new__(
        cls,
        file: Path,
        contents: bytes | None,
        target: str | None,
        defines: list[tuple[str, str]],
        include_directories: list[Path],
        clang_flags: list[str],
        kernel: str | None,
    ) -> Self: ...
    @property
    def target(self) -> str: ...
    @property
    def code_object(self) -> bytes: ...
    @property
    def warnings(self) -> str: ...
    @property
    def kernels(self) -> list[str]: ...
    def choose(self, name: str) -> str: ...
    def findings(self, kernel: str | None) -> list[str]: ...
    def precautions(self, kernel: str | None) -> list[str]: ...
    def refusals(self, kernel: str) -> list[str]: ...
    def analyze(self, kernel: str | None, profiler: Device | None) -> Analysis: ...
    def disassemble(self, kernel: str | None, addresses: bool) -> tuple[str, int, int]: ...

@final
class Analysis:
    def json(self) -> str: ...
    def text(self) -> str: ...
    def html(self) -> str | None: ...

@final
class Chip:
    def __new__(cls, target: str) -> Self: ...
    @property
    def processor(self) -> str: ...
    @property
    def wave_lanes(self) -> int: ...
    @property
    def lds_bytes(self) -> int: ...
    @property
    def compute_units(self) -> int: ...
    @property
    def waves_per_unit(self) -> int: ...

@final
class Suppressions:
    def __new__(cls, file: bytes) -> Self: ...

@final
class Device:
    def __new__(cls, target: str, kind: str, threads: int | None) -> Self: ...
    @staticmethod
    def checker(target: str, host_may_write: bool, suppressions: Suppressions | None) -> Device: ...
    @staticmethod
    def profiler(target: str, name: str) -> Device: ...
    @property
    def nanoseconds(self) -> float | None: ...
    def take_findings(self) -> tuple[list[str], str | None]: ...
    def load(self, code: Code) -> Executable: ...

@final
class Executable:
    def kernel(self, symbol: str) -> Kernel: ...

@final
class Kernel:
    def launch(
        self,
        arguments: tuple[object, ...],
        grid: Sizes,
        group: Sizes | None,
        dynamic_lds: int,
        cooperative: bool,
        timeout: float | None,
        also: tuple[object, ...],
    ) -> None: ...
    @property
    def arguments(self) -> int: ...
    @property
    def vgprs(self) -> int: ...
    @property
    def scratch_bytes(self) -> int: ...
    @property
    def max_group_items(self) -> int: ...

@final
class WorkQueue:
    def __new__(
        cls,
        kernel: Kernel,
        arguments: tuple[object, ...],
        grid: Sizes,
        group: Sizes | None,
        capacity: int,
        sizes: tuple[int | None, int | None],
    ) -> Self: ...
    def submit(self, job: bytes) -> Ticket: ...
    def share(self, array: object) -> Shared: ...
    def finish(self) -> None: ...
    def stop(self) -> None: ...

@final
class Ticket:
    def is_ready(self) -> bool: ...
    def wait(self) -> bytes: ...

@final
class Shared:
    """Keeps an array open to a resident kernel for as long as it lives."""

    @property
    def address(self) -> int: ...
