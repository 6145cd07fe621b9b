"""The servers in doc/examples, with the kernel's stack as their client."""
import socket
import struct

import network
from rig import ADDRESS_OPTIONS, SystemTest
from server import Server, eal_arguments


def all_from(connection):
    with connection.makefile("rb") as stream:
        return stream.read()


class Examples(SystemTest):
    under_sanitizers = False

    def start_example(self, name, launcher=()):
        program = type(name, (Server,), {"name": name, "folder_in_build": "doc/examples"})
        self.launch([*eal_arguments(self.lcores), "--", *ADDRESS_OPTIONS], launcher,
                    program).wait_ready()
        self.addCleanup(self.server.stop)
        network.bring_up_tap()

    def exchange(self, request):
        connection = self.connect()
        connection.sendall(request)
        connection.shutdown(socket.SHUT_WR)
        return all_from(connection)

    def test_the_tutorials_server_keeps_a_total(self):
        self.start_example("tally_server")
        self.assertEqual(self.exchange(struct.pack("!HII", 8, 40, 2) * 500),
                         b"".join(struct.pack("!HQ", 8, 42 * n) for n in range(1, 501)))

    def test_only_a_client_that_logs_in_is_served(self):
        self.start_example("login", ["env", "LOGIN_TOKEN=open sesame"])
        for size in range(0, 40000, 2000):
            text = self.random.randbytes(size)
            self.assertEqual(self.exchange(b"open sesame\n" + text), text)
        self.assertEqual(self.exchange(b"open barley\nhello"), b"refused\n")

    def test_blocking_work_is_answered_on_the_loop(self):
        self.start_example("blocking_work")
        for _ in range(20):
            self.assertRegex(self.exchange(b"?"), rb"^[\d.]+ [\d.]+\n$")
