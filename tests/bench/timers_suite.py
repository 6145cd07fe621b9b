"""How late a 1 ms timer fires, on an idle loop and under a task flood, beside Netty."""
from collections.abc import Iterator

from harness import Bench, Row
from java_peers import JAVA_PACKAGES, figures_of, java_program

PACKAGES = JAVA_PACKAGES
# The row's name, our loop's strategy, and how many tasks keep submitting themselves.
CASES = [
    ("idle polling loop", "polling", 0),
    ("idle sleeping loop", "sleeping", 0),
    ("task flood", "sleeping", 1_000),
]


def run(bench: Bench) -> Iterator[Row]:
    ours = bench.program("tests/bench/executors/timer_lateness")
    theirs = java_program(bench, "TimerLateness")
    samples = max(100, int(1000 * (bench.seconds or 2)))
    for case, strategy, flood in CASES:
        if not bench.wants(case):
            continue
        figures = zip(("p50", "p99"), figures_of([ours, strategy, flood, samples]),
                      figures_of([*theirs, flood, samples]))
        for share, our_us, their_us in figures:
            yield Row(f"{case}, lateness {share}", "us", our_us, their_us, "Netty",
                      lower_is_better=True)
