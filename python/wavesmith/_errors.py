"""The exceptions. The native module makes the first two, from a text and JSON."""

import json
from dataclasses import dataclass
from typing import Literal

from ._findings import Finding


class _Explained(Exception):
    """Its first argument is its message, and the others are details."""

    def __str__(self) -> str:
        return str(self.args[0])


class Fault(_Explained, RuntimeError):
    """A kernel ended early, as by a stray access. The message is the whole report."""

    @property
    def finding(self) -> Finding | None:
        """The same as data, with the instruction and its line. A deadlock has none."""
        return Finding._from_json(self.args[1]) if self.args[1] else None


@dataclass(frozen=True)
class Span:
    """A part of a line of source. Lines and columns count from 1."""

    file: str
    line: int
    column: int
    end_column: int
    """The first column after it."""
    text: str
    """The whole line."""


@dataclass(frozen=True)
class Diagnostic:
    """A message of the assembler."""

    severity: Literal["error", "warning", "note"]
    message: str
    help: str | None
    span: Span | None
    chain: tuple[Span, ...]
    """The macro calls and includes that led there, innermost first."""


class SourceError(_Explained, ValueError):
    """A source does not build. The message is all that the assembler or the compiler said."""

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """The assembler's messages as data. A compiler's are only in the text."""
        return [
            Diagnostic(
                one["severity"],
                one["message"],
                one["help"],
                one["span"] and Span(**one["span"]),
                tuple(Span(**call) for call in one["chain"]),
            )
            for one in json.loads(self.args[1])
        ]


class SourceWarning(UserWarning):
    """What the assembler or the compiler said about a source that builds."""


class CheckError(_Explained, ValueError):
    """A source would be right here and wrong on the hardware, as when it lacks a wait."""

    @property
    def findings(self) -> list[Finding]:
        return list(self.args[1])
