"""A back end of Triton, which finds it through an entry point.

Every program that imports Triton therefore imports `compiler` and `driver`, while Triton itself is
only half imported. So those two use as little of it as they can, and must not fail with any of its
versions.
"""
