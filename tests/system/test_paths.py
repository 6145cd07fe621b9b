"""TCP against the kernel's over bad paths, with Millrace as the server and as the client."""
import socket
import struct

import network
from network import KERNEL, sysctl
from paths import KERNEL6, PathTest, add_addresses, ip
from rig import KB, MB

BEYOND, BEYOND6 = "198.51.100.2", "2001:db8:1::2"
MIN_RTT_AT = 148  # microseconds, in struct tcp_info


class Quick:
    def exchange_with_loss(self, percent, size, **settings):
        self.lay_link(loss=percent, delay_ms=1, **settings)
        counters = self.exchange(size)
        self.assert_link_did("lost")
        self.assertGreater(counters["tcp_retransmits"], 0)
        return counters

    def narrow_path(self, mtu):
        """The far side becomes a router. Neither host's own link is narrow, so MSS cannot tell."""
        self.lay_link()
        sysctl("ipv6/conf/all/forwarding", 1)
        router = network.Router()
        self.addCleanup(router.close)
        router.run("ip addr add 2001:db8:1::1/64 dev router nodad")
        router.run(f"ip route replace 198.51.100.0/24 dev router mtu lock {mtu}")
        router.run(f"ip route add {BEYOND6} dev router mtu lock {mtu}")
        add_addresses("host", BEYOND6)
        ip("route add default via 2001:db8:1::1")

    def test_a_clean_path_agrees_on_sack_and_timestamps(self):
        self.lay_link()
        self.exchange(1 * MB)
        self.assert_every_stream(sack=1, timestamps=1, mss=1448)

    def test_2_percent_loss_is_repaired_by_fast_recovery(self):
        counters = self.exchange_with_loss(2, 500 * KB)
        self.assertGreater(counters["tcp_fast_recoveries"], counters["tcp_timeouts"])

    def test_reordering(self):
        self.lay_link(reorder=10, delay_ms=1)
        counters = self.exchange(500 * KB)
        self.assert_link_did("reordered")
        self.assertGreater(counters["tcp_out_of_order"], 0)

    def test_100_ms_of_delay(self):
        self.lay_link(delay_ms=50)
        self.exchange(200 * KB, conns=1)
        info = self.connections[0].getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, MIN_RTT_AT + 4)
        self.assertGreaterEqual(struct.unpack_from("I", info, MIN_RTT_AT)[0], 100_000)
        self.assertGreaterEqual(self.streams[0]["rtt_us"], 100_000)

    def test_loss_without_sack(self):
        self.lay_link(loss=1, delay_ms=1)
        sysctl("ipv4/tcp_sack", 0)
        self.assertGreater(self.exchange(300 * KB)["tcp_fast_recoveries"], 0)
        self.assert_every_stream(sack=0, timestamps=1)

    def test_loss_without_timestamps(self):
        self.lay_link(loss=1, delay_ms=1)
        sysctl("ipv4/tcp_timestamps", 0)
        self.assertGreater(self.exchange(300 * KB)["tcp_fast_recoveries"], 0)
        self.assert_every_stream(sack=1, timestamps=0, mss=1460)

    def test_icmp_from_a_router_lowers_the_mss(self):
        self.narrow_path(1300)
        counters = self.exchange(200 * KB, "--gateway", KERNEL, peer=BEYOND)
        self.assertGreater(counters["tcp_mtu_reductions"], 0)
        self.assert_every_stream(mss=1300 - 52)


class Slow:
    stage = "paths"
    exchange_with_loss = Quick.exchange_with_loss
    narrow_path = Quick.narrow_path

    def test_a_tenth_of_a_percent_of_loss(self):
        self.exchange_with_loss(0.1, 10 * MB)

    def test_5_percent_loss(self):
        self.exchange_with_loss(5, 500 * KB)

    def test_10_percent_loss(self):
        self.exchange_with_loss(10, 100 * KB)

    def test_loss_and_reordering_with_100_ms_of_delay_over_ipv6(self):
        self.lay_link(loss=1, reorder=5, reorder_ms=10, delay_ms=50)
        self.exchange(300 * KB, peer=KERNEL6)
        self.assert_link_did("lost")

    def test_a_slow_link_with_a_short_queue(self):
        self.lay_link(mbit=20, queue_ms=5, delay_ms=5)
        self.exchange(1 * MB)
        self.assert_link_did("overflowed")

    def test_icmpv6_from_a_router_lowers_the_mss(self):
        self.narrow_path(1300)
        counters = self.exchange(200 * KB, "--gateway", KERNEL6, peer=BEYOND6)
        self.assertGreater(counters["tcp_mtu_reductions"], 0)
        self.assert_every_stream(mss=1300 - 72)

    def test_a_black_hole_for_long_packets_is_found(self):
        self.lay_link(mtu=1300)
        sysctl("ipv4/tcp_mtu_probing", 2)
        counters = self.exchange(200 * KB)
        self.assertGreater(self.link.stop()["from_near"]["too_long"], 0)
        self.assertGreater(counters["tcp_mtu_reductions"], 0)


class AsServer(Quick, PathTest):
    millrace_connects = False

    def test_ecn_marks_slow_the_sender_without_loss(self):
        self.lay_link(mark=2, delay_ms=1)
        sysctl("ipv4/tcp_ecn", 1)
        counters = self.exchange(500 * KB)
        self.assert_every_stream(ecn=1)
        self.assert_link_did("marked")
        self.assertGreater(counters["tcp_ecn_reductions"], 0)


class AsClient(Quick, PathTest):
    millrace_connects = True
    lcores = 2


class AsServerAtLength(Slow, PathTest):
    millrace_connects = False


class AsClientAtLength(Slow, PathTest):
    millrace_connects = True
