"""The base of every system test: a network of its own, a server, and kernel clients."""
import os
import random
import resource
import socket
import struct
import unittest

import network
from network import PORT, SERVER
from server import PATIENCE_S, Server, eal_arguments
from streams import Stream, finish

KB = 1000
MB = 1000 * KB
ADDRESS_OPTIONS = ("--addr", f"{SERVER}/24", "--port", str(PORT))


class SystemTest(unittest.TestCase):
    lcores = 2
    # Whether the class also runs against the build with ASan and UBSan.
    under_sanitizers = True

    def enter_network(self):
        network.enter_new_namespace()

    def setUp(self):
        self.enter_network()
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        self.seed = int(os.environ.get("MR_TEST_SEED", "1"), 0)
        self.random = random.Random(self.seed)
        self.server = None
        self.report = None

    def run(self, result):
        """Follows a failure with the seed and what the server printed."""
        troubles = len(result.failures) + len(result.errors)
        super().run(result)
        if len(result.failures) + len(result.errors) > troubles and getattr(self, "report", None):
            print(f"MR_TEST_SEED={self.seed}{self.report}\n")

    def launch(self, arguments, launcher=(), program=Server):
        server = self.server = program(arguments, launcher)
        self.addCleanup(server.close)
        self.addCleanup(lambda: setattr(self, "report", server.transcript()))
        return server

    def start(self, *options, profile="tap", eal=()):
        """Starts l4echo. However the test ends, l4echo must end cleanly, with every pool full."""
        eal = [*eal_arguments(self.lcores, ("no-hugepages", profile)), *eal]
        self.launch([*eal, "--", *ADDRESS_OPTIONS, *options]).wait_ready()
        self.addCleanup(self.server.stop)
        if profile == "tap":
            network.bring_up_tap()

    def socket(self, *arguments):
        made = socket.socket(*arguments)
        self.addCleanup(made.close)
        made.settimeout(PATIENCE_S)
        return made

    def connect(self, port=PORT, source_port=None, buffer_bytes=None):
        connection = self.socket()
        if buffer_bytes:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, buffer_bytes)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, buffer_bytes)
        if source_port:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            connection.bind(("", source_port))
        connection.connect((SERVER, port))
        return connection

    def connect_udp(self, port=PORT, source_port=0):
        client = self.socket(socket.AF_INET, socket.SOCK_DGRAM)
        client.bind(("", source_port))
        client.connect((SERVER, port))
        return client

    def assert_echoes(self, *connections, size=100):
        finish([Stream(connection, self.random.randbytes(size)) for connection in connections])

    def assert_datagram_echoes(self, client, size=100):
        datagram = self.random.randbytes(size)
        client.send(datagram)
        self.assertEqual(client.recv(65536), datagram)

    def assert_ends(self, connection):
        self.assertEqual(connection.recv(1), b"")

    def assert_silent(self, client):
        client.settimeout(0.3)
        with self.assertRaises(TimeoutError):
            client.recv(65536)


def abort(connection):
    """Closes with a RST."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()
