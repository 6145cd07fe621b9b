"""The stack alone: nanoseconds for each echo, on frames replayed from memory with no driver."""
import os
import subprocess
from collections.abc import Iterator

from harness import Bench, BenchError, Row

STAGES = ("parse and find", "TCP input and handler", "output")
# Connections, message size, the clients' TCP options, and the step between their addresses.
CASES = {
    "64 B, 1,024 connections": (1_024, 64, "plain", 251),
    "the same with timestamps, SACK and scaling": (1_024, 64, "linux", 251),
    "300 B, 1,024 connections": (1_024, 300, "linux", 251),
    "1,400 B, 1,024 connections": (1_024, 1_400, "linux", 251),
    "64 B, 102,400 connections": (102_400, 64, "plain", 251),
    "the same from consecutive addresses": (102_400, 64, "plain", 1),
}


def run(bench: Bench) -> Iterator[Row]:
    replay = bench.program("tests/bench/stack/replay")
    eal = ["--lcores", f"0@{max(os.sched_getaffinity(0))}", "--no-pci", "--no-huge", "-m", "256",
           "--no-shconf", "--no-telemetry", "--log-level=error"]

    def sample(case: tuple[int, int, str, int]) -> list[float]:
        done = subprocess.run([replay, *eal, "--", *map(str, case), str(bench.seconds or 1)],
                              capture_output=True, text=True, timeout=120)
        if done.returncode:
            raise BenchError(f"replay failed on {case}:\n{done.stderr}")
        return [float(word) for word in done.stdout.split()]

    for name, case in CASES.items():
        if bench.wants(name):
            samples = sorted(sample(case) for _ in range(bench.repeat or 3))
            total, *parts = samples[len(samples) // 2]
            stages = dict(zip(STAGES, parts))
            yield Row(name, "ns", total, lower_is_better=True, details={"stages": stages},
                      remark=", ".join(f"{stage} {ns:.0f}" for stage, ns in stages.items()))
