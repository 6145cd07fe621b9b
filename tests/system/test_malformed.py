"""Frames that no kernel would send, written straight to the tap, and net_null's rubbish."""
import socket
import time
from collections import Counter

import network
from frames import (ARP, BROADCAST_MAC, ICMP, IPV4, STRANGER_MAC, TCP, UDP, arp_request,
                    echo_request, ethernet, ipv4, tcp, udp)
from rig import KB, SystemTest

ETH_P_ALL = 3

# (the counter, the ethertype, what follows the Ethernet header)
MALFORMED = [
    ("drop_ethertype", 0x88b5, bytes(46)),
    ("drop_arp", ARP, arp_request(address_size=7)),
    ("drop_truncated", IPV4, ipv4(UDP, udp())[:10]),
    ("drop_truncated", IPV4, ipv4(UDP, udp(), length=1000)),
    ("drop_ip_header", IPV4, ipv4(UDP, udp(), first_byte=0x55)),
    ("drop_ip_header", IPV4, ipv4(UDP, udp(), first_byte=0x44)),
    ("drop_ip_header", IPV4, ipv4(UDP, udp(), length=19)),
    ("drop_ip_checksum", IPV4, ipv4(UDP, udp(), damage=1)),
    ("drop_ip_source", IPV4, ipv4(ICMP, echo_request(), source="224.0.0.1")),
    ("drop_ip_source", IPV4, ipv4(ICMP, echo_request(), source="255.255.255.255")),
    ("drop_not_for_us", IPV4, ipv4(ICMP, echo_request(), destination="192.0.2.3")),
    ("drop_ip_protocol", IPV4, ipv4(253, bytes(8))),
    ("drop_icmp", IPV4, ipv4(ICMP, echo_request(damage=1))),
    ("drop_udp_header", IPV4, ipv4(UDP, udp(length=7))),
    ("drop_udp_header", IPV4, ipv4(UDP, udp(length=1000))),
    ("drop_udp_checksum", IPV4, ipv4(UDP, udp(damage=1))),
    ("drop_tcp_header", IPV4, ipv4(TCP, tcp(words=4))),
    ("drop_tcp_header", IPV4, ipv4(TCP, tcp(words=15))),
    ("drop_tcp_checksum", IPV4, ipv4(TCP, tcp(damage=1))),
]


class Malformed:
    def open_wire(self):
        network.silence_ipv6()
        self.start()
        self.wire = self.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ETH_P_ALL))
        self.wire.bind((network.TAP, 0))
        self.wire.send(ethernet(BROADCAST_MAC, ARP, arp_request()))
        self.server_mac = self.next_reply()[6:12]

    def next_reply(self):
        while (frame := self.wire.recv(2048))[:6] != STRANGER_MAC:
            pass
        return frame

    def send(self, ethertype, payload):
        self.wire.send(ethernet(self.server_mac, ethertype, payload))

    def test_each_malformed_frame_is_counted_once_by_its_reason(self):
        self.open_wire()
        for _, ethertype, payload in MALFORMED:
            self.send(ethertype, payload)
        # The same builders' sound frame is answered, so only the damage is refused.
        self.send(IPV4, ipv4(UDP, udp(b"sound")))
        while b"sound" not in self.next_reply():
            pass
        drops = {name: n for name, n in self.server.stop().items() if name.startswith("drop_")}
        self.assertEqual(drops, dict(Counter(reason for reason, _, _ in MALFORMED)))

    def random_packet(self):
        """Right enough to get past the checksums, and then perhaps damaged."""
        pick = self.random
        segment = tcp(pick.randrange(256), pick.randbytes(4 * pick.randrange(11)),
                      source_port=pick.randrange(5000, 5016))
        protocol, payload = pick.choice([(TCP, segment), (TCP, segment), (ICMP, echo_request()),
                                         (UDP, udp(pick.randbytes(pick.randrange(200))))])
        packet = bytearray(ipv4(protocol, payload[:pick.choice([None, None, pick.randrange(40)])]))
        if pick.random() < 0.3:
            packet[pick.randrange(len(packet))] = pick.randrange(256)
        return bytes(packet)

    def test_random_frames_do_not_disturb_a_connection(self):
        self.open_wire()
        connection = self.connect()
        for _ in range(50):
            for _ in range(200):
                self.send(IPV4, self.random_packet())
            self.assert_echoes(connection, size=5 * KB)
        self.assertGreater(self.server.stop()["rx_frames"], 10000)

    def test_rubbish_from_net_null_does_no_harm(self):
        self.start(profile="null")
        time.sleep(0.5)
        counters = self.server.stop()
        self.assertGreater(sum(n for name, n in counters.items() if name.startswith("drop_")), 0)
        self.assertEqual(counters["tcp_accepted"] + counters["udp_received"], 0)


class OneLcore(Malformed, SystemTest):
    lcores = 1


class FourLcores(Malformed, SystemTest):
    lcores = 4
