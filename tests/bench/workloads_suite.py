"""What programs do besides echo, each beside plain echo of the same bytes."""
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from channels_apps import CLIENT, SERVER, Apps, busy_ns, output_of, result_in
from echo_rig import Command, Sample
from echo_suite import take_samples
from harness import Bench, Row

PACKAGES = ["openssl"]
MEMORY_MB = 512
# Connections, and the bytes of a request and of its reply.
PROXIED = [(200, 330), (8, 45_000)]


@dataclass
class Case:
    """`server` and `life` are arguments of workloads/main.c. A message is a run of units."""

    name: str
    server: str
    conns: int
    unit_bytes: int
    units: int = 1
    life: str = "keep"

    @property
    def title(self) -> str:
        count = f"{self.units} x " if self.units > 1 else ""
        return f"{self.name}, {count}{self.unit_bytes:,} B"


CASES = [
    *(Case(f"new reply by {call}", server, 200, size)
      for call, server in (("mr_buf_new", "new"), ("mr_buf_alloc", "heap"),
                           ("mr_write_bytes", "bytes")) for size in (90, 1_150)),
    Case("small writes", "units", 200, 23, 30),
    Case("small writes", "units", 50, 310, 45),
    Case("large write of bytes", "units", 8, 70_000),
    Case("large write of bytes", "units", 3, 1_000_000),
    Case("large write of a buffer", "slice", 8, 70_000),
    Case("large write of a buffer", "slice", 3, 1_000_000),
    Case("large write of a chain", "chain", 8, 3_500, 20),
    Case("large write of a chain", "chain", 3, 50_000, 20),
    Case("from another thread", "thread", 500, 90),
    Case("from another thread", "thread", 50, 12_000),
    Case("framer, pipelined", "framed", 200, 37, 25),
    Case("framer, pipelined", "framed", 20, 2_700, 12),
    Case("outgoing connect", "echo", 100, 90, life="reconnect"),
    Case("outgoing connect", "echo", 100, 7_000, life="reconnect"),
    Case("TLS records", "tls", 200, 90),
    Case("TLS records", "tls", 50, 5_300),
    Case("TLS records", "tls", 4, 250_000),
    Case("TLS full handshake", "tls", 10, 90, life="reconnect"),
    Case("TLS resumed handshake", "tls", 10, 90, life="resume"),
]


class Workloads:
    def __init__(self, bench: Bench, folder: Path) -> None:
        self.bench = bench
        self.apps = Apps(bench)
        self.rig = self.apps.rig
        self.seconds = bench.seconds or 0.3
        self.workload = bench.program("tests/bench/workloads/workload")
        self.pem = folder / "bench.pem"
        self.output("openssl", "req", "-x509", "-newkey", "ec", "-noenc",
                    "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", "/CN=*.bench.test",
                    "-keyout", self.pem, "-out", self.pem)

    def output(self, *command: object) -> str:
        """With OpenSSL's own defaults, whatever key exchange the system prefers."""
        return output_of(self.rig.server_cpu, "env", "OPENSSL_CONF=/dev/null", *map(str, command))

    def openssl_ns(self, case: Case) -> float:
        work = {"keep": ("cipher", case.unit_bytes), "reconnect": ("full", self.pem),
                "resume": ("resumed", self.pem)}[case.life]
        return float(self.output(self.bench.program("tests/bench/workloads/openssl_alone"),
                                 self.seconds, *work))

    def sample(self, case: Case) -> Sample:
        # Less the device.
        eal = self.rig.eal(self.rig.server_cpu, MEMORY_MB, "")[:-2]
        sample = result_in(self.output(
            self.workload, *eal, "--", case.server, case.life, case.conns, case.unit_bytes,
            case.units, self.seconds, self.rig.load_cpu, self.pem))
        return {**sample, "openssl": self.openssl_ns(case) if case.server == "tls" else 0}

    def row(self, case: Case) -> Row:
        if case.server == "thread":
            placement, ns = self.apps.median_in_one_placement(lambda: self.sample(case))
        else:
            ns = self.apps.median_of(lambda: self.sample(case))
        ours, theirs, peer, remark = ns["named_server"], ns["echo_server"], "plain echo", ""
        if case.server == "echo":
            ours, peer = ns["named_client"], "accepting"
        elif case.server == "tls":
            theirs, peer = theirs + ns["openssl"], "echo + OpenSSL"
            remark = f"OpenSSL alone: {ns['openssl']:,.0f}"
        elif case.server == "thread":
            remark = f"{placement}, and {ns['thread']:,.0f} on that thread"
        return Row(case.title, "ns", ours, theirs, peer, True, remark)

    def proxy_row(self, name: str, conns: int, size: int) -> Row:
        """l4proxy handles each message twice, so l4echo's time is doubled."""
        ends: Command = [self.bench.program("tests/bench/apps/both_ends"), "--port", "8080",
                         "--to", f"{SERVER}:7", "--ms", str(round(2000 * self.seconds)),
                         "--conns", str(conns), "--request", str(size), "--reply", str(size)]
        l4proxy = self.bench.program("apps/l4proxy/l4proxy")

        def measure(*server: str | Path) -> Sample:
            return self.apps.placed(lambda: self.apps.over_memif(
                [*server, "--port", "7", "--stats", "--drain", "0"], ends,
                lambda served, client: {"ns": busy_ns(served) / result_in(client)["requests"]}))

        placement, samples = take_samples({
            "l4proxy": lambda: measure(l4proxy, "--upstream", f"{CLIENT}:8080"),
            "l4echo": lambda: measure(self.apps.echo.l4echo),
        }, self.apps.echo.repeat)
        ours, theirs = (median(sample["ns"] for sample in each) for each in samples.values())
        return Row(name, "ns", ours, 2 * theirs, "l4echo, twice", True, f"{placement}, over memif")


def run(bench: Bench) -> Iterator[Row]:
    cases = [case for case in CASES if bench.wants(case.title)]
    proxied = {name: (conns, size) for conns, size in PROXIED
               if bench.wants(name := f"l4proxy, {size:,} B")}
    if not cases and not proxied:
        return
    with tempfile.TemporaryDirectory(prefix="workloads") as folder:
        workloads = Workloads(bench, Path(folder))
        yield from map(workloads.row, cases)
        for name, (conns, size) in proxied.items():
            yield workloads.proxy_row(name, conns, size)
