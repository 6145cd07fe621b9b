"""Millrace and Linux CUBIC send over one emulated link at once, to the same kernel receiver."""
import ctypes
import os
import signal
import socket
import struct
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from math import sqrt
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from emulated_link import NEAR_PORT, Link, ip
from harness import Bench, BenchError

OURS, LINUX, RECEIVER = "192.0.2.2", "192.0.2.3", "192.0.2.1"
PORT = 7
CHUNK = 1 << 18
CLONE_NEWNET = 0x40000000
TCP_CONGESTION = 13
BYTES_RECEIVED_AT = 128  # in struct tcp_info


@dataclass
class Plan:
    link: dict[str, float]
    flows: int  # from each sender
    warm_up_s: float
    seconds: float
    # Each flow gives a sample for each slice, which must be many loss cycles long.
    slices: int


@dataclass
class Estimate:
    value: float
    error: float  # half the width of the 95% interval


def estimate(samples: list[float]) -> Estimate:
    # Within 3% of Student's t from 8 samples up.
    t = 1.96 + 2.6 / (len(samples) - 1)
    return Estimate(mean(samples), t * stdev(samples) / sqrt(len(samples)))


@dataclass
class Result:
    # Mbit/s of one flow in one slice, by the sender's address, in the same order.
    goodputs: dict[str, list[float]]
    link: dict[str, Any]
    counters: str
    linux_counters: dict[str, int]


def until_closed(step: Callable[[], object]) -> None:
    def repeat() -> None:
        with suppress(OSError):
            while step():
                pass
    threading.Thread(target=repeat, daemon=True).start()


def bytes_received(connection: socket.socket) -> int:
    info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, BYTES_RECEIVED_AT + 8)
    return int(struct.unpack_from("Q", info, BYTES_RECEIVED_AT)[0])


def linux_counters() -> dict[str, int]:
    names, values = Path("/proc/thread-self/net/netstat").read_text().splitlines()[:2]
    return {name: int(value) for name, value in zip(names.split(), values.split())
            if name in ("TCPSackRecovery", "TCPTimeouts", "TCPLossProbes")}


def hang_up(connection: socket.socket) -> None:
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()


class Flows:
    def __init__(self, bench: Bench) -> None:
        self.cpus = sorted(os.sched_getaffinity(0))
        if len(self.cpus) < 2:
            raise BenchError("two CPUs are needed: one for Millrace and one for the link")
        self.link_program = bench.program("tests/system/link")
        self.stream = bench.program("tests/system/stream")

    @contextmanager
    def millrace(self, folder: Path, limit_s: float) -> Iterator[None]:
        log = folder / "log"
        with open(log, "w") as out, subprocess.Popen(
                ["timeout", "--foreground", "--signal=KILL", str(limit_s), self.stream,
                 "--lcores", f"0@{self.cpus[1]}", "--no-pci", "--no-huge", "--no-shconf",
                 "--no-telemetry", "-m", "1024", "--vdev", NEAR_PORT, "--", "--addr", f"{OURS}/24"],
                stdout=out, stderr=out, env={**os.environ, "RUNTIME_DIRECTORY": str(folder)},
                ) as process:
            try:
                while "ready" not in log.read_text():
                    if process.poll() is not None:
                        raise BenchError(f"the sender did not start:\n{log.read_text()}")
                    time.sleep(0.02)
                yield
            finally:
                # The second signal ends it without waiting for the connections.
                for _ in range(2):
                    process.send_signal(signal.SIGINT)
                    time.sleep(0.1)

    @staticmethod
    def linux(stack: ExitStack) -> None:
        ip(f"addr add {LINUX}/24 dev near")
        listener = socket.create_server((LINUX, PORT), backlog=1024)
        stack.callback(hang_up, listener)
        listener.setsockopt(socket.IPPROTO_TCP, TCP_CONGESTION, b"cubic")
        # So that it never waits for one of our threads to wake.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4 << 20)
        data = bytes(CHUNK)

        def accept() -> bool:
            connection = listener.accept()[0]
            stack.callback(hang_up, connection)
            until_closed(lambda: connection.send(data))
            return True
        until_closed(accept)

    @staticmethod
    def receiver(stack: ExitStack, sender: str) -> socket.socket:
        connection = socket.socket()
        stack.callback(hang_up, connection)
        sink = bytearray(CHUNK)

        def receive() -> None:
            with suppress(OSError):
                connection.connect((sender, PORT))
                while connection.recv_into(sink, CHUNK, socket.MSG_WAITALL | socket.MSG_TRUNC):
                    pass
        threading.Thread(target=receive, daemon=True).start()
        return connection

    @staticmethod
    def sample(plan: Plan, receivers: dict[str, list[socket.socket]]) -> dict[str, list[float]]:
        def read() -> tuple[float, dict[str, list[int]]]:
            return time.monotonic(), {sender: [bytes_received(each) for each in connections]
                                      for sender, connections in receivers.items()}

        time.sleep(plan.warm_up_s)
        goodputs: dict[str, list[float]] = {sender: [] for sender in receivers}
        then, before = read()
        for _ in range(plan.slices):
            time.sleep(plan.seconds / plan.slices)
            now, after = read()
            for sender, samples in goodputs.items():
                samples += [(end - start) * 8e-6 / (now - then)
                            for start, end in zip(before[sender], after[sender])]
            then, before = now, after
        if not all(all(totals) for totals in before.values()):
            raise BenchError("a flow never began")
        return goodputs

    def measure(self, plan: Plan) -> Result:
        # Linux would start from what it learned in an earlier case.
        if ctypes.CDLL(None).unshare(CLONE_NEWNET):
            raise BenchError("cannot make a network namespace")
        with tempfile.TemporaryDirectory(prefix="network") as folder:
            with ExitStack() as stack:
                stack.callback(os.sched_setaffinity, 0, self.cpus)
                os.sched_setaffinity(0, self.cpus[:1])
                link = Link(self.link_program, 1500, **plan.link)
                stack.callback(link.stop)
                stack.enter_context(self.millrace(Path(folder), plan.warm_up_s + plan.seconds + 60))
                self.linux(stack)
                receivers: dict[str, list[socket.socket]] = {OURS: [], LINUX: []}
                with link.far_side():
                    ip(f"addr add {RECEIVER}/24 dev far")
                    for _ in range(plan.flows):
                        for sender, connections in receivers.items():
                            connections.append(self.receiver(stack, sender))
                        # Flows that all leave slow start together would overrun the emulator.
                        time.sleep(plan.warm_up_s / plan.flows / 2)
                goodputs = self.sample(plan, receivers)
            lines = Path(folder, "log").read_text().splitlines()
        return Result(goodputs, link.stop(), "".join(s for s in lines if s.startswith("lcore")),
                      linux_counters())
