"""l4echo on the mock multi-queue NIC, with the kernel judging every frame that it sends."""
import frames
import network
from device_rig import WITH_IPV6, DeviceTest
from rig import KB
from server import wait_until
from streams import Stream, finish, send_without_reading

FALLBACK = "steered in software"
MORE_FRAGMENTS = 0x2000


class Offloads(DeviceTest):
    under_sanitizers = False

    def test_a_sound_nic_steers_fills_checksums_and_segments_in_both_families(self):
        self.start_mock("sound", *WITH_IPV6, "--idle", "sleep")
        self.assert_echoes(*self.connect_many(), *self.connect_over_ipv6(), size=100 * KB)
        counters = self.server.stop()
        self.assertGreater(counters["tcp_tso_sends"], 0)
        self.assertEqual(counters["tcp_steered"], 0)
        self.assertNotIn(FALLBACK, self.server.stderr)
        self.assertEqual(self.kernel_checksum_errors(), 0)

    def test_scattered_jumbo_frames_are_put_together(self):
        self.start_mock("sound", "--mtu", "9000", "--idle", "sleep")
        network.run(f"ip link set {network.TAP} mtu 9000")
        self.assert_echoes(self.connect(), size=500 * KB)
        self.assert_datagram_echoes(self.connect_udp(), size=8972)

    def test_a_driver_that_is_not_trusted_gets_no_offloads_and_is_not_believed(self):
        self.start_mock("unknown and wrong", "--idle", "sleep")
        self.assert_works_in_software()

    def test_no_offloads_cures_a_trusted_driver_that_is_wrong(self):
        self.start_mock("trusted and wrong", "--no-offloads", "--idle", "sleep")
        self.assert_works_in_software()

    def test_a_verdict_on_a_fragment_is_not_believed(self):
        self.start_mock("sound", "--idle", "sleep")
        mac, damaged = self.server_mac(), frames.udp(bytes(24), damage=1)
        for part, place in ((damaged[:16], MORE_FRAGMENTS), (damaged[16:], 2)):
            self.wire().send(frames.ethernet(mac, frames.IPV4,
                                             frames.ipv4(frames.UDP, part, fragment=place)))
        self.connect_many()
        self.assertEqual(self.server.stop()["drop_udp_checksum"], 1)

    def test_a_frame_that_the_driver_rejects_blocks_no_other_and_is_reported(self):
        self.start_mock("rejects segmentation", "--idle", "sleep")
        bulk = self.connect()
        bulk.setblocking(False)

        def provoked():
            bulk.send(bytes(20 * KB))
            return "pass --no-offloads" in self.server.stderr

        wait_until(provoked, "a rejected frame")
        self.connect_many()
        bulk.close()

    def kernel_checksum_errors(self):
        with open("/proc/thread-self/net/snmp") as table:
            names, values = (line.split() for line in table if line.startswith("Tcp:"))
        return int(values[names.index("InCsumErrors")])

    def assert_works_in_software(self):
        self.wire().send(frames.ethernet(self.server_mac(), frames.IPV4,
                                         frames.ipv4(frames.UDP, frames.udp(damage=1))))
        self.assert_echoes(*self.connect_many(), size=50 * KB)
        counters = self.server.stop()
        self.assertEqual((counters["drop_udp_checksum"], counters["tcp_tso_sends"]), (1, 0))
        self.assertEqual(self.kernel_checksum_errors(), 0)


class Steering(DeviceTest):
    under_sanitizers = False

    def test_a_nic_that_only_pretends_to_take_the_key_is_found_out_with_one_line(self):
        self.start_mock("ignores its key and rejects IPv6", *WITH_IPV6, "--idle", "sleep")
        self.assertNotIn(FALLBACK, self.server.stderr)
        connections = self.connect_many() + self.connect_over_ipv6()
        self.await_log(FALLBACK)
        self.assert_echoes(*connections, size=50 * KB)
        self.assert_sleeps_and_wakes()
        self.server.stop()
        self.assertEqual(self.server.stderr.count(FALLBACK), 1)

    def test_loops_without_a_queue_are_served_and_woken_by_the_others(self):
        self.start_mock("has two queues", "--idle", "sleep")
        self.assert_echoes(*self.connect_many(), size=50 * KB)
        self.assert_sleeps_and_wakes()
        self.server.stop()
        self.assertEqual(self.server.stderr.count(FALLBACK), 1)
        served = [counters["tcp_accepted"] > 0 for _, counters in self.server.lcores().values()]
        self.assertEqual(served, [False, True, True, True])

    def test_a_nic_without_rss_serves_through_the_master(self):
        self.start_mock("has no RSS", "--idle", "sleep")
        self.assert_echoes(*self.connect_many(), size=50 * KB)
        self.assertEqual(self.server.stderr.count(FALLBACK), 1)


class Reset(DeviceTest):
    def test_connections_in_full_flow_outlive_a_reset_that_first_fails(self):
        self.start_mock("fails its first reset")
        streams = [Stream(connection, self.random.randbytes(100 * KB))
                   for connection in self.connect_many(12)]
        for stream in streams:
            stream.send()
        self.befall("ask for a reset")
        send_without_reading(streams)
        self.await_log("has restarted")
        finish(streams)
        self.connect_many()
        counters = self.server.stop()
        self.assertIn("failed to reset", self.server.stderr)
        self.assertEqual((counters["port_restarts"], counters["tcp_steered"]), (1, 0))


class Mishaps(DeviceTest):
    under_sanitizers = False

    def test_a_port_that_stops_sending_is_restarted_and_its_interrupts_work_again(self):
        self.start_mock("sound", "--idle", "sleep")
        connections, poker = self.connect_many(), self.connect_udp()
        self.befall("hang")
        wait_until(lambda: poker.send(b"work") and "has restarted" in self.server.stderr,
                   "a restart")
        self.assertIn("has stopped sending", self.server.stderr)
        self.assert_echoes(*connections)
        self.assert_sleeps_and_wakes()

    def test_a_link_that_returns_is_announced_and_connections_go_on(self):
        self.start_mock("sound", "--idle", "sleep")
        connections = self.connect_many()
        self.befall("unplug")
        self.await_log("has no link")
        wire = self.wire(protocol=frames.ARP)
        self.befall("plug in")
        self.await_log("has its link")
        # The announcement that was due anyway comes two seconds after the first.
        wire.settimeout(0.5)
        self.await_announcement(wire)
        self.assert_echoes(*connections)
        self.assertEqual(self.server.stop()["port_restarts"], 0)


class Idling(DeviceTest):
    under_sanitizers = False

    def test_loops_sleep_on_a_timer_where_the_driver_has_no_interrupts(self):
        self.start("--idle", "sleep")
        self.assert_sleeps_and_wakes()
