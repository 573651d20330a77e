"""Importing this makes Triton compile for an AMD GPU, and run its kernels on Wavesmith."""

from collections.abc import Iterator
from contextlib import contextmanager

import triton

from ._triton import launcher as _launcher
from ._triton.driver import Driver as _Driver

__all__ = ["sharing"]

_Driver.is_imported = True
triton.runtime.driver.set_active(_Driver())


@contextmanager
def sharing(*tensors: object) -> Iterator[None]:
    """Lets kernels use these tensors too, by addresses that they find in memory."""
    token = _launcher.shared.set((*_launcher.shared.get(), *tensors))
    try:
        yield
    finally:
        _launcher.shared.reset(token)
