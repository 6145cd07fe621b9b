"""l4load against l4echo, and against kernel servers that misbehave."""
import json
import re
import signal
import socketserver
import threading
import time

import network
from app_rig import UPSTREAM_PORT, AppTest, Load, read_to_end
from network import KERNEL, PORT, SERVER, TAP
from server import Server, wait_until


class LoadTest(AppTest):
    lcores = 1

    def make_tap(self, name, settings=""):
        """A link that is up from the start spares l4load the second until ARP asks again."""
        network.run(f"ip tuntap add {name} mode tap multi_queue")
        network.run(f"ip link set {name} up {settings}")

    def result_of(self, load, status=0):
        self.assertEqual(load.wait(), status)
        self.assertRegex(load.stderr, r"(?m)^buffers: all \d+ returned$")
        return json.loads(load.stdout)


class AgainstL4echo(LoadTest):
    under_sanitizers = False

    def start_pair(self, *options, lcores=1):
        """Each has a tap, and a bridge joins the two."""
        network.run("ip link add bridge0 up type bridge")
        for tap in (TAP, "mr1"):
            self.make_tap(tap, "master bridge0")
        echo = self.launch_app(Server)
        echo.wait_ready()
        self.lcores = lcores
        load = self.launch_app(Load, "--to", f"{SERVER}:{PORT}", "--seconds", "1", "--timeout",
                               "20000", "--json", *options, address="192.0.2.3/24", profile=None,
                               eal=("--vdev", "net_tap1,iface=mr1"))
        result = self.result_of(load)
        self.assertGreater(result["replies"], 0)
        self.assertEqual(result["replies"], result["requests"])
        return result, echo.stop()

    def test_a_closed_loop_of_large_requests_counts_what_the_server_saw(self):
        result, counters = self.start_pair("--conns", "200", "--size", "5000")
        self.assertEqual(counters["tcp_accepted"], 200)
        self.assertGreater(counters["rx_bytes"], 5000 * result["replies"])
        latencies = [result["latency_us"][name] for name in ("p50", "p90", "p99", "p99.9", "max")]
        self.assertEqual(latencies, sorted(latencies))
        self.assertGreater(latencies[0], 0)

    def test_churn_opens_a_connection_for_each_request(self):
        result, counters = self.start_pair("--conns", "8", "--churn")
        self.assertGreater(result["replies"], 8)
        self.assertEqual(counters["tcp_accepted"], result["replies"])

    def test_four_lcores_share_out_a_fixed_rate_of_datagrams_exactly(self):
        result, counters = self.start_pair("--conns", "7", "--udp", "--rate", "200", "--size",
                                           "3000", lcores=4)
        self.assertEqual(result["replies"], 200)
        self.assertGreaterEqual(counters["udp_received"], 207)


class KernelTest(LoadTest):
    def serve(self, kind, handle):
        server = kind(("", UPSTREAM_PORT), lambda request, peer, _: handle(request, peer))
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)

    def serve_tcp(self, change):
        """`change` is given each 64-byte request's number and bytes. None closes."""
        def handle(connection, _):
            with connection.makefile("rb") as stream:
                for number, request in enumerate(iter(lambda: stream.read(64), b"")):
                    if (reply := change(number, request)) is None:
                        return
                    connection.sendall(reply)
        self.serve(socketserver.ThreadingTCPServer, handle)

    def launch_load(self, *options):
        return self.launch_app(Load, "--to", f"{KERNEL}:{UPSTREAM_PORT}", "--seconds", "1",
                               "--conns", "2", *options)

    def start_load(self, *options):
        self.make_tap(TAP)
        network.bring_up_tap()
        return self.launch_load(*options)


class Verifying(KernelTest):
    def test_one_wrong_bit_and_a_broken_connection_are_counted_and_fail_the_run(self):
        self.serve_tcp(lambda number, data: None if number == 9 else
                       data[:63] + bytes([data[63] ^ (number == 5)]))
        result = self.result_of(self.start_load("--json"), status=1)
        self.assertEqual([result[key] for key in ("replies", "corrupt", "unanswered",
                                                  "broken_conns")], [16, 2, 2, 2])

    def test_lost_repeated_and_corrupt_datagrams_are_told_apart(self):
        def handle(request, peer):
            data, port = request
            number = int.from_bytes(data[:8], "little")
            for reply in {3: [], 4: [data, data], 5: [data[:-1]],
                          6: [data[:-1] + bytes([data[-1] ^ 1])]}.get(number, [data]):
                port.sendto(reply, peer)
        self.serve(socketserver.UDPServer, handle)
        result = self.result_of(self.start_load("--json", "--udp", "--timeout", "400"), status=1)
        self.assertEqual((result["corrupt"], result["unanswered"]), (4, 2))


class Reporting(KernelTest):
    under_sanitizers = False

    def test_a_stall_counts_against_every_request_that_fell_due_in_it(self):
        self.serve_tcp(lambda number, data: time.sleep(0.5 if number == 10 else 0) or data)
        result = self.result_of(self.start_load("--json", "--rate", "400", "--timeout", "20000"))
        self.assertEqual(result["replies"], 400)
        # A fifth of them were due in the stall's first 200 ms.
        self.assertGreater(result["latency_us"]["p90"], 300_000)
        self.assertGreaterEqual(result["latency_us"]["max"], 500_000)

    def test_a_rate_that_cannot_be_reached_leaves_requests_unanswered(self):
        self.serve(socketserver.ThreadingTCPServer, lambda connection, _: read_to_end(connection))
        load = self.start_load("--json", "--rate", "1000000000", "--timeout", "1")
        result = self.result_of(load, status=1)
        self.assertEqual((result["requests"], result["unanswered"]), (10**9, 10**9))

    def test_a_signal_ends_the_run_early_with_its_result_as_text(self):
        self.serve_tcp(lambda _, data: data)
        load = self.start_load("--seconds", "600")
        wait_until(lambda: re.search(r"(?m)^1 s: [1-9]\d* replies/s", load.stdout), "a live line")
        load.signal(signal.SIGINT)
        load.stop()
        self.assertRegex(load.stdout, r"interrupted\nrate: +[1-9].*\nlatency: .* p99 ")

    def test_a_late_link_is_awaited_and_faults_name_their_cause(self):
        load = self.launch_load()
        load.wait_ready()
        time.sleep(0.1)
        network.bring_up_tap()
        self.assertEqual(load.wait(), 1)
        self.assertIn(f"cannot load {KERNEL}:{UPSTREAM_PORT}: it refuses", load.stderr)
        for options, message in (((), "--to ADDR:PORT"),
                                 (("--to", KERNEL), "an address and a port"),
                                 (("--to", f"{KERNEL}:7", "--udp", "--churn"), "leave out --udp"),
                                 (("--to", f"{KERNEL}:7", "--udp", "--size", "7"), "from 8")):
            load = self.launch_app(Load, *options)
            self.assertEqual(load.wait(), 1)
            self.assertIn(message, load.stderr)
