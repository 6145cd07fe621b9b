"""Framers and the pipeline beside Netty's; l4proxy, TLS and l4load beside their peers."""
from collections.abc import Iterator
from statistics import median

import channels_apps
from harness import Bench, Row
from java_peers import JAVA_PACKAGES, figures_of, java_program

PACKAGES = [*JAVA_PACKAGES, *channels_apps.PACKAGES]
# The row's name, the programs' name for it, and their size argument.
CASES = [
    *((f"{name} framer, {size:,} B frames", name, size)
      for name in ("length", "line", "delimiter", "fixed") for size in (64, 16384)),
    ("pass-through handler, each of 8", "pass", 8),
]


def pipeline_rows(bench: Bench) -> Iterator[Row]:
    cases = [case for case in CASES if bench.wants(case[0])]
    if not cases:
        return
    ours = [bench.program("tests/bench/channels/framer_costs")]
    theirs = java_program(bench, "FramerCosts", folder_name="channels")
    for case, name, size in cases:
        arguments = [name, size, bench.seconds or 0.5]
        pairs = [figures_of([*ours, *arguments]) + figures_of([*theirs, *arguments])
                 for _ in range(bench.repeat or 3)]
        our_ns, their_ns = (median(column) for column in zip(*pairs))
        yield Row(case, "ns", our_ns, their_ns, "Netty", lower_is_better=True)


def run(bench: Bench) -> Iterator[Row]:
    yield from pipeline_rows(bench)
    yield from channels_apps.run(bench)
