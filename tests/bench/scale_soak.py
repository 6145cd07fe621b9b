"""Mixed traffic from kernel sockets to the shipped l4echo, over a lossy link, for a long time."""
import asyncio
import ctypes
import os
import random
import re
import signal
import socket
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from echo_rig import memory_of_children
from emulated_link import NEAR_PORT, Link, ip
from harness import Bench, BenchError, Row, note
from network_flows import CLONE_NEWNET

SERVERS = {socket.AF_INET: "192.0.2.2", socket.AF_INET6: "2001:db8::2"}
PORT = 7
LINK = {"delay_ms": 2.0, "loss": 1.0, "reorder": 0.5}
SECONDS = 600
PERIODS = 10
# Long enough for TCP to lose the same segment six times over.
PATIENCE_S = 90
DATAGRAM_PATIENCE_S = 0.1
# So that the clients' ports in TIME-WAIT stay well short of the kernel's 28,000.
RECONNECT_PAUSE_S = 0.06
SOURCE_BYTES = 8 << 20
MOST_BULK_BYTES = 1 << 20


class Clients:
    """Each compares all that comes back with what it sent."""

    def __init__(self) -> None:
        self.random = random.Random(1)
        self.source = self.random.randbytes(SOURCE_BYTES)
        self.counts: Counter[str] = Counter()
        self.is_over = False

    def message(self, least: int, most: int) -> bytes:
        start = self.random.randrange(SOURCE_BYTES - most)
        return self.source[start:start + self.random.randint(least, most)]

    @staticmethod
    async def connect(family: socket.AddressFamily, kind: socket.SocketKind) -> socket.socket:
        link = socket.socket(family, kind)
        link.setblocking(False)
        if kind == socket.SOCK_STREAM:
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await asyncio.wait_for(
            asyncio.get_running_loop().sock_connect(link, (SERVERS[family], PORT)), PATIENCE_S)
        return link

    @staticmethod
    async def receive(link: socket.socket, most: int, patience_s: float = PATIENCE_S) -> bytes:
        return await asyncio.wait_for(asyncio.get_running_loop().sock_recv(link, most), patience_s)

    async def exchange(self, link: socket.socket, sent: bytes, pause_s: float = 0) -> None:
        async def check() -> None:
            await asyncio.sleep(pause_s)
            at = 0
            while at < len(sent):
                part = await self.receive(link, len(sent) - at)
                if not part or not sent.startswith(part, at):
                    raise BenchError(f"{link}: the echo of {len(sent)} bytes is wrong from {at} on")
                at += len(part)
                self.counts["bytes"] += len(part)

        await asyncio.gather(asyncio.get_running_loop().sock_sendall(link, sent), check())
        self.counts["messages"] += 1

    async def finish(self, link: socket.socket) -> None:
        link.shutdown(socket.SHUT_WR)
        if await self.receive(link, 1):
            raise BenchError(f"{link}: more came back than was sent")
        self.counts["connections"] += 1

    async def stay(self, family: socket.AddressFamily, least: int, most: int,
                   pause_s: float = 0) -> None:
        with await self.connect(family, socket.SOCK_STREAM) as link:
            while not self.is_over:
                await self.exchange(link, self.message(least, most), pause_s)
            await self.finish(link)

    async def small(self, family: socket.AddressFamily) -> None:
        await self.stay(family, 1, 300)

    async def bulk(self, family: socket.AddressFamily) -> None:
        await self.stay(family, 1, MOST_BULK_BYTES)

    async def slow_reader(self, family: socket.AddressFamily) -> None:
        await self.stay(family, MOST_BULK_BYTES, MOST_BULK_BYTES, pause_s=2)

    async def short(self, family: socket.AddressFamily) -> None:
        while not self.is_over:
            with await self.connect(family, socket.SOCK_STREAM) as link:
                await self.exchange(link, self.message(1, 6000))
                await self.finish(link)
            await asyncio.sleep(RECONNECT_PAUSE_S)

    async def datagrams(self, family: socket.AddressFamily) -> None:
        """Some are fragmented. One that is lost is only counted, and may yet come late."""
        unanswered: set[bytes] = set()
        with await self.connect(family, socket.SOCK_DGRAM) as link:
            while not self.is_over:
                unanswered.add(sent := self.message(8, 2000))
                link.send(sent)
                try:
                    while sent in unanswered:
                        reply = await self.receive(link, 65536, DATAGRAM_PATIENCE_S)
                        if reply not in unanswered:
                            raise BenchError(f"{link}: a datagram came that was not sent")
                        unanswered.remove(reply)
                        self.counts["datagrams"] += 1
                except asyncio.TimeoutError:
                    self.counts["lost"] += 1

    async def run(self, watcher: Awaitable[None]) -> None:
        kinds = {self.small: 32, self.short: 16, self.bulk: 2, self.slow_reader: 1,
                 self.datagrams: 4}
        await asyncio.gather(watcher, *(kind(family) for kind, count in kinds.items()
                                        for family in SERVERS for _ in range(count)))


async def watch(clients: Clients, seconds: float, memory: Callable[[], int],
                rows: list[Row]) -> None:
    began = then = time.monotonic()
    for period in range(1, PERIODS + 1):
        await asyncio.sleep(began + seconds * period / PERIODS - time.monotonic())
        now, counts, mib = time.monotonic(), clients.counts.copy(), memory() / 2**20
        clients.counts.clear()
        rate = {name: counts[name] / (now - then)
                for name in ("messages", "bytes", "connections", "datagrams", "lost")}
        then = now
        rows.append(Row(f"soak: to {now - began:.0f} s", "msg/s", rate["messages"],
                        remark=f"{rate['bytes'] * 8e-6:.1f} Mbit/s, {rate['connections']:.0f} "
                               f"connections/s, {rate['datagrams']:.0f} datagrams/s with "
                               f"{rate['lost']:.0f} lost, {mib:.1f} MiB",
                        details={"per_second": rate, "mib": mib}))
        note(f"{rows[-1].case}: {rows[-1].remark}")
        if not all(rate[name] for name in ("messages", "connections", "datagrams")):
            raise BenchError("one kind of traffic stood still for a whole period")
    clients.is_over = True


@contextmanager
def serving(l4echo: Path, cpu: int, log: Path, limit_s: float) -> Iterator[int]:
    """Gives the process of which l4echo is the child, and then requires a clean end."""
    with open(log, "w") as out, subprocess.Popen(
            ["timeout", "--foreground", "--signal=KILL", str(limit_s), l4echo, "--lcores",
             f"0@{cpu}", "--no-pci", "--no-huge", "--no-shconf", "--no-telemetry", "-m", "512",
             "--vdev", NEAR_PORT, "--", "--addr", f"{SERVERS[socket.AF_INET]}/24", "--addr",
             f"{SERVERS[socket.AF_INET6]}/64"],
            stdout=out, stderr=out, env={**os.environ, "RUNTIME_DIRECTORY": str(log.parent)},
            ) as process:
        try:
            while "ready:" not in log.read_text():
                if process.poll() is not None:
                    raise BenchError(f"l4echo did not start:\n{log.read_text()}")
                time.sleep(0.02)
            yield process.pid
        finally:
            process.send_signal(signal.SIGINT)
    if process.returncode or not re.search(r"^buffers: all \d+ returned$", log.read_text(), re.M):
        raise BenchError(f"l4echo did not end cleanly:\n{log.read_text()}")


def soak_rows(bench: Bench) -> Iterator[Row]:
    seconds, cpus = bench.seconds or SECONDS, sorted(os.sched_getaffinity(0))
    l4echo, link_program = map(bench.program, ("apps/l4echo/l4echo", "tests/system/link"))
    clients = Clients()
    rows: list[Row] = []
    if ctypes.CDLL(None).unshare(CLONE_NEWNET):
        raise BenchError("cannot make a network namespace")
    with tempfile.TemporaryDirectory(prefix="soak") as folder:
        log = Path(folder, "log")
        try:
            with ExitStack() as stack:
                stack.callback(os.sched_setaffinity, 0, cpus)
                os.sched_setaffinity(0, cpus[:1])
                link = Link(link_program, 1500, **LINK)
                stack.callback(link.stop)
                pid = stack.enter_context(serving(l4echo, cpus[-1], log, seconds + 3 * PATIENCE_S))
                stack.enter_context(link.far_side())
                ip("addr add 192.0.2.1/24 dev far", "addr add 2001:db8::1/64 dev far nodad")
                asyncio.run(clients.run(
                    watch(clients, seconds, lambda: memory_of_children(pid), rows)))
        except (OSError, asyncio.TimeoutError) as error:
            raise BenchError(f"a client failed: {error!r}\n{log.read_text()}") from error
        counters = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", log.read_text())}
    if not counters.get("tcp_retransmits"):
        raise BenchError(f"the link lost nothing: {link.counts}")
    yield from rows
    yield Row("soak: connections served", "count", counters["tcp_accepted"],
              remark=f"no error, every buffer returned, {counters['tcp_retransmits']:,} "
                     "retransmissions", details={"counters": counters, "link": link.counts})
