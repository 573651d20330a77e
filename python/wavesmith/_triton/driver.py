"""What Triton asks of a GPU's driver."""

import os
from collections.abc import Callable
from typing import Any

from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase

from .. import _native, default_target, load
from .._module import Kernel, Module
from . import benchmark
from .launcher import Launcher

_USUAL_TARGET = "gfx942"

# Triton keeps compiled kernels by the number of the device, so each target gets its own.
_targets: list[str] = []


def _target() -> str:
    return default_target() or _USUAL_TARGET


class Utils:
    def load_binary(
        self, name: str, code_object: bytes, lds_bytes: int, device: int
    ) -> tuple[Module, Kernel, int, int, int]:
        """Also gives the VGPRs, the spilled dwords, and the most work-items of a group."""
        module = load(code_object, target=_targets[device])
        loaded = module[name]._on_own_device()
        return module, module[name], loaded.vgprs, loaded.scratch_bytes // 4, loaded.max_group_items

    def unload_module(self, module: Module) -> None:
        """It is unloaded when Triton drops it."""

    def get_device_properties(self, device: int | None = None) -> dict[str, int | str]:
        """The index of PyTorch's CPU device is `None`."""
        target = _targets[device] if device is not None and device < len(_targets) else _target()
        chip = _native.Chip(target)
        return {
            "arch": chip.processor,
            "warpSize": chip.wave_lanes,
            "max_shared_mem": chip.lds_bytes,
            # HIP's `regsPerBlock`, which leaves CDNA's accumulation registers out.
            "max_num_regs": 64 << 10,
            "multiprocessor_count": chip.compute_units,
            "max_threads_per_sm": chip.waves_per_unit * chip.wave_lanes,
            "cooperativeLaunch": 1,
        }


class Driver(DriverBase):
    is_imported = False
    """Whether the program has imported `wavesmith.triton`."""

    def __init__(self) -> None:
        self.utils, self.launcher_cls = Utils(), Launcher

    @classmethod
    def is_active(cls) -> bool:
        # `wavesmith exec` names a target too, but there Triton is to use HIP.
        is_under_exec = "WAVESMITH_GPUS" in os.environ
        return cls.is_imported or (default_target() is not None and not is_under_exec)

    def get_current_target(self) -> GPUTarget:
        chip = _native.Chip(_target())
        return GPUTarget("hip", chip.processor, chip.wave_lanes)

    def get_current_device(self) -> int:
        target = _target()
        if target not in _targets:
            _targets.append(target)
        return _targets.index(target)

    def set_current_device(self, device: int | None) -> None:
        """The target decides."""

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def map_python_to_cpp_type(self, ty: str) -> str:
        from triton.backends.amd.driver import ty_to_cpp

        return str(ty_to_cpp(ty))

    def get_benchmarker(self) -> Callable[..., list[float]]:
        return benchmark.predicted

    def get_device_interface(self) -> type[benchmark.DeviceInterface]:
        return benchmark.DeviceInterface

    def get_empty_cache_for_benchmark(self) -> None:
        """There is no GPU's cache to flush."""

    def clear_cache(self, cache: None) -> None:
        """As above."""


# Triton refuses to start if the class is abstract, as a later version's new method would make it.
Driver.__abstractmethods__ = frozenset()
