"""Triton wants a compiler from each back end. Ours takes no target, so AMD's own does the work."""

from triton.backends.compiler import BaseBackend, GPUTarget


class NoCompiler(BaseBackend):
    @staticmethod
    def supports_target(target: GPUTarget) -> bool:
        return False


# Triton refuses to start if the class is abstract, and its methods differ between versions.
NoCompiler.__abstractmethods__ = frozenset()
