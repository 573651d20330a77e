"""Loads code, and launches its kernels."""

import os
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, TypeAlias
from weakref import WeakKeyDictionary

from . import _defaults, _native
from ._defaults import DeviceName
from ._errors import CheckError, SourceWarning
from ._findings import Finding
from ._work_queue import Sizes, WorkQueue

Source: TypeAlias = str | bytes | bytearray | memoryview | os.PathLike[str]
Language: TypeAlias = Literal["asm", "opencl", "hip", "hsail"]

_EXTENSIONS = {None: "", "asm": ".s", "opencl": ".cl", "hip": ".hip", "hsail": ".hsail"}


class Module(Mapping[str, "Kernel"]):
    """A code object's kernels by their names. `load` makes one."""

    # Two modules with the same kernels still have separate variables.
    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(
        self,
        source: Source,
        *,
        target: str | None = None,
        device: DeviceName | None = None,
        threads: int | None = None,
        defines: Mapping[str, str | int | float] | None = None,
        include: Sequence[str | os.PathLike[str]] = (),
        clang_flags: Sequence[str] = (),
        language: Language | None = None,
        kernel: str | None = None,
        check: bool = True,
    ) -> None:
        """Builds a source, or reads a code object, a bundle, a HIP library or a capture.

        Args:
            source: A path, or the contents. A string with a line break in it is the contents.
            target: Needed only if neither the source nor the defaults name one.
            device: Where its kernels run.
            threads: How many threads of the CPU run work-groups.
            defines: Symbols that are defined before the source is read.
            include: More folders in which to look for included files.
            clang_flags: Further arguments of clang, for OpenCL C and HIP.
            language: That of the contents, if it is not assembly. A path's extension tells its own.
            kernel: Of the code objects in a library, takes the one that has this kernel.
            check: Whether to refuse to launch a source that lacks a wait or has a hazard.
        """
        if isinstance(include, str) or isinstance(clang_flags, str):
            raise TypeError("`include` and `clang_flags` are lists")
        self._file, self._contents = _file_and_contents(source, language)
        self._defines = [
            (name, str(int(value) if isinstance(value, bool) else value))
            for name, value in (defines or {}).items()
        ]
        self._include = [Path(folder).absolute() for folder in include]
        self._clang_flags, self._kernel = list(clang_flags), kernel
        self._device, self._threads, self._is_checked = device, threads, check
        self._given_target, self._lock = target, threading.RLock()
        self._kernels: dict[str, Kernel] = {}
        self._loaded = WeakKeyDictionary[_native.Device, _native.Executable]()
        self._by_default_target: dict[str, _native.Code] = {}
        self._fixed: _native.Code | None = None
        try:
            self._fixed = self._build(target)
        except ValueError:
            # Only a build can tell whether the source names a target.
            if target or not _defaults.default_target():
                raise
        self._code()

    def _build(self, target: str | None) -> _native.Code:
        code = _native.Code(
            self._file,
            self._contents,
            target,
            self._defines,
            self._include,
            self._clang_flags,
            self._kernel,
        )
        if code.warnings:
            warnings.warn(code.warnings, SourceWarning, stacklevel=3)
        return code

    def _code(self) -> _native.Code:
        if self._fixed:
            return self._fixed
        with self._lock:
            # Where there is no default any more, the last one stays.
            target = _defaults.default_target() or next(reversed(self._by_default_target))
            code = self._by_default_target.pop(target, None) or self._build(target)
            self._by_default_target[target] = code
            return code

    def _load_on(self, device: _native.Device) -> _native.Executable:
        """Once for each device, so that the kernels share their variables."""
        with self._lock:
            if device not in self._loaded:
                self._loaded[device] = device.load(self._code())
            return self._loaded[device]

    def _new_profiler(self) -> _native.Device:
        """For the card that the target's name stands for."""
        name = self._given_target or _defaults.default_target() or ""
        return _native.Device.profiler(self.target, name)

    @property
    def target(self) -> str:
        return self._code().target

    @property
    def code_object(self) -> bytes:
        """The hsaco."""
        return self._code().code_object

    def __getitem__(self, name: str) -> "Kernel":
        """The kernel with this name, or with a name of which this is a unique part."""
        if name not in self._kernels:
            symbol = self._code().choose(name)
            self._kernels[name] = self._kernels.setdefault(symbol, Kernel(self, symbol))
        return self._kernels[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._code().kernels)

    def __len__(self) -> int:
        return len(self._code().kernels)

    def __repr__(self) -> str:
        return f"<wavesmith.Module {self._file} for {self.target}>"


load = Module


def _file_and_contents(source: Source, language: Language | None) -> tuple[Path, bytes | None]:
    if language not in _EXTENSIONS:
        raise ValueError(f"unknown language `{language}`; there are asm, opencl, hip and hsail")
    name = Path(f"<source>{_EXTENSIONS[language]}")
    if isinstance(source, bytes | bytearray | memoryview):
        return name, bytes(source)
    if isinstance(source, str) and (language or "\n" in source):
        return name, source.encode()
    if language:
        raise ValueError("a file's extension tells its language; `language` is for contents")
    return Path(source).absolute(), None


class Kernel:
    """One kernel of a module. Calling it launches it."""

    def __init__(self, module: Module, name: str) -> None:
        self.module, self.name = module, name
        self._accepted: set[_native.Code] = set()
        self._latest: tuple[_defaults.Defaults, _native.Kernel] | None = None

    def __call__(
        self,
        *arguments: object,
        grid: Sizes,
        group: Sizes | None = None,
        dynamic_lds: int = 0,
        cooperative: bool = False,
        timeout: float | None = None,
        also: Sequence[object] = (),
    ) -> None:
        """Runs the kernel to its end.

        Args:
            arguments: Arrays, numbers, `None` for a null pointer, and `Local`.
            grid: The number of work-items on each axis.
            group: The size of a work-group. The default is what the kernel requires, or up to 256.
            dynamic_lds: Bytes of LDS after the kernel's own.
            cooperative: Refuses a grid whose work-groups the chip cannot hold all at once.
            timeout: Stops the kernel after so many seconds, and raises `TimeoutError`.
            also: Other arrays that the kernel may use, by addresses that it finds in memory.
        """
        native = self._on_own_device()
        native.launch(arguments, grid, group, dynamic_lds, cooperative, timeout, tuple(also))

    def start(
        self,
        *arguments: object,
        grid: Sizes,
        job: str,
        reply: str,
        group: Sizes | None = None,
        capacity: int = 16,
    ) -> WorkQueue:
        """Leaves a persistent kernel running. It gets the work queue before `arguments`.

        Args:
            job: The layout of a job, as a format of the `struct` module, or `"word"`.
            reply: The same for a reply.
            capacity: How many jobs may wait, a power of two.
        """
        native = self._open(_defaults.current, is_resident=True)
        return WorkQueue(native, arguments, grid, group, job, reply, capacity)

    def _on_own_device(self) -> _native.Kernel:
        latest, defaults = self._latest, _defaults.current
        if latest is None or latest[0] is not defaults:
            latest = self._latest = (defaults, self._open(defaults, is_resident=False))
        return latest[1]

    def _open(self, defaults: _defaults.Defaults, is_resident: bool) -> _native.Kernel:
        module, code = self.module, self.module._code()
        if module._is_checked and code not in self._accepted:
            if findings := [Finding._from_json(one) for one in code.refusals(self.name)]:
                advice = "the hardware could get this kernel wrong; check=False runs it anyway"
                raise CheckError("\n\n".join([*map(str, findings), advice]), findings)
            self._accepted.add(code)
        return self._on(defaults.open(code.target, module._device, module._threads, is_resident))

    def _on(self, device: _native.Device) -> _native.Kernel:
        return self.module._load_on(device).kernel(self.name)

    def __repr__(self) -> str:
        return f"<wavesmith.Kernel {self.name} for {self.module.target}>"
