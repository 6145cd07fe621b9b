"""l4echo on one core over memif, beside a reflector, the kernel's epoll and any --peer."""
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from statistics import median

from echo_rig import LOAD_MB, SERVER_MB, Rig, Sample, Workload, most_kernel_connections
from harness import Bench, BenchError, Row, note
from outside_peers import fill_in

OURS, REFLECTOR, KERNEL = "l4echo", "reflector", "kernel epoll"
DEFAULT_MAX_CONNS = 65_536
MEMORY_CASE = "memory per idle connection"
MEMORY_CONNS = (100_000, 400_000)
KERNEL_MEMORY_CONNS = 100_000


@dataclass
class Figure:
    key: str
    unit: str
    scale: float = 1
    suffix: str = ""
    lower_is_better: bool = False

    def of(self, samples: list[Sample]) -> float:
        return float(median(sample[self.key] for sample in samples)) * self.scale


@dataclass
class Case:
    name: str
    work: Workload
    figures: list[Figure]
    by_default: bool = True


RATE = Figure("per_second", "M/s", 1e-6)
ROUND_TRIPS = [Figure(f"{share}_us", "us", 1, f", round trip {share}", lower_is_better=True)
               for share in ("p50", "p99")]
CASES = [
    Case("64 B, 1 connection", Workload("echo", 1), [RATE, *ROUND_TRIPS]),
    *(Case(f"64 B, {conns:,} connections", Workload("echo", conns), [RATE])
      for conns in (64, 1_000, 10_000, 100_000)),
    Case("a million connections", Workload("echo", 1_000_000), [RATE], by_default=False),
    Case("1,400 B, 1,000 connections", Workload("echo", 1_000, 1_400), [RATE]),
    Case("bulk, 4 connections", Workload("bulk", 4, 1_460), [Figure("gbit_s", "Gbit/s")]),
    Case("churn: connect, echo, close", Workload("churn", 256), [RATE]),
    Case("UDP 64 B, 1,000 flows", Workload("udp", 1_000), [RATE]),
]


def placed(samples: list[Sample], placement: str) -> list[Sample]:
    return [sample for sample in samples if sample["placement"] == placement]


def take_samples(contenders: dict[str, Callable[[], Sample]],
                 repeat: int) -> tuple[str, dict[str, list[Sample]]]:
    """Takes turns until all have `repeat` samples in one placement, or it seems hopeless."""
    samples: dict[str, list[Sample]] = {name: [] for name in contenders}

    def fewest(placement: str) -> tuple[int, int]:
        counts = [len(placed(each, placement)) for each in samples.values()]
        return min(counts), sum(counts)

    placement = "far"
    for _ in range(2 * repeat + 3):
        for name, measure in contenders.items():
            if len(placed(samples[name], placement)) < repeat:
                samples[name].append(measure())
        placement = max(("far", "near"), key=fewest)
        if fewest(placement)[0] >= repeat:
            break
    if not fewest(placement)[0]:
        raise BenchError("the host kept moving the cores, so no two runs can be compared")
    return placement, {name: placed(each, placement) for name, each in samples.items()}


def troubles(name: str, samples: list[Sample]) -> list[str]:
    totals = {key: sum(sample[key] for sample in samples)
              for key in ("stalls", "retransmits", "out_of_order")}
    return [f"{name}: {total:,} {key}" for key, total in totals.items() if total]


class Echo:
    def __init__(self, bench: Bench) -> None:
        self.rig = Rig(bench)
        self.l4echo = bench.program("apps/l4echo/l4echo")
        self.peers = bench.peers
        if taken := self.peers.keys() & {OURS, REFLECTOR, KERNEL}:
            raise BenchError(f"--peer {taken.pop()}: that name is in use; choose another")
        self.seconds = bench.seconds or 3.0
        self.repeat = bench.repeat or 3
        self.pages = "hugepages" if self.rig.hugepages else "no hugepages"

    def ours(self, work: Workload, seconds: float) -> Sample:
        # The clients acknowledge only with their next message, which can be seconds later.
        options = ["--addr", "10.0.0.1/16", "--port", "7", "--tcp-rto-min", "5000",
                   "--max-conns", str(max(work.conns, DEFAULT_MAX_CONNS))]
        if work.ipv6:
            options += ["--addr", "2001:db8::a00:1/64"]
        if work.flood:
            options += ["--gateway", "10.0.1.1"]
        return self.rig.over_memif(lambda eal: [self.l4echo, *eal, "--", *options], work, seconds)

    def timed_rows(self, case: Case) -> Iterator[Row]:
        rig, work = self.rig, case.work
        contenders: dict[str, Callable[[], Sample]] = {
            OURS: lambda: self.ours(work, self.seconds),
            REFLECTOR: lambda: rig.over_memif(lambda eal: [rig.programs["reflect"], *eal], work,
                                              self.seconds),
        }
        if work.mode != "udp":
            for name, command in self.peers.items():
                contenders[name] = partial(rig.over_memif, partial(fill_in, command, work), work,
                                           self.seconds)
        if work.conns <= most_kernel_connections():
            contenders[KERNEL] = lambda: rig.over_loopback(work, self.seconds)
        else:
            note(f"{case.name}: NO KERNEL BASELINE, because a process may open only "
                 f"{most_kernel_connections():,} sockets here; raise `ulimit -Hn`")

        placement, samples = take_samples(contenders, self.repeat)
        ours = samples.pop(OURS)
        for figure in case.figures:
            for peer, theirs in samples.items():
                remarks = [placement, self.pages, *troubles(OURS, ours), *troubles(peer, theirs)]
                if (fewest := min(len(ours), len(theirs))) < self.repeat:
                    remarks.append(f"only {fewest} alike")
                yield Row(case.name + figure.suffix, figure.unit, figure.of(ours),
                          figure.of(theirs), peer, figure.lower_is_better, ", ".join(remarks),
                          {"placement": placement, "hugepages": rig.hugepages,
                           "our_samples": ours, "peer_samples": theirs})

    def memory_rows(self) -> Iterator[Row]:
        """Two processes with full tables of two sizes, so what is allocated at start counts."""
        few, many = MEMORY_CONNS
        small, large = (self.ours(Workload("idle", conns), 0.1)["memory_bytes"][1]
                        for conns in MEMORY_CONNS)
        each = (large - small) / (many - few)

        conns = min(KERNEL_MEMORY_CONNS, most_kernel_connections())
        empty, full = self.rig.over_loopback(Workload("idle", conns), 0.1)["memory_bytes"]
        details: dict[str, object] = {"hugepages": self.rig.hugepages}
        yield Row(MEMORY_CASE, "bytes", each, (full - empty) / conns / 2, KERNEL, True,
                  f"{self.pages}, the peer's is half the slab growth of both ends", details)
        yield Row("memory besides connections", "MiB", (small - each * few) / 2**20,
                  lower_is_better=True, remark=self.pages, details=details)


def run(bench: Bench) -> Iterator[Row]:
    cases = [case for case in CASES if bench.wants(case.name, case.by_default)]
    if not cases and not bench.wants(MEMORY_CASE):
        return
    echo = Echo(bench)
    note(f"echo: load on CPU {echo.rig.load_cpu}, server on CPU {echo.rig.server_cpu}, "
         f"{echo.pages}" + ("" if echo.rig.hugepages else
                            f" (reserve {SERVER_MB + LOAD_MB} MB of them to have them used)"))

    jobs = {case.name: echo.timed_rows(case) for case in cases}
    if bench.wants(MEMORY_CASE):
        jobs[MEMORY_CASE] = echo.memory_rows()
    failed = []
    for name, rows in jobs.items():
        try:
            yield from rows
        except BenchError as error:
            note(f"{name}: {error}")
            failed.append(name)
    if failed:
        raise BenchError(f"could not measure: {'; '.join(failed)}")
