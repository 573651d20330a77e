"""Feeds jobs to a kernel that stays resident."""

from collections.abc import Iterable
from struct import Struct
from types import TracebackType
from typing import Any, Self, TypeAlias

from . import _native

Sizes: TypeAlias = int | tuple[int, ...] | list[int]


def _layout(format: str) -> tuple[Struct, int | None]:
    """How to pack it, and its size. A word has a place of its own in a slot, and no size."""
    layout = Struct("I" if format == "word" else format)
    return layout, None if format == "word" else layout.size


class Ticket:
    """The claim on one job's reply."""

    def __init__(self, native: _native.Ticket, reply: Struct) -> None:
        self._native, self._reply = native, reply

    def is_ready(self) -> bool:
        return self._native.is_ready()

    def wait(self) -> Any:
        """The reply's only field, or a tuple of its fields."""
        fields = self._reply.unpack(self._native.wait())
        return fields[0] if len(fields) == 1 else fields


class WorkQueue:
    """A resident kernel that answers each job with a reply. `Kernel.start` makes one.

    Any number of threads may submit. A `with` block finishes it, or on an exception stops it.
    """

    def __init__(
        self,
        kernel: _native.Kernel,
        arguments: tuple[object, ...],
        grid: Sizes,
        group: Sizes | None,
        job: str,
        reply: str,
        capacity: int,
    ) -> None:
        (self._job, job_size), (self._reply, reply_size) = _layout(job), _layout(reply)
        sizes = (job_size, reply_size)
        self._native = _native.WorkQueue(kernel, arguments, grid, group, capacity, sizes)

    def submit(self, *fields: object) -> Ticket:
        """Submits a job. It blocks while the queue is full."""
        return Ticket(self._native.submit(self._job.pack(*fields)), self._reply)

    def call(self, *fields: object) -> Any:
        """Submits a job, and waits for its reply."""
        return self.submit(*fields).wait()

    def call_batch(self, jobs: Iterable[object]) -> list[Any]:
        """The replies to any number of jobs. A job is its only field, or a tuple of its fields."""
        tickets = [
            self.submit(*job) if isinstance(job, tuple) else self.submit(job) for job in jobs
        ]
        return [ticket.wait() for ticket in tickets]

    def share(self, array: object) -> _native.Shared:
        """Opens an array to the kernel for as long as the result, which has its address, lives."""
        return self._native.share(array)

    def finish(self) -> None:
        """Waits until the kernel has answered all jobs and left."""
        self._native.finish()

    def stop(self) -> None:
        """Ends the kernel where it is."""
        self._native.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            if error is None:
                self.finish()
        finally:
            self.stop()
