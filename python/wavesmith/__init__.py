"""Run AMD GPU kernels on arrays, with or without the hardware.

>>> add = wavesmith.load("vector_add.s", target="gfx942")["vector_add"]
>>> add(out, a, b, 1000, grid=1000)
"""

from ._defaults import default_target, use, using
from ._errors import CheckError, Diagnostic, Fault, SourceError, SourceWarning, Span
from ._findings import Finding, Frame, Instruction, Report
from ._module import Kernel, Module, load
from ._native import VERSION as __version__
from ._native import Local, Shared
from ._tools import Analysis, Disassembly, KernelAnalysis, analyze, check, disassemble, predict
from ._work_queue import Ticket, WorkQueue

__all__ = [
    "Analysis",
    "CheckError",
    "Diagnostic",
    "Disassembly",
    "Fault",
    "Finding",
    "Frame",
    "Instruction",
    "Kernel",
    "KernelAnalysis",
    "Local",
    "Module",
    "Report",
    "Shared",
    "SourceError",
    "SourceWarning",
    "Span",
    "Ticket",
    "WorkQueue",
    "__version__",
    "analyze",
    "check",
    "default_target",
    "disassemble",
    "load",
    "predict",
    "use",
    "using",
]
