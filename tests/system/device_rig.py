"""What the tests of devices share."""
import json
import os
import socket
import statistics
import time
from pathlib import Path
from unittest import mock

import frames
import network
from rig import ADDRESS_OPTIONS, SystemTest
from server import Server, eal_arguments, wait_until

MISHAP = 0x88b5
EVERY_PROTOCOL = 3
SERVER_IPV6 = "2001:db8::2"
WITH_IPV6 = ("--addr", f"{SERVER_IPV6}/64")


def bond(mode, *members):
    version = network.run("pkg-config --modversion libdpdk").split(".")
    key = "member" if (int(version[0]), int(version[1])) >= (23, 11) else "slave"
    return ",".join([f"net_bonding0,mode={mode},xmit_policy=l34",
                     *(f"{key}={member}" for member in members)])


class MockServer(Server):
    name = "l4echo_on_mock"
    folder_in_build = "tests/system"


class DeviceTest(SystemTest):
    lcores = 4

    def start_on(self, devices, *options, program=Server):
        eal = eal_arguments(self.lcores, ("no-hugepages",))
        eal += [word for device in devices for word in ("--vdev", device)]
        self.launch([*eal, "--", *ADDRESS_OPTIONS, *options], program=program).wait_ready()
        self.addCleanup(self.server.stop)

    def start_mock(self, model, *options):
        """The models are in mock_models.c."""
        with mock.patch.dict(os.environ, MR_MOCK_NIC=model):
            self.start_on(["net_null0"], *options, program=MockServer)
        network.bring_up_tap()

    def wire(self, interface=network.TAP, protocol=EVERY_PROTOCOL):
        made = self.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        made.bind((interface, protocol))
        return made

    def befall(self, mishap):
        self.wire().send(frames.ethernet(frames.BROADCAST_MAC, MISHAP, mishap.encode()))

    def server_mac(self):
        self.assert_datagram_echoes(self.connect_udp())
        listing = json.loads(network.run(f"ip -json neigh show {network.SERVER}"))
        return bytes.fromhex(listing[0]["lladdr"].replace(":", ""))

    def await_log(self, text, times=1):
        wait_until(lambda: self.server.stderr.count(text) >= times, f"'{text}' to be logged")

    def connect_many(self, count=24):
        connections = [self.connect() for _ in range(count)]
        self.assert_echoes(*connections)
        return connections

    def connect_over_ipv6(self):
        network.run(f"ip addr add 2001:db8::1/64 dev {network.TAP} nodad")
        connections = [self.socket(socket.AF_INET6) for _ in range(4)]
        for connection in connections:
            connection.connect((SERVER_IPV6, network.PORT))
        return connections

    def await_announcement(self, wire):
        """Gratuitous ARP: the sender's and the target's address are both the server's."""
        address = socket.inet_aton(network.SERVER)
        while (frame := wire.recv(2000))[28:32] != address or frame[38:42] != address:
            pass

    def loop_threads(self):
        parent = self.server.process.pid
        process = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()[0]
        return [task for task in Path(f"/proc/{process}/task").iterdir()
                if task.name == process or "worker" in (task / "comm").read_text()]

    def assert_sleeps_and_wakes(self):
        """A loop that nothing woke would go on sleeping for 100 ms."""
        def sleeps():
            return [int((task / "status").read_text().split("\nvoluntary_ctxt_switches:")[1]
                        .split()[0]) for task in self.loop_threads()]

        self.connect_many()
        before = sleeps()
        self.assertEqual(len(before), self.lcores)
        wait_until(lambda: all(now >= then + 2 for now, then in zip(sleeps(), before)),
                   "every loop to sleep")
        waits = []
        for _ in range(21):
            time.sleep(0.005)
            start = time.monotonic()
            self.assert_echoes(self.connect())
            waits.append(time.monotonic() - start)
        self.assertLess(statistics.median(waits), 0.06)
