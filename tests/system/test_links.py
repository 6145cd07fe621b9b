"""IPv6, fragments, jumbo frames, VLANs, ports, routes, broadcast and multicast."""
import socket

import network
from network import KERNEL, PORT, SERVER, TAP, sysctl
from paths import KERNEL6, SERVER6, PathTest, add_addresses, ip, with_prefix
from rig import KB
from server import Server, wait_until

DUAL = ("--addr", with_prefix(SERVER), "--addr", with_prefix(SERVER6))
LONGEST_DATAGRAM = 65_507


def ping6():
    """Also waits out duplicate address detection."""
    network.run(f"ping -6 -c 1 -i 0.1 -w 20 {SERVER6}")


class BothFamilies(PathTest):
    under_sanitizers = True

    def test_ping_streams_and_the_longest_datagram(self):
        self.start("--addr", with_prefix(SERVER6))
        add_addresses(TAP, KERNEL6)
        ping6()
        for address in (SERVER, SERVER6):
            with self.subTest(address):
                self.assert_echoes(*(self.reach(address) for _ in range(8)), size=100 * KB)
                for _ in range(8):
                    client = self.reach(address, socket.SOCK_DGRAM)
                    self.assert_datagram_echoes(client)
                    self.assert_datagram_echoes(client, LONGEST_DATAGRAM)
        self.assertEqual(self.server.stop()["reassembled"], 16)


class BothFamiliesOn4Lcores(BothFamilies):
    lcores = 4
    under_sanitizers = False


class Links(PathTest):
    def test_jumbo_frames(self):
        """net_tap and net_af_packet stop at about 1,500 bytes."""
        self.lay_link(interface_mtu=9000)
        self.start_near(*DUAL, "--mtu", "9000", program=Server,
                        port="net_pcap0,rx_iface_in=near,tx_iface=near")
        self.assert_echoes(self.reach(SERVER), size=500 * KB)
        self.assert_datagram_echoes(self.reach(SERVER, socket.SOCK_DGRAM), 9000 - 28)
        self.assertEqual(self.server.stop()["fragments_sent"], 0)
        self.assertEqual(self.link.stop()["from_near"]["longest"], 9000)

    def test_a_vlan_carries_its_own_addresses_and_no_others(self):
        self.lay_link(vlan=100)
        self.start_near("--addr", f"{SERVER}/24,vlan=100", "--addr", f"{SERVER6}/64,vlan=100",
                        "--addr", "192.0.2.3/24,vlan=200", program=Server)
        ping6()
        self.assert_echoes(self.reach(SERVER), self.reach(SERVER6), size=100 * KB)
        self.assert_datagram_echoes(self.reach(SERVER6, socket.SOCK_DGRAM), 5000)
        stranger = self.reach("192.0.2.3", socket.SOCK_DGRAM)
        stranger.send(b"wrong VLAN")
        self.assert_silent(stranger)

    def test_two_ports_each_serve_their_network(self):
        self.start("--addr", "198.51.100.2/24,dev=net_tap1", eal=("--vdev", "net_tap1,iface=mr1"))
        add_addresses("mr1", "198.51.100.1")
        # A reply on the wrong port is then dropped.
        sysctl("ipv4/conf/all/rp_filter", 1)
        self.assert_echoes(self.reach(SERVER), self.reach("198.51.100.2"), size=100 * KB)
        self.assert_datagram_echoes(self.reach("198.51.100.2", socket.SOCK_DGRAM))

    def test_the_longest_prefix_chooses_the_gateway(self):
        nobody = "192.0.2.99"
        self.start("--gateway", nobody, "--route", f"203.0.113.0/24,via={KERNEL}",
                   "--route", f"203.0.113.128/25,via={nobody}")
        ip("addr add 203.0.113.1/32 dev lo", "addr add 203.0.113.129/32 dev lo")
        routed, misrouted = (self.socket(socket.AF_INET, socket.SOCK_DGRAM) for _ in range(2))
        for client, source in ((routed, "203.0.113.1"), (misrouted, "203.0.113.129")):
            client.bind((source, 0))
            client.connect((SERVER, PORT))
        self.assert_datagram_echoes(routed)
        misrouted.send(b"answered by way of nobody")
        self.assert_silent(misrouted)

    def test_a_broadcast_is_answered_once_from_the_servers_own_address(self):
        self.start()
        client = self.socket(socket.AF_INET, socket.SOCK_DGRAM)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        client.bind((KERNEL, 0))
        for address in ("192.0.2.255", "255.255.255.255"):
            client.sendto(address.encode(), (address, PORT))
            self.assertEqual(client.recvfrom(100), (address.encode(), (SERVER, PORT)))
        self.assert_silent(client)

    def test_a_multicast_group_is_announced_and_heard_and_no_other(self):
        group, other = "239.1.2.3", "239.1.2.4"
        self.lay_link()
        ip("route add 224.0.0.0/4 dev far")
        tap = self.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
        tap.bind(("far", 0x0800))
        self.start_near("--addr", with_prefix(SERVER), "--join", group)
        wait_until(lambda: (packet := tap.recv(2000))[9] == socket.IPPROTO_IGMP and
                   socket.inet_aton(group) in packet[24:], "an IGMP report")
        client = self.socket(socket.AF_INET, socket.SOCK_DGRAM)
        client.sendto(b"other", (other, PORT))
        client.sendto(b"joined", (group, PORT))
        self.assertEqual(client.recvfrom(100), (b"joined", (SERVER, PORT)))
        self.assert_silent(client)
