"""The flow table beside rte_hash: bursts of lookups, and memory."""
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import Bench, BenchError, Row

PEERS = {"rte_hash": "rte_hash, CRC", "rte_hash-keyed": "rte_hash, keyed"}
MEMORY_MB = 640


def has_hugepages() -> bool:
    free = Path("/sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages")
    return free.exists() and 2 * int(free.read_text()) >= MEMORY_MB


def measure(command: list[str]) -> tuple[float, float]:
    """Returns millions of lookups a second, and bytes for each flow."""
    done = subprocess.run(command, text=True, capture_output=True)
    if done.returncode:
        raise BenchError(f"{' '.join(command)} failed:\n{done.stderr}")
    rate, size = done.stdout.split()[-2:]
    return float(rate), float(size)


def run(bench: Bench) -> Iterator[Row]:
    huge = has_hugepages()
    remark = "hugepages" if huge else "no hugepages"
    for flows in (1_000, 1_000_000):
        case = f"{flows:,} flows"
        if not bench.wants(case):
            continue
        start = [str(bench.program("tests/bench/flows/lookups")), "--no-pci", "--no-telemetry",
                 "--log-level=error", f"-m{MEMORY_MB}",
                 *(["--in-memory"] if huge else ["--no-huge", "--no-shconf"]), "--"]
        rounds = [{kind: measure([*start, kind, str(flows), str(bench.seconds or 0.5)])
                   for kind in ("table", *PEERS)} for _ in range(bench.repeat or 3)]
        rates = {kind: statistics.median(each[kind][0] for each in rounds) for kind in rounds[0]}
        for kind, name in PEERS.items():
            yield Row(f"{case}, lookups", "M/s", rates["table"], rates[kind], name, remark=remark)
        yield Row(f"{case}, table memory", "B/flow", rounds[0]["table"][1],
                  rounds[0]["rte_hash"][1], "rte_hash", lower_is_better=True)
