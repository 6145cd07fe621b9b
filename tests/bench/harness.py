"""What a benchmark suite is given, and what it gives back.

A suite is a module NAME_suite.py in this folder; `scripts/bench NAME` finds it by that name.

    '''The first line of the docstring appears in --help.'''
    PACKAGES = ["libfoo-dev"]     # optional: installed only when this suite runs

    def run(bench: Bench) -> Iterator[Row]:
        program = bench.program("tests/bench/foo/bench_foo")
        if bench.wants("small writes"):
            yield Row("small writes", "M/s", ours=9.1, peer=4.2, peer_name="foo")

It runs in a private network namespace with loopback up. It raises BenchError if it cannot
measure, and prints nothing to stdout: remarks go through `note`.
"""
import fnmatch
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class BenchError(Exception):
    """A measurement could not be made, or its results were wrong."""


@dataclass
class Row:
    """One case beside one peer. A case with two peers gives two rows."""

    case: str
    unit: str
    ours: float
    peer: float | None = None
    peer_name: str | None = None
    lower_is_better: bool = False
    remark: str = ""
    # Further keys for the row's JSON object.
    details: dict[str, object] = field(default_factory=dict)

    @property
    def ratio(self) -> float | None:
        """Over 1 means that we are ahead."""
        if self.peer is None:
            return None
        over, under = (self.peer, self.ours) if self.lower_is_better else (self.ours, self.peer)
        return over / under if under else None


@dataclass
class Bench:
    """The command line's options, and the optimised build."""

    build: Path
    patterns: list[str]
    # None where the user left the choice to the suite.
    seconds: float | None
    repeat: int | None
    # Outside echo servers: each one's command, by name.
    peers: dict[str, list[str]] = field(default_factory=dict)

    def wants(self, case: str, by_default: bool = True) -> bool:
        """Whether --case selects this case, or without --case, `by_default`."""
        if not self.patterns:
            return by_default
        return any(fnmatch.fnmatchcase(case, f"*{pattern}*") for pattern in self.patterns)

    def program(self, target: str) -> Path:
        """Builds a meson target, named by its path in the build folder, and returns that path."""
        ninja = subprocess.run(["ninja", "-C", self.build, target], text=True,
                               stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        if ninja.returncode:
            raise BenchError(f"cannot build {target}:\n{ninja.stdout}")
        return self.build / target


def note(text: str) -> None:
    print(f"bench: {text}", file=sys.stderr, flush=True)
