"""Turns the arguments of a Triton launch into those of its code object."""

import mmap
import struct
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, TypeAlias

from .. import _native
from .._module import Kernel
from .._tools import Launch, predict

Type: TypeAlias = "str | tuple[Type, ...]"
Converter: TypeAlias = Callable[[Any], Iterable[object]]

shared: ContextVar[tuple[object, ...]] = ContextVar("shared", default=())
"""The tensors that `wavesmith.triton.sharing` has opened to kernels."""

predictions: ContextVar[list[float] | None] = ContextVar("predictions", default=None)
"""While the autotuner tries a configuration, launches only add their predicted seconds here."""


def _pointer(tensor: Any) -> object:
    """A kernel may use all of a tensor's storage, since a view's strides are its own business."""
    if tensor is None:
        return None
    if isinstance(tensor, int):
        # The kernel can use it if it points into another argument, or into a shared tensor.
        return _native.Span(None, tensor, 0, tensor)
    if not hasattr(tensor, "untyped_storage"):
        # `triton.reinterpret` wraps a tensor. Anything else must be an array.
        return _pointer(tensor.base) if type(tensor).__name__ == "TensorWrapper" else tensor
    if not tensor.is_cpu:
        raise ValueError(f"Wavesmith takes tensors of the CPU, and one is on {tensor.device}")
    storage = tensor.untyped_storage()
    # An atomic on 16 bits is compiled as one on the dword around them, which lies in the same page.
    start = storage.data_ptr()
    first, end = start & ~3, (start + storage.nbytes() + 3) & ~3
    return _native.Span(storage, first, end - first, tensor.data_ptr())


def _descriptor(descriptor: Any) -> list[object]:
    """Triton passes the shape and the strides twice, and later versions put flags between them."""
    sizes = [int(size) for size in (*descriptor.shape, *descriptor.strides)]
    flags = []
    if hasattr(descriptor, "padding"):
        flags.append(descriptor.padding == "nan")
    if hasattr(descriptor, "round_f32_to_tf32"):
        flags.append(descriptor.round_f32_to_tf32)
    return [_pointer(descriptor.base), *sizes, *flags, *sizes]


def _converter(kind: Type) -> Converter:
    """What a value of this type becomes. The code object's metadata has the size of each part."""
    if isinstance(kind, tuple):
        converters = [_converter(part) for part in kind]
        return lambda values: [
            part
            for convert, value in zip(converters, values, strict=True)
            for part in convert(value)
        ]
    if kind == "constexpr":
        return lambda value: ()
    if kind.startswith("*"):
        return lambda value: (_pointer(value),)
    if kind.startswith("tensordesc"):
        return _descriptor
    if kind == "bf16":
        # Triton's own launcher cuts the low half off too.
        return lambda value: (struct.pack("f", value)[2:],)
    if kind.startswith("f"):
        return lambda value: (float(value),)
    return lambda value: (int(value),)


class Launcher:
    """Triton makes one for each kernel that it has compiled."""

    def __init__(self, source: Any, metadata: Any) -> None:
        self._convert = _converter(tuple(source.signature.values()))
        self._group = metadata.num_warps * metadata.warp_size
        self._lds_bytes = metadata.shared
        self._is_cooperative = bool(metadata.launch_cooperative_grid)
        # After its own arguments a kernel takes one or both of these, depending on the version.
        self._scratch_bytes = [
            getattr(metadata, name, 0) for name in ("global_scratch_size", "profile_scratch_size")
        ]

    def __call__(
        self,
        x: int,
        y: int,
        z: int,
        stream: object,
        kernel: Kernel,
        packed_metadata: object,
        launch_metadata: object,
        enter_hook: Callable[[object], None] | None,
        exit_hook: Callable[[object], None] | None,
        *values: object,
    ) -> None:
        if enter_hook is not None:
            enter_hook(launch_metadata)
        if groups := x * y * z:
            self._launch(kernel, [*self._convert(values)], (x * self._group, y, z), groups)
        if exit_hook is not None:
            exit_hook(launch_metadata)

    def _launch(
        self, kernel: Kernel, arguments: list[object], grid: tuple[int, int, int], groups: int
    ) -> None:
        scratch = self._scratch_bytes[: kernel._on_own_device().arguments - len(arguments)]
        arguments += [_scratch(groups * size) if size else None for size in scratch]
        launch = Launch(
            grid=grid,
            group=self._group,
            dynamic_lds=self._lds_bytes,
            cooperative=self._is_cooperative,
            also=[_pointer(tensor) for tensor in shared.get()],
        )
        if (seconds := predictions.get()) is None:
            kernel(*arguments, **launch)
        else:
            seconds.append(predict(kernel, *arguments, **launch))


def _scratch(size: int) -> object:
    """Zeros at the start of a page, which is aligned for anything."""
    return mmap.mmap(-1, size)
