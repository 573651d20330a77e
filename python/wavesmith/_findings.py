"""What the checker reports."""

import json
from dataclasses import dataclass, field
from typing import Self


@dataclass(frozen=True)
class Frame:
    """A function, and the line of it that an instruction belongs to or was called from."""

    function: str
    file: str
    line: int


@dataclass(frozen=True)
class Instruction:
    """An instruction that has a part in a finding."""

    role: str
    address: int
    text: str
    file: str | None
    line: int | None
    waves: str | None
    """In a run, the waves or the work-item that ran it."""
    stack: tuple[Frame, ...]
    """Its function, then those that it was inlined into."""


@dataclass(frozen=True)
class Finding:
    """Something that would go wrong on the hardware. It prints as `wavesmith check` prints it."""

    kind: str
    function: str
    name: str
    """The function, demangled."""
    message: str
    instructions: tuple[Instruction, ...]
    fix: str | None
    count: int
    """How many findings with one cause it stands for."""
    also: tuple[str, ...]
    """The lines that only the others of those name."""
    text: str = field(repr=False)

    @classmethod
    def _from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        for one in fields["instructions"]:
            one["stack"] = tuple(Frame(**frame) for frame in one["stack"])
        fields["also"] = tuple(fields["also"])
        fields["instructions"] = tuple(Instruction(**one) for one in fields["instructions"])
        return cls(**fields)

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Report:
    """The result of `check`."""

    findings: list[Finding]
    warnings: list[Finding]
    """Precautions that the code leaves out, and that may do no harm."""

    def __str__(self) -> str:
        parts = [f"warning: {warning}" for warning in self.warnings]
        return "\n\n".join(parts + (list(map(str, self.findings)) or ["no findings"]))
