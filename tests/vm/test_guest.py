"""The apps on PCI NICs in a guest, bound by the set-up script, with clients beyond a router."""
import contextlib
import re
import socketserver
import threading
import unittest

import network
from device_rig import bond
from guest import CPUS, Guest, GuestServer
from network import KERNEL, PORT, SERVER
from rig import KB, SystemTest
from server import ROOT

SETUP = ROOT / "drivers-config/millrace-setup"
CLIENT = "198.51.100.2"
FALLBACK = "steered in software"
FLOWS = 48


def setUpModule():
    global guest, router
    network.enter_new_namespace()
    guest = Guest()
    unittest.addModuleCleanup(guest.close)
    router = network.Router()
    unittest.addModuleCleanup(router.close)
    # The kernel trusts what a guest left for its NIC to finish. This makes it finish and check it.
    router.run("ethtool -K router tx off")
    guest.answer()


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        # A proxy that stops resets what it was relaying.
        with contextlib.suppress(ConnectionResetError):
            while data := self.request.recv(65536):
                self.request.sendall(data)


class OnNic(SystemTest):
    nics = ()

    @classmethod
    def setUpClass(cls):
        cls.addresses = []
        for metric, nic in enumerate(cls.nics, 1):
            interface = guest.interface_of(nic)
            said = guest.run(f"{SETUP} --hugepages 256M --node 0 --node 1 "
                             f"--write-config /run/{nic}.ini {interface}")
            cls.addClassCleanup(guest.run, f"{SETUP} --undo {interface}")
            cls.addresses.append(re.search(r"(\S+): profile", said)[1])
            router.run(f"ip addr add {KERNEL}/24 dev {nic} metric {metric}")
            cls.addClassCleanup(router.run, f"ip addr flush dev {nic}")
            router.run(f"ip link set {nic} up")

    def enter_network(self):
        """The guest outlasts each test, and so does its network."""

    def serve(self, name, options, eal=""):
        configs = " ".join(f"--config /run/{nic}.ini" for nic in self.nics)
        self.server = GuestServer(guest, name, f"-l 0-{CPUS - 1} {configs} {eal} -- "
                                  f"--addr {SERVER}/24 --gateway {KERNEL} --port {PORT} {options}")
        self.addCleanup(self.server.close)
        self.addCleanup(lambda: setattr(self, "report", self.server.transcript()))
        self.server.wait_ready()
        connections = [self.connect() for _ in range(FLOWS)]
        self.assert_echoes(*connections)
        self.assert_echoes(*connections[:4], size=300 * KB)
        return connections

    def flap_link(self, connections):
        guest.set_link(self.nics[0], "off")
        self.server.await_log("has no link")
        for connection in connections:
            connection.send(b"lost")
        guest.set_link(self.nics[0], "on")
        for connection in connections:
            connection.settimeout(30)
            self.assertEqual(connection.recv(4), b"lost")
        self.server.await_log("has its link")

    def assert_every_worker_served(self):
        served = [counters["tcp_accepted"] > 0 for _, counters in self.server.lcores().values()]
        self.assertEqual(served, [False] + [True] * (CPUS - 1))

    def assert_no_hand_off(self, counters):
        self.assert_every_worker_served()
        self.assertEqual(counters["tcp_steered"], 0)
        self.assertNotIn(FALLBACK, self.server.stderr)


class Virtio(OnNic):
    nics = ["virtio"]

    def test_l4echo_gets_each_flow_on_its_queue_and_outlives_a_link_flap(self):
        self.flap_link(self.serve("l4echo", ""))
        self.assert_datagram_echoes(self.connect_udp())
        counters = self.server.stop()
        self.assert_no_hand_off(counters)
        self.assertGreater(counters["tcp_tso_sends"], 0)
        self.assertIn("is on NUMA node 0 and 2 of the lcores are not", self.server.stderr)

    def test_l4proxy_sleeps_on_interrupts_and_its_own_flows_return_to_their_queue(self):
        upstream = socketserver.ThreadingTCPServer((CLIENT, 0), Echo, bind_and_activate=False)
        upstream.daemon_threads, upstream.request_queue_size = True, FLOWS
        upstream.server_bind()
        upstream.server_activate()
        self.addCleanup(upstream.server_close)
        threading.Thread(target=upstream.serve_forever).start()
        self.addCleanup(upstream.shutdown)

        connections = self.serve("l4proxy", f"--upstream {CLIENT}:{upstream.server_address[1]} "
                                 "--connect-timeout 20000 --drain 0 --idle sleep")
        self.flap_link(connections)
        # Vector 0 is for the link, and vector 1 for the master's queue.
        fired = [any(int(count) for count in line.split()[1:1 + CPUS])
                 for line in guest.run("grep vfio-msix /proc/interrupts").splitlines()]
        self.assertEqual(fired[2:1 + CPUS], [True] * (CPUS - 1))
        counters = self.server.stop()
        self.assert_no_hand_off(counters)
        self.assertEqual(counters["tcp_connected"], FLOWS)


class Bond(OnNic):
    nics = ["virtio", "backup"]

    def test_connections_fail_over_and_still_arrive_on_their_queue(self):
        connections = self.serve("l4echo", "--idle sleep", f"--vdev {bond(1, *self.addresses)}")
        guest.set_link("virtio", "off")
        self.addCleanup(guest.set_link, "virtio", "on")
        router.run("ip link set virtio down")
        self.server.await_log(f"port {self.addresses[0]} has no link")
        self.assert_echoes(*connections, size=10 * KB)
        self.assert_no_hand_off(self.server.stop())


class Vmxnet3(OnNic):
    nics = ["vmxnet3"]

    def test_a_device_that_accepts_rss_and_does_none_is_found_out(self):
        connections = self.serve("l4echo", "--idle sleep")
        self.server.await_log(FALLBACK)
        self.flap_link(connections)
        self.server.stop()
        self.assert_every_worker_served()


class E1000e(OnNic):
    nics = ["e1000e"]

    def test_a_driver_with_few_queues_and_no_rss_serves_on_every_worker(self):
        self.flap_link(self.serve("l4echo", "--idle sleep"))
        self.server.stop()
        self.assertEqual(self.server.stderr.count(FALLBACK), 1)
        self.assert_every_worker_served()
