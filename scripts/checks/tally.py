"""Counts test cases across stages, and names those that did not pass."""
from dataclasses import dataclass, field


class StageError(Exception):
    """The stage cannot go on. The message is shown as it is."""


@dataclass
class Tally:
    passed: int = 0
    failed: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def add(self, stage: str, other: "Tally") -> None:
        self.passed += other.passed
        self.failed += [f"{stage}: {name}" for name in other.failed]
        self.skipped += [f"{stage}: {name}" for name in other.skipped]

    def __str__(self) -> str:
        return f"{self.passed} passed, {len(self.failed)} failed, {len(self.skipped)} skipped"
