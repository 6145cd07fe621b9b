"""What limits many cores and many connections; by name, 'ten million' and 'soak'."""
import json
import platform
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

from echo_rig import NEAR_NS, Rig, Workload, sizes_in
from harness import Bench, BenchError, Row, note
from scale_soak import soak_rows

PACKAGES = ["binutils"]
MILLION = 1_000_000
LCORES = (2, 8, 32)
PROJECTED_LCORES = (8, 32)
MASTER_BIT = 1
TEN_MILLION_MB = 4_608


class RoomyRig(Rig):
    """The echo rig, with memory for ten million connections at both ends."""

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        memory = sizes_in(Path("/proc/meminfo"))
        free = memory.get("HugePages_Free", 0) * memory.get("Hugepagesize", 0)
        self.hugepages = free >= TEN_MILLION_MB << 20

    def eal(self, cpu: int, megabytes: int, memif: str) -> list[str]:
        return super().eal(cpu, TEN_MILLION_MB, memif)


def pages(rig: Rig) -> str:
    return "hugepages" if rig.hugepages else "no hugepages"


class Scale:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.rig = Rig(bench)
        self.repeat = bench.repeat or 3
        self.costs = cache(self.measure_costs)

    def output(self, name: str, *words: object, hugepages: bool = True) -> list[str]:
        memory = (["--in-memory"] if hugepages and self.rig.hugepages else
                  ["--no-huge", "--no-shconf", "-m", "1024"])
        done = subprocess.run(
            ["timeout", "--signal=KILL", str(120 + (self.bench.seconds or 0)),
             # So that page faults come in the same turns in every run.
             "setarch", "--addr-no-randomize",
             self.bench.program(f"tests/bench/scale/{name}"), "--lcores",
             f"0@{self.rig.server_cpu}", "--no-pci", "--no-telemetry", "--log-level=error",
             *memory, "--", *map(str, words)], capture_output=True, text=True)
        if done.returncode:
            raise BenchError(f"{name} {words} ended with status {done.returncode}:\n{done.stderr}")
        return done.stdout.splitlines()

    def measure_costs(self, work: str, lcores: int) -> tuple[dict[str, float], str]:
        """The medians of master.c's figures, and where the two CPUs were."""
        samples, rtts = [], [self.rig.core_rtt_ns()]
        for _ in range(self.repeat):
            lines = self.output("master", work, lcores, self.rig.load_cpu,
                                self.bench.seconds or 0.2)
            samples.append(json.loads(lines[0]))
            rtts.append(self.rig.core_rtt_ns())
        placements = {"near" if rtt < NEAR_NS else "far" for rtt in rtts}
        return ({key: median(sample[key] for sample in samples) for key in samples[0]},
                placements.pop() if len(placements) == 1 else "moved")

    def cost_rows(self, case: str, work: str, lcores: int) -> Iterator[Row]:
        costs, placement = self.costs(work, lcores)
        yield Row(case, "ns", costs["master_ns"], lower_is_better=True,
                  remark=f"{placement}, {costs['burst']:.0f} a turn, "
                         f"workers {costs['worker_ns']:.0f} ns",
                  details={"placement": placement, **costs})

    def projection_rows(self, case: str, work: str, lcores: int) -> Iterator[Row]:
        costs, placement = self.costs(work, lcores)
        limits = {"the workers": (lcores - 1) * 1e3 / costs["worker_ns"]}
        if costs["master_ns"]:
            limits["the master"] = 1e3 / costs["master_ns"]
        limit = min(limits, key=limits.__getitem__)
        yield Row(case, "M/s", limits[limit],
                  remark=f"NOT MEASURED; no driver; bound by {limit}, {placement}")

    def function_at(self, offset: str) -> str:
        """The innermost function, or ?? if it is in a shared library."""
        return subprocess.check_output(
            ["addr2line", "-f", "-e", self.bench.build / "tests/bench/scale/sharing", offset],
            text=True).split()[0]

    def lines_row(self, case: str, lines: list[dict[str, Any]], touched: int) -> Row:
        places = Counter(self.function_at(line["written_at"]) for line in lines)
        return Row(case, "lines", len(lines), lower_is_better=True,
                   remark=", ".join([f"of {touched}",
                                     *(f"{name} {count}" for name, count in places.most_common())]),
                   details={"lines": lines})

    def sharing_rows(self, case: str, port: str) -> Iterator[Row]:
        if platform.machine() != "x86_64":
            note(f"{case}: NOT RUN, because the tracer needs x86-64")
            return
        for text in self.output("sharing", port, hugepages=False):
            trace = json.loads(text)
            name, lines, touched = f"{case}, {trace['phase']}", trace["shared"], trace["touched"]
            by_two = [line for line in lines if (line["writers"] & ~MASTER_BIT).bit_count() > 1]
            yield self.lines_row(f"{name}: two workers write", by_two, touched)
            if port == "rss":
                yield self.lines_row(f"{name}: shared otherwise",
                                     [line for line in lines if line not in by_two], touched)

    def turn_rows(self, case: str) -> Iterator[Row]:
        """A pause of the machine's does not come in the same turn of every run, and ours does."""
        runs = [[line.split("\t") for line in self.output("turns", MILLION)]
                for _ in range(self.repeat)]
        empty_us = max(int(run.pop()[1]) for run in runs) / 1e3
        ours: dict[str, list[int]] = {}
        anyones: dict[str, int] = {}
        for phase in zip(*runs):
            name, turns = phase[0][0], [list(map(int, text.split())) for _, text in phase]
            if len(set(map(len, turns))) > 1:
                raise BenchError(f"{name}: the runs took different numbers of turns")
            ours.setdefault(name, []).extend(map(min, zip(*turns)))
            anyones[name] = max(anyones.get(name, 0), *(max(each) for each in turns))
        for name, least in ours.items():
            yield Row(f"{case}: {name}", "us", max(least) / 1e3, lower_is_better=True,
                      remark=f"{len(least):,} turns, {sum(least) / 1e6:,.0f} ms; in any one run "
                             f"{anyones[name] / 1e3:,.0f} us")
        yield Row(f"{case}: an empty loop", "us", empty_us, lower_is_better=True,
                  remark=f"the machine's own pauses, in any one run; {pages(self.rig)}")

    def ten_million_rows(self, case: str) -> Iterator[Row]:
        rig, conns = RoomyRig(self.bench), 10 * MILLION
        l4echo = self.bench.program("apps/l4echo/l4echo")
        options = ["--addr", "10.0.0.1/8", "--port", "7", "--max-conns", str(conns)]
        held = rig.over_memif(lambda eal: [l4echo, *eal, "--", *options], Workload("hold", conns),
                              0.1)["memory_bytes"][1]
        yield Row(case, "bytes", held / conns, lower_is_better=True,
                  remark=f"each, of the whole process's {held / 2**20:,.0f} MiB; {pages(rig)}")


def run(bench: Bench) -> Iterator[Row]:
    # The name, whether it runs by default, what measures it, and that function's other arguments.
    cases: list[tuple[str, bool, Callable[..., Iterator[Row]], tuple[object, ...]]] = [
        *((f"master: {name}, {lcores} lcores", True, Scale.cost_rows, (work, lcores))
          for name, work in (("admit a flow", "admit"), ("admit by a callback", "callback"),
                             ("refuse a flow", "refuse"),
                             ("steer and relay an echo", "steer")) for lcores in LCORES),
        *((f"projection: {name}, {lcores} lcores", True, Scale.projection_rows, (work, lcores))
          for name, work in (("echoes", "echo"), ("connections", "admit"),
                             ("echoes, one queue", "steer")) for lcores in PROJECTED_LCORES),
        ("lines: RSS", True, Scale.sharing_rows, ("rss",)),
        ("lines: one queue", True, Scale.sharing_rows, ("one-queue",)),
        ("longest turn", True, Scale.turn_rows, ()),
        ("ten million connections held", False, Scale.ten_million_rows, ()),
    ]
    wanted = [case for case in cases if bench.wants(case[0], case[1])]
    if wanted:
        scale = Scale(bench)
        for name, _, rows, arguments in wanted:
            yield from rows(scale, name, *arguments)
    if bench.wants("soak", by_default=False):
        yield from soak_rows(bench)
