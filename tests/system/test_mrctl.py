"""What mrctl reads from a running program."""
import json
import os
import re
import signal
import socket
import stat
import subprocess

import network
from network import KERNEL, SERVER
from operating import DAWDLER, OperatedTest
from rig import MB
from server import wait_until

ODD_NAME = 'a"b\\c\nd'


def port_of(endpoint):
    return int(endpoint.rsplit(":", 1)[1])


class Reading(OperatedTest):
    def test_stats_and_metrics_agree_with_the_traffic(self):
        self.start(name=ODD_NAME)
        self.assert_echoes(*[self.connect() for _ in range(5)])
        closed = self.connect_udp(port=9)
        closed.send(b"x")
        self.assertRaises(ConnectionRefusedError, closed.recv, 1)

        stats = self.ask("stats")
        self.assertEqual((stats["program"], stats["connections"]), (ODD_NAME, 5))
        self.assertEqual([lcore["role"] for lcore in stats["lcores"]],
                         ["master", "worker", "worker"])
        self.assertEqual(sum(lcore["flows"] for lcore in stats["lcores"]), 5)
        self.assertEqual([port["name"] for port in stats["ports"]], ["net_tap0"])
        wait_until(lambda: self.ask("stats")["ports"][0]["link_up"], "the link")
        self.assertRegex(self.mrctl("stats"), r"\ntcp_accepted +5 ")

        metrics = self.mrctl("metrics")
        self.assertIn(r'millrace_info{program="a\"b\\c\nd",', metrics)
        for series, total in (('tcp_accepted_total{lcore="."}', 5),
                              ('drops_total{lcore=".",reason="udp_no_listener"}', 1)):
            self.assertEqual(sum(map(int, re.findall(f"^millrace_{series} (.*)", metrics, re.M))),
                             total)

        folder = self.server.path("dpdk/rte")
        self.assertEqual(stat.S_IMODE(folder.stat().st_mode), 0o700)
        self.assert_refused("(?s:listens.*one of: rte)", "--file-prefix", "other", "stats")
        self.assert_refused("no option --limit", "stats", "--limit", "1")
        self.assert_refused("no command", "frobnicate")

    def test_conns_filters_and_pages_without_loss_or_repeat(self):
        self.start("--log-flows")
        clients = self.connect_many(SERVER, 1100)
        wait_until(lambda: len(self.server.flows()) == len(clients), "every flow to open")
        lcore_of = dict(self.server.flows())

        rows = self.lines("conns")
        self.assertEqual(len(rows), len(clients))
        self.assertEqual({port_of(row["remote"]): row["lcore"] for row in rows}, lcore_of)
        self.assertEqual({(row["state"], row["local"]) for row in rows},
                         {("ESTABLISHED", f"{SERVER}:7")})
        self.assertTrue(all(row["rtt_us"] and row["send_window_bytes"] for row in rows))

        paged, cursor = [], ()
        while cursor is not None:
            page = self.lines("conns", "--limit", 300, *cursor)
            cursor = ("--after", page.pop()["next"]) if "next" in page[-1] else None
            self.assertLessEqual(len(page), 300)
            paged += page
        self.assertEqual([row["remote"] for row in paged], [row["remote"] for row in rows])

        port = clients[0].getsockname()[1]
        for words, count in ((("--remote", f":{port}"), 1), (("--remote", f"{KERNEL}:{port}"), 1),
                             (("--remote", "192.0.2.0/30", "--state", "established"), len(rows)),
                             (("--local", KERNEL), 0), (("--state", "time-wait"), 0),
                             (("--lcore", 2), list(lcore_of.values()).count(2))):
            self.assertEqual(len(self.lines("conns", *words)), count, words)
        self.assertRegex(self.mrctl("conns", "--remote", f":{port}"),
                         rf"^STATE.*\nESTABLISHED +{SERVER}:7 +{KERNEL}:{port} .*\n$")
        for option in ("--state", "--local", "--lcore", "--limit", "--after"):
            self.assert_refused(f"{option} .*take", "conns", option, "77x")

    def test_top_shows_a_slow_handler_and_the_timers_that_it_delays(self):
        self.lcores = 1
        self.start(program=DAWDLER)
        client, closed = self.connect(), self.connect_udp(port=9)
        top = self.spawn("--json", "top", "-i", 0.2)

        def next_row():
            return json.loads(top.stdout.readline())["lcores"][0]

        next_row()
        closed.send(b"x")
        client.send(b"500")
        rows = [next_row()]
        while rows[-1]["longest_callback_us"] < 500_000:
            self.assertLess(len(rows), 50)
            rows.append(next_row())
        rows.append(next_row())
        self.assertEqual(rows[-1]["longest_callback"], "I/O and handlers")
        self.assertGreater(rows[-1]["timer_lateness_us"], 450_000)
        self.assertTrue(any(row["load_percent"] > 0 and row["rx_pps"] > 0 for row in rows))
        self.assertTrue(any("udp_no_listener" in row["drops_per_s"] for row in rows))
        self.assertGreater(self.ask("stats")["lcores"][0]["busy_ns"], 500_000_000)
        self.assertRegex(self.mrctl("top", "-c", 1, "-i", 0.01), r"(?s)LOAD%.*POOL%.*I/O and")

    def test_a_stuck_lcore_is_named_and_the_others_are_still_read(self):
        self.start("--log-flows", program=DAWDLER)
        client = self.connect()
        client.send(b"2000")
        wait_until(lambda: "dawdling" in self.server.stdout, "the handler to begin")
        silent = [lcore["lcore"] for lcore in self.ask("stats")["lcores"] if not lcore["answers"]]
        self.assertEqual(silent, [self.server.flows()[0][1]])
        self.assertEqual(client.recv(9), b"2000")


class Capturing(OperatedTest):
    def capture(self, *words):
        process = self.spawn("capture", *words)
        self.assertEqual(process.stderr.readline(), b"mrctl: capturing\n")
        return process

    def tcpdump(self, pcap):
        return subprocess.run(["tcpdump", "-nvvr", "-"], input=pcap, capture_output=True,
                              check=True).stdout.decode()

    def test_a_filtered_capture_holds_both_directions_and_nothing_else(self):
        self.start()
        path = self.scratch() / "echo.pcap"
        process = self.capture("-c", 4, "-w", path, "udp", "port 7")
        self.assert_refused("another capture", "capture", "-w", os.devnull)
        self.assert_echoes(self.connect())
        for size in (10, 20, 30):
            self.assert_datagram_echoes(self.connect_udp(source_port=5000 + size), size)
        self.assertIn("4 frames captured, 0 missed", self.finish(process)[1])
        self.assertEqual(re.findall(r"(\S+) > \S+ \[udp sum ok\] UDP, length (\d+)",
                                    self.tcpdump(path.read_bytes())),
                         [(f"{KERNEL}.5010", "10"), (f"{SERVER}.7", "10"),
                          (f"{KERNEL}.5020", "20"), (f"{SERVER}.7", "20")])

        self.assert_refused("filter `udp prot`", "capture", "-w", path, "udp prot")
        self.assertTrue(path.stat().st_size)
        self.assert_refused("cannot write", "capture", "-w", path / "below")

    def test_a_pipe_gets_whole_frames_until_a_signal_or_the_programs_end(self):
        self.start()
        for end in (lambda: process.send_signal(signal.SIGINT), self.server.stop):
            process = self.capture("-w", "-", "tcp")
            self.assert_echoes(self.connect(), size=5000)
            end()
            text = self.tcpdump(self.finish(process)[0])
            sent = re.findall(rf"{SERVER}.7 > .*\(correct\), seq (\d+):(\d+)", text)
            self.assertEqual(max(int(last) for _, last in sent), 5001, text)

    def test_a_reader_that_stalls_loses_copies_but_holds_up_nothing(self):
        self.start()
        process = self.capture("-w", "-")
        self.assert_echoes(self.connect(), size=12 * MB)
        process.send_signal(signal.SIGINT)
        pcap, report = self.finish(process)
        captured, missed = map(int, re.search(r"(\d+) frames captured, (\d+) m", report).groups())
        self.assertGreater(missed, 0)
        self.assertEqual(len(re.findall(r"^\d\d:", self.tcpdump(pcap), re.M)), captured)

        self.capture("-w", "-")
        self.assert_echoes(self.connect(), size=MB)
        self.server.stop()


class Changing(OperatedTest):
    def test_addresses_come_and_go_on_every_lcore_and_spare_other_connections(self):
        self.start()
        network.run("ip addr add 198.51.100.1/24 dev mr0")
        network.run("ip addr add 2001:db8::1/64 dev mr0 nodad")
        bystander = self.connect()
        for prefix in ("198.51.100.2/24", "2001:db8::2/64", "198.51.100.2/25"):
            self.assertIn(prefix, [row["address"] for row in self.ask("addr", "add", prefix)])
            address = prefix.split("/")[0]
            clients = self.connect_many(address, 100)
            self.mrctl("addr", "del", address)
            for client in clients:
                client.settimeout(10)
                self.assertRaises(ConnectionResetError, client.recv, 1)
            self.assertNotIn(address, self.mrctl("addr"))
        self.assertEqual(len(self.lines("conns")), 1)
        self.assertEqual([row["prefix"] for row in self.ask("route")],
                         ["192.0.2.0/24", "fe80::/64"])
        self.assert_echoes(bystander)
        for reason, *words in (("already", "add", f"{SERVER}/24"), ("no such", "del", "10.0.0.1"),
                               ("broadcast", "add", "10.0.0.255/24"), ("prefix", "add", "10.0.0.1"),
                               ("dev takes", "add", "10.0.0.1/8", "dev", "eth9"),
                               ("unexpected", "add", "10.0.0.1/8", "via", KERNEL)):
            self.assert_refused(reason, "addr", *words)

    def test_a_handler_hears_why_its_connection_ended(self):
        self.start(program=DAWDLER)
        client = self.connect()
        client.send(b"0")
        client.recv(1)
        self.mrctl("addr", "del", SERVER)
        wait_until(lambda: "on_error: Cannot assign requested address" in self.server.stdout,
                   "the handler to be told")

    def test_routes_and_neighbours_redirect_a_flow_at_once(self):
        self.start()
        network.run("ip addr add 198.51.100.9/32 dev lo")
        self.mrctl("route", "add", "default", "via", KERNEL)
        client = self.socket(socket.AF_INET, socket.SOCK_DGRAM)
        client.bind(("198.51.100.9", 0))
        client.connect((SERVER, network.PORT))

        def assert_answers(answers):
            client.settimeout(10)
            datagram = self.random.randbytes(8)
            client.send(datagram)
            if not answers:
                self.assert_silent(client)
            # An earlier one may have waited for its neighbour.
            while answers and client.recv(8) != datagram:
                pass

        assert_answers(True)
        mac = self.ask("neigh")[0]["lladdr"]
        self.assertIn(mac, network.run("ip link show mr0"))
        for answers, *words in (
                (False, "neigh", "add", KERNEL, "lladdr", "02:00:00:00:00:99"),
                (False, "neigh", "flush"),
                (True, "neigh", "del", KERNEL),
                (False, "route", "add", "198.51.100.0/24", "via", "192.0.2.77"),
                (True, "neigh", "add", "192.0.2.77", "lladdr", mac),
                (True, "route", "replace", "198.51.100.0/24", "via", KERNEL),
                (True, "route", "del", "198.51.100.0/24"),
                (False, "route", "del", "default")):
            self.mrctl(*words)
            with self.subTest(words):
                assert_answers(answers)
        self.assertRegex(self.mrctl("neigh"), f"192.0.2.77 .* {mac} +permanent")
        self.assertEqual([row["address"] for row in self.ask("neigh", "flush")], ["192.0.2.77"])
        self.assert_refused("no such route", "route", "del", "192.0.2.0/24")
        self.assert_refused("none of our subnets", "route", "add", "default", "via", "10.0.0.1")
        self.assert_refused("unicast", "neigh", "add", KERNEL, "lladdr", "ff:ff:ff:ff:ff:ff")
