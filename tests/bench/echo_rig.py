"""One measurement of one echo server: the load on one CPU, the server on another."""
import json
import os
import re
import resource
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from harness import Bench, BenchError

NO_LINK = 3  # load's exit status while the server's port is not up
START_LIMIT_S = 30
OPEN_LIMIT_S = 120
SERVER_MB = 2048
LOAD_MB = 256
# A cache line's round trip is well under this between cores that share a cache, and well over
# it between those that do not.
NEAR_NS = 150
SPARE_DESCRIPTORS = 16

# The generator's JSON, with core_rtt_ns and placement, and in idle mode, memory_bytes.
Sample = dict[str, Any]
Command = Sequence[str | Path]


@dataclass(frozen=True)
class Workload:
    mode: str
    conns: int
    size: int = 64
    ipv6: bool = False
    # The kind of load_flood.c, and how many times the server's limit.
    flood: tuple[str, int] | None = None


def sizes_in(path: Path) -> dict[str, int]:
    """The numbers in a file like /proc/meminfo, with kB turned into bytes."""
    rows = (line.split() for line in path.read_text().splitlines())
    return {row[0].rstrip(":"): int(row[1]) * (1024 if row[-1] == "kB" else 1)
            for row in rows if len(row) > 1 and row[1].isdigit()}


def memory_of_children(pid: int) -> int:
    """Resident and hugepage bytes."""
    total = 0
    for path in Path("/proc").glob("[0-9]*/status"):
        try:
            status = sizes_in(path)
        except OSError:
            continue
        if status.get("PPid") == pid:
            total += status.get("VmRSS", 0) + status.get("HugetlbPages", 0)
    return total


def kernel_slab_bytes() -> int:
    return sizes_in(Path("/proc/meminfo"))["Slab"]


def most_kernel_connections() -> int:
    return resource.getrlimit(resource.RLIMIT_NOFILE)[1] - SPARE_DESCRIPTORS


class Rig:
    def __init__(self, bench: Bench) -> None:
        cpus = sorted(os.sched_getaffinity(0))
        if len(cpus) < 2:
            raise BenchError("two CPUs are needed: one for the load and one for the server")
        self.load_cpu, self.server_cpu = cpus[:2]
        memory = sizes_in(Path("/proc/meminfo"))
        free = memory.get("HugePages_Free", 0) * memory.get("Hugepagesize", 0)
        self.hugepages = free >= (SERVER_MB + LOAD_MB) << 20
        self.programs = {name: bench.program(f"tests/bench/echo/{name}")
                         for name in ("load", "load6", "reflect", "socket_load", "epoll_echo",
                                      "cores")}

    def core_rtt_ns(self) -> int:
        return int(subprocess.check_output(
            [self.programs["cores"], str(self.load_cpu), str(self.server_cpu)], timeout=30))

    def eal(self, cpu: int, megabytes: int, memif: str) -> list[str]:
        memory = ["--no-huge", "--no-shconf", "-m", str(megabytes)]
        return ["--lcores", f"0@{cpu}", "--no-pci", "--no-telemetry",
                *(["--in-memory"] if self.hugepages else memory), "--vdev", f"net_memif0,{memif}"]

    def over_memif(self, server: Callable[[list[str]], Command], work: Workload,
                   seconds: float) -> Sample:
        """`server` turns EAL arguments into a command."""
        with self.trial(work, seconds) as trial:
            socket = trial.folder / "memif"
            link = f"socket={socket},socket-abstract=no,mac=02:00:00:00:00"
            command = server(self.eal(self.server_cpu, SERVER_MB, f"role=server,{link}:01"))
            load: Command = [self.programs["load6" if work.ipv6 else "load"],
                             *self.eal(self.load_cpu, LOAD_MB, f"role=client,{link}:02"), "--"]
            return trial.measure(command, socket.exists, load, memory_of_children)

    def over_loopback(self, work: Workload, seconds: float) -> Sample:
        with self.trial(work, seconds) as trial:
            return trial.measure([self.programs["epoll_echo"]], lambda: "ready" in trial.output(),
                                 [self.programs["socket_load"]], lambda _: kernel_slab_bytes())

    @contextmanager
    def trial(self, work: Workload, seconds: float) -> Iterator["Trial"]:
        with tempfile.TemporaryDirectory(prefix="echo") as folder:
            with open(Path(folder, "log"), "a") as log:
                yield Trial(self, work, seconds, Path(folder), log)


@dataclass
class Trial:
    rig: Rig
    work: Workload
    seconds: float
    folder: Path
    log: IO[str]

    def output(self) -> str:
        return Path(self.log.name).read_text(errors="replace")

    def failure(self, why: str) -> BenchError:
        return BenchError("\n".join([why, *self.output().splitlines()[-20:]]))

    @contextmanager
    def running(self, cpu: int, command: Command,
                stdout: IO[str] | int) -> Iterator["subprocess.Popen[str]"]:
        """The programs spin, so each ends by itself whatever becomes of us."""
        limit_s = START_LIMIT_S + OPEN_LIMIT_S + self.seconds
        with subprocess.Popen(
                ["timeout", "--signal=KILL", str(limit_s), "taskset", "-c", str(cpu), *command],
                stdin=subprocess.DEVNULL, stdout=stdout, stderr=self.log, text=True,
                env={**os.environ, "RUNTIME_DIRECTORY": str(self.folder)},
                start_new_session=True) as process:
            try:
                yield process
            finally:
                # timeout turns SIGALRM into its own signal, and waits for the program to be gone.
                process.send_signal(signal.SIGALRM)

    def run_load(self, command: Command, memory: Callable[[], int]) -> tuple[int, Sample]:
        sample: Sample = {}
        marks = []
        words = [self.work.mode, str(self.work.conns), str(self.work.size), str(self.seconds)]
        if self.work.flood:
            words = ["flood", *map(str, self.work.flood), *words]
        with self.running(self.rig.load_cpu, [*command, *words], subprocess.PIPE) as load:
            for line in load.stdout or ():
                if line.startswith("mark "):
                    marks.append(memory())
                elif line.startswith("{"):
                    sample = json.loads(line)
            status = load.wait()
        return status, {**sample, "memory_bytes": marks} if sample and marks else sample

    def final_counters(self, server: "subprocess.Popen[str]") -> dict[str, int]:
        """The second signal ends the server without waiting for its connections."""
        for _ in range(2):
            server.send_signal(signal.SIGINT)
            time.sleep(0.1)
        server.wait(START_LIMIT_S)
        return {name: int(value) for name, value in re.findall(r" (\w+)=(\d+)", self.output())}

    def measure(self, server_command: Command, started: Callable[[], bool], load: Command,
                memory: Callable[[int], int]) -> Sample:
        rtt_before = self.rig.core_rtt_ns()
        with self.running(self.rig.server_cpu, server_command, self.log) as server:
            status = NO_LINK
            sample: Sample = {}
            give_up = time.monotonic() + START_LIMIT_S
            while status == NO_LINK and server.poll() is None and time.monotonic() < give_up:
                time.sleep(0.05)
                if started():
                    status, sample = self.run_load(load, lambda: memory(server.pid))
            if server.poll() is not None:
                raise self.failure(f"the server ended early, with status {server.returncode}")
            if self.work.flood:
                sample["counters"] = self.final_counters(server)
        if status:
            raise self.failure(f"the load ended with status {status}: {sample or 'no result'}")

        rtts = [rtt_before, self.rig.core_rtt_ns()]
        placements = {"near" if rtt < NEAR_NS else "far" for rtt in rtts}
        return {**sample, "core_rtt_ns": rtts,
                "placement": placements.pop() if len(placements) == 1 else "moved"}
