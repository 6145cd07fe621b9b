"""The base of the tests in which an emulated link lies between Millrace and the kernel."""
import os
import re
import socket
import sys
from pathlib import Path

from network import KERNEL, PORT, SERVER
from rig import SystemTest
from server import PATIENCE_S, ROOT, Server, eal_arguments, wait_until
from streams import Stream, finish

sys.path.append(str(ROOT / "tests/bench"))
from emulated_link import NEAR_PORT, Link, ip  # noqa: E402

KERNEL6, SERVER6 = "2001:db8::1", "2001:db8::2"
PERIOD = 65521
PATTERN = bytes(i * i % PERIOD & 0xff for i in range(PERIOD))


def family_of(address):
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def with_prefix(address):
    return f"{address}/{64 if ':' in address else 24}"


def add_addresses(device, *addresses):
    ip(*(f"addr add {with_prefix(address)} dev {device} {'nodad' if ':' in address else ''}"
         for address in addresses), f"link set {device} up")


class StreamProgram(Server):
    name = "stream"
    folder_in_build = "tests/system"

    def streams(self):
        return [{name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", line)}
                for line in re.findall(r"^stream: (.*)\n", self.stdout, re.M)]


class PathTest(SystemTest):
    lcores = 1
    under_sanitizers = False

    def lay_link(self, **settings):
        """Moves this thread to the far side, where the kernel has KERNEL and KERNEL6."""
        self.link = Link(Path(os.environ["MR_BUILD"], "tests/system/link"), seed=self.seed,
                         **settings)
        self.addCleanup(self.link.stop)
        near = open("/proc/thread-self/ns/net")
        self.addCleanup(near.close)
        self.launcher = ("nsenter", f"--net=/proc/{os.getpid()}/fd/{near.fileno()}")
        far_side = self.link.far_side()
        far_side.__enter__()
        self.addCleanup(far_side.__exit__, None, None, None)
        add_addresses("far", KERNEL, KERNEL6)

    def start_near(self, *options, program=StreamProgram, port=NEAR_PORT):
        eal = [*eal_arguments(self.lcores, ("no-hugepages",)), "--vdev", port]
        self.launch([*eal, "--", *options], self.launcher, program).wait_ready()
        self.addCleanup(self.server.stop)

    def reach(self, address, kind=socket.SOCK_STREAM):
        connection = self.socket(family_of(address), kind)
        connection.connect((address, PORT))
        return connection

    def accept_from_millrace(self, options, peer, conns):
        listener = self.socket(family_of(peer))
        listener.bind((peer, PORT))
        listener.listen(conns)
        endpoint = f"[{peer}]:{PORT}" if ":" in peer else f"{peer}:{PORT}"
        self.start_near(*options, "--connect", endpoint, "--conns", str(conns))
        connections = [listener.accept()[0] for _ in range(conns)]
        for connection in connections:
            self.addCleanup(connection.close)
            connection.settimeout(PATIENCE_S)
        return connections

    def exchange(self, size, *options, conns=4, peer=KERNEL):
        """Both ends send `size` bytes on each connection, and check the other's.

        Returns Millrace's counters, and sets self.streams to its view of each connection.
        """
        own = SERVER6 if ":" in peer else SERVER
        options = ["--addr", with_prefix(own), "--bytes", str(size), *options]
        if self.millrace_connects:
            connections = self.accept_from_millrace(options, peer, conns)
        else:
            self.start_near(*options)
            connections = [self.reach(own) for _ in range(conns)]
        self.connections = connections

        data = (PATTERN * (size // PERIOD + 1))[:size]
        finish([Stream(connection, data) for connection in connections])
        for connection in connections:
            connection.shutdown(socket.SHUT_WR)
        for connection in connections:
            self.assert_ends(connection)

        wait_until(lambda: len(self.server.streams()) == conns, "every connection to close")
        self.streams = self.server.streams()
        self.assert_every_stream(sent=size, received=size, wrong=0, error=0)
        return self.server.stop()

    def assert_every_stream(self, **expected):
        for stream in self.streams:
            self.assertEqual({name: stream[name] for name in expected}, expected)

    def assert_link_did(self, what):
        for direction in ("from_near", "from_far"):
            self.assertGreater(self.link.stop()[direction][what], 0, direction)
