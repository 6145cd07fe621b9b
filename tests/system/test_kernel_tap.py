"""A kernel that shares l4echo's port. Clients live in another namespace, as on another host."""
import socket
import threading
import time

import frames
import network
from device_rig import SERVER_IPV6, WITH_IPV6, DeviceTest
from network import KERNEL, SERVER, TAP
from rig import ADDRESS_OPTIONS, KB
from server import eal_arguments

SHARED = "shared0"
OWN_ADDRESS = "192.0.2.3"
SSH = 22


class KernelTap(DeviceTest):
    lcores = 3

    def start_sharing(self, *options):
        """Returns the host kernel's sockets: a listener, one for UDP, and one not yet used."""
        self.start_mock("sound", "--kernel-tap", SHARED, *WITH_IPV6, *options)
        for address in (f"{SERVER}/24", f"{OWN_ADDRESS}/24", f"{SERVER_IPV6}/64 nodad"):
            network.run(f"ip addr add {address} dev {SHARED}")
        listener = self.socket(socket.AF_INET6)
        listener.bind(("::", SSH))
        listener.listen()
        datagrams = self.socket(socket.AF_INET, socket.SOCK_DGRAM)
        datagrams.bind((SERVER, SSH))
        caller = self.socket()

        self.host = network.Router()
        self.addCleanup(self.host.close)
        self.host.run("ip link del router")
        self.host.run(f"ip link set {TAP} netns /proc/{threading.get_native_id()}/ns/net")
        network.bring_up_tap()
        return listener, datagrams, caller

    def assert_converse(self, one, other):
        self.addCleanup(other.close)
        other.settimeout(one.gettimeout())
        for sender, receiver in ((one, other), (other, one)):
            data, got = self.random.randbytes(30 * KB), b""
            sender.sendall(data)
            while len(got) < len(data):
                got += receiver.recv(len(data))
            self.assertEqual(got, data)

    def test_the_kernel_serves_and_calls_out_beside_the_program(self):
        listener, datagrams, caller = self.start_sharing("--idle", "sleep")
        connections = self.connect_many() + self.connect_over_ipv6()
        for family, address in ((socket.AF_INET, SERVER), (socket.AF_INET, OWN_ADDRESS),
                                (socket.AF_INET6, SERVER_IPV6)):
            client = self.socket(family)
            client.connect((address, SSH))
            self.assert_converse(client, listener.accept()[0])

        neighbour = self.socket()
        neighbour.bind((KERNEL, 179))
        neighbour.listen()
        caller.connect((KERNEL, 179))
        self.assert_converse(caller, neighbour.accept()[0])

        fragmented = self.random.randbytes(5000)
        self.connect_udp(SSH).send(fragmented)
        self.assertEqual(datagrams.recv(65536), fragmented)
        with self.assertRaises(ConnectionRefusedError):
            self.connect(SSH + 1)
        self.assertNotIn("DUP", network.run(f"ping -c 2 -i 0.01 {SERVER}"))
        self.assertNotIn("DUP", self.host.run(f"ping -c 2 -i 0.01 {KERNEL}"))

        self.host.run(f"ip link del {SHARED}")
        self.await_log("the kernel tap was deleted")
        self.assert_echoes(*connections)

    def test_a_flood_of_unclaimed_frames_is_cut_to_the_rate_and_counted(self):
        start = time.monotonic()
        self.start_sharing("--kernel-tap-rate", "10")
        mac, wire = self.server_mac(), self.wire()
        for _ in range(600):
            wire.send(frames.ethernet(mac, 0x88b6, bytes(50)))
        self.connect_many()
        counters = self.server.stop()
        self.assertGreaterEqual(counters["to_kernel"] + counters["drop_kernel_tap"], 600)
        self.assertIn(counters["to_kernel"], range(100, 130 + int(10 * (time.monotonic() - start))))

    def test_a_name_that_is_taken_stops_the_start(self):
        server = self.launch([*eal_arguments(), "--", *ADDRESS_OPTIONS, "--kernel-tap", "lo"])
        self.assertNotEqual(server.wait(), 0)
        self.assertRegex(server.stderr, "--kernel-tap lo.*no other interface has")
