"""Loops, futures, timers and pools, beside Netty and the JDK."""
import os
from collections.abc import Iterator
from statistics import median

from harness import Bench, Row
from java_peers import JAVA_PACKAGES, figures_of, java_program

PACKAGES = JAVA_PACKAGES
CPUS = len(os.sched_getaffinity(0))
# With a million timers, the collector decides Netty's figure, so the default one is shown too.
UNTUNED = "Netty, default JVM options"
# The row's name, the programs' name for it, their size argument, and the peer.
CASES = [
    ("execute from another thread", "outside", 0, "Netty"),
    ("execute from the loop itself", "inside", 0, "Netty"),
    ("submit and wait, round trip", "round-trip", 0, "Netty"),
    ("cancel and schedule, 1,000 timers", "timers", 1_000, "Netty"),
    ("cancel and schedule, 1,000,000 timers", "timers", 1_000_000, "Netty"),
    ("cancel and schedule, 1,000,000 timers", "timers", 1_000_000, UNTUNED),
    ("promise: create, listen, complete", "promises", 0, "Netty"),
    ("pool execute, 1 worker", "pool", 1, "ThreadPoolExecutor"),
    ("pool execute, 2 workers", "pool", 2, "ThreadPoolExecutor"),
    ("scheduled pool: schedule and cancel", "pool-timers", 1_000, "ScheduledThreadPoolExecutor"),
    ("fork-join, fine-grained recursion", "fork-join", CPUS, "ForkJoinPool"),
]


def run(bench: Bench) -> Iterator[Row]:
    ours = [bench.program("tests/bench/executors/executor_costs")]
    tuned, untuned = (java_program(bench, "ExecutorCosts", choice) for choice in (True, False))
    for case, name, size, peer in CASES:
        if not bench.wants(case):
            continue
        theirs = untuned if peer == UNTUNED else tuned
        arguments = [name, size, bench.seconds or 0.5]
        # Taking turns exposes both to the same drift in the machine.
        pairs = [figures_of([*ours, *arguments]) + figures_of([*theirs, *arguments])
                 for _ in range(bench.repeat or 3)]
        our_ns, their_ns = (median(column) for column in zip(*pairs))
        yield Row(case, "ns", our_ns, their_ns, peer, lower_is_better=True)
