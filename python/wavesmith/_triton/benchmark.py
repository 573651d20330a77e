"""Times for `triton.testing.do_bench`, and for the autotuner."""

import time
from collections.abc import Callable, Sequence

from .launcher import predictions


class Event:
    """A launch has ended when its call returns, so an event is a reading of the host's clock."""

    def __init__(self, enable_timing: bool = False) -> None:
        self._seconds = 0.0

    def record(self, stream: object = None) -> None:
        self._seconds = time.perf_counter()

    def synchronize(self) -> None:
        """Nothing is running."""

    def elapsed_time(self, end: "Event") -> float:
        """In milliseconds."""
        return (end._seconds - self._seconds) * 1e3


class DeviceInterface:
    """As much of `torch.cuda` as `do_bench` uses."""

    Event = Event

    @staticmethod
    def synchronize(device: object = None) -> None:
        """Nothing is running."""


def predicted(launch: Callable[[], object], *, quantiles: Sequence[float]) -> list[float]:
    """The milliseconds that the kernels of `launch` would take on the card, for each quantile."""
    seconds: list[float] = []
    token = predictions.set(seconds)
    try:
        launch()
    finally:
        predictions.reset(token)
    return [sum(seconds) * 1e3 for _ in quantiles]
