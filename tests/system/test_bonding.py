"""l4echo on DPDK's bonding driver, over two taps."""
import re
import select
import socket
import struct
import threading

import frames
import network
from device_rig import DeviceTest, bond
from rig import ADDRESS_OPTIONS, KB
from server import eal_arguments, wait_until

MEMBERS = ("mr0", "mr1")
TAPS = [f"net_tap{index},iface={name}" for index, name in enumerate(MEMBERS)]
SLOW_PROTOCOLS = 0x8809
# Active, short timeouts, aggregatable, in sync, collecting and distributing.
AGREED = 0x3f


class Switch(threading.Thread):
    """Answers each LACPDU as a willing partner, and notes the state that it told of."""

    def __init__(self, wires):
        super().__init__()
        self.wires, self.states, self.done = wires, [[] for _ in wires], False

    def run(self):
        while not self.done:
            for wire in select.select(self.wires, [], [], 0.05)[0]:
                self.answer(self.wires.index(wire), wire.recv(200))

    def answer(self, port, frame):
        actor = frame[18:36]
        self.states[port].append(actor[14])
        ours = struct.pack("!H6sHHHB3x", 1, frames.STRANGER_MAC, 1, 1, port + 1, AGREED)
        unit = b"\1\1" + b"\1\x14" + ours + b"\2\x14" + actor + b"\3\x10" + bytes(66)
        self.wires[port].send(frames.ethernet(frame[:6], SLOW_PROTOCOLS, unit))

    def stop(self):
        self.done = True
        self.join()


class Bonding(DeviceTest):
    lcores = 2
    under_sanitizers = False

    def start_bond(self, mode):
        network.sysctl("ipv4/conf/all/rp_filter", 0)
        network.sysctl("ipv4/conf/default/rp_filter", 0)
        self.start_on([*TAPS, bond(mode, "net_tap0", "net_tap1")], "--idle", "sleep")
        self.assertIn("on net_bonding0", self.server.stdout)
        for metric, name in enumerate(MEMBERS):
            network.run(f"ip addr add {network.KERNEL}/24 dev {name} metric {metric + 1}")

    def test_active_backup_serves_on_one_member_and_tells_of_the_other(self):
        """net_tap does not tell a bond about its link, so failing over is tried in tests/vm."""
        self.start_bond(1)
        connections = self.connect_many()
        network.run("ip link set mr1 down")
        self.await_log("port net_tap1 has no link")
        self.assert_echoes(*connections, size=50 * KB)

    def test_an_idle_lacp_bond_goes_on_talking_and_then_uses_both_members(self):
        self.start_bond(4)
        for name in MEMBERS:
            network.run(f"ip link set {name} address 02:00:00:00:00:01")
        switch = Switch([self.wire(name, SLOW_PROTOCOLS) for name in MEMBERS])
        switch.start()
        self.addCleanup(switch.stop)
        wait_until(lambda: all(sum(state & 0x30 == 0x30 for state in states) >= 2
                               for states in switch.states), "LACP to agree, and to say it again")
        wires = [self.wire(name, frames.IPV4) for name in MEMBERS]
        self.assert_echoes(*(self.connect(source_port=port) for port in range(40000, 40004)))
        for wire in wires:
            self.assertEqual(wire.recv(2000)[26:30], socket.inet_aton(network.SERVER))

    def test_the_pools_cover_every_members_rings(self):
        def buffers(*members):
            self.start_on([*TAPS, bond(1, *members)], "--rx-ring", "512", "--tx-ring", "512")
            self.server.stop()
            return int(re.search(r"all (\d+) returned", self.server.stdout)[1])

        self.assertEqual(buffers("net_tap0", "net_tap1") - buffers("net_tap0"), 1024 * self.lcores)

    def test_a_member_that_does_not_exist_is_named(self):
        eal = eal_arguments(1, ("no-hugepages", "tap"))
        server = self.launch([*eal, "--vdev", bond(1, "net_tap0", "net_tap7"), "--",
                              *ADDRESS_OPTIONS])
        self.assertNotEqual(server.wait(), 0)
        self.assertRegex(server.stderr, "the bond cannot have .*=net_tap7")
