"""l4proxy between sockets that the test holds."""
import select
import signal
import socket
import struct
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import network
from app_rig import UPSTREAM_PORT, AppTest, Proxy, read_to_end
from network import KERNEL, PORT, SERVER, TAP
from rig import KB, MB, abort
from server import PATIENCE_S, wait_until

PORTS = (8080, 8081, 8082)


def send_until_blocked(connection, data):
    sent = 0
    while sent < len(data) and select.select([], [connection], [], 0.2)[1]:
        sent += connection.send(data[sent:sent + 64 * KB])
    return sent


class Relaying:
    def start_with_listener(self, *options):
        self.listener = self.listen()
        self.start_proxy(*options)

    def pair(self):
        client = self.connect()
        upstream = self.accept(self.listener)
        self.assert_joined(client, upstream)
        return client, upstream

    def both_ways(self):
        yield self.pair()
        yield self.pair()[::-1]

    def test_half_closes_and_resets_cross_in_both_directions(self):
        self.start_with_listener()
        for first, second in self.both_ways():
            first.sendall(b"question")
            first.shutdown(socket.SHUT_WR)
            self.assertEqual(read_to_end(second), b"question")
            second.sendall(answer := self.random.randbytes(30 * KB))
            second.close()
            self.assertEqual(read_to_end(first), answer)
        for first, second in self.both_ways():
            abort(first)
            self.assert_reset(second)

        hasty = self.connect()
        hasty.sendall(b"all before the upstream accepts")
        hasty.shutdown(socket.SHUT_WR)
        self.assertEqual(read_to_end(self.accept(self.listener)),
                         b"all before the upstream accepts")

    def test_a_slow_reader_holds_up_its_writer_and_nobody_else(self):
        self.start_with_listener()
        data = memoryview(self.random.randbytes(32 * MB))
        for writer, reader in self.both_ways():
            sent = send_until_blocked(writer, data)
            self.assertLess(sent, len(data))
            self.pair()
            with ThreadPoolExecutor() as pool:
                received = pool.submit(read_to_end, reader)
                writer.sendall(data[sent:sent + 100 * KB])
                writer.shutdown(socket.SHUT_WR)
                self.assertTrue(received.result() == bytes(data[:sent + 100 * KB]))

    def test_sigterm_lets_open_connections_finish_and_refuses_new_ones(self):
        self.start_with_listener("--drain", "600")
        client, upstream = self.pair()
        self.server.signal(signal.SIGTERM)

        def is_refused():
            try:
                abort(self.connect())
            except ConnectionError as error:
                return isinstance(error, ConnectionRefusedError)

        wait_until(is_refused, "new connections to be refused")
        self.assert_joined(client, upstream)
        client.close()
        self.assert_ends(upstream)
        upstream.close()
        self.server.stop()


class OneLcore(Relaying, AppTest):
    lcores = 1


class FourLcores(Relaying, AppTest):
    lcores = 4
    under_sanitizers = False

    def test_both_sides_of_each_connection_live_on_one_lcore(self):
        self.start_with_listener("--log-flows")
        for _ in range(30):
            self.pair()
        flows = self.server.flows()
        self.assertEqual({port for port, _ in flows[1::2]}, {UPSTREAM_PORT})
        lcores = [lcore for _, lcore in flows]
        self.assertEqual(lcores[::2], lcores[1::2])
        self.assertGreater(len(set(lcores)), 1)

    def test_what_outlasts_the_drain_is_reset(self):
        self.start_with_listener("--drain", "1")
        client, upstream = self.pair()
        began = time.monotonic()
        self.server.signal(signal.SIGTERM)
        self.assert_reset(client)
        self.assertGreaterEqual(time.monotonic() - began, 1)
        self.assert_reset(upstream)


class Balancing(AppTest):
    lcores = 1

    def route(self, listeners):
        """Opens a connection. Returns the upstream's port and both ends."""
        client = self.connect()
        ready = select.select(listeners, [], [], PATIENCE_S)[0]
        self.assertEqual(len(ready), 1)
        upstream = self.accept(ready[0])
        self.assert_joined(client, upstream)
        return upstream.getsockname()[1], client, upstream

    def shares(self, listeners, count):
        return Counter(self.route(listeners)[0] for _ in range(count))

    def test_round_robin_skips_a_dead_upstream_until_it_returns(self):
        listeners = [self.listen(port) for port in PORTS[:2]]
        self.start_proxy("--retry-after", "300", ports=PORTS)
        shares = self.shares(listeners, 20)
        self.assertGreaterEqual(min(shares[8080], shares[8081]), 8)
        self.assertEqual(self.server.stderr.count(f"upstream {KERNEL}:8082 is down"), 1)

        listeners.append(self.listen(8082))
        wait_until(lambda: self.route(listeners)[0] == 8082, "the upstream to be tried again")
        self.assertEqual(self.shares(listeners, 9), {port: 3 for port in PORTS})
        self.assertIn(f"upstream {KERNEL}:8082 is up", self.server.stderr)

    def test_least_connections_fills_the_emptiest_upstream(self):
        listeners = [self.listen(port) for port in PORTS]
        self.start_proxy("--balance", "least-conn", ports=PORTS)
        for port, client, upstream in [self.route(listeners) for _ in range(12)]:
            if port == 8081:
                abort(client)
                self.assert_reset(upstream)
        self.assertEqual(self.shares(listeners, 4), {8081: 4})

    def test_a_silent_upstream_delays_one_client_and_loses_none_of_its_bytes(self):
        listener = self.listen()
        self.start_proxy("--upstream", "192.0.2.99:80", "--connect-timeout", "200",
                         "--retry-after", "600000")
        for number in range(6):
            self.connect().sendall(b"%d" % number)
            self.assertEqual(self.accept(listener).recv(10), b"%d" % number)
        self.assertRegex(self.server.stderr, "192.0.2.99:80 is down: .*timed out")

    def test_with_no_upstream_left_clients_are_closed_until_one_returns(self):
        self.start_proxy("--upstream", "198.51.100.1:80", "--retry-after", "600000", ports=PORTS)
        for _ in range(3):
            self.assert_ends(self.connect())
        self.assertIn("no upstream", self.server.stderr)
        self.assertIn("--gateway", self.server.stderr)
        self.assertEqual(self.route([self.listen(8081)])[0], 8081)


class ProxyProtocol(AppTest):
    lcores = 1
    under_sanitizers = False

    def test_the_header_names_both_ends_in_either_family_and_comes_unasked(self):
        listener = self.listen()
        self.start_proxy("--proxy-protocol", "--addr", "2001:db8::2/64")
        network.run(f"ip addr add 2001:db8::1/64 dev {TAP} nodad")
        for family, code, address in ((socket.AF_INET, 0x11, SERVER),
                                      (socket.AF_INET6, 0x21, "2001:db8::2")):
            client = self.socket(family)
            client.connect((address, PORT))
            source, source_port = client.getsockname()[:2]
            ends = (socket.inet_pton(family, source) + socket.inet_pton(family, address) +
                    struct.pack("!HH", source_port, PORT))
            upstream = self.accept(listener)
            self.assertEqual(upstream.recv(100), bytes.fromhex("0d0a0d0a000d0a515549540a") +
                             struct.pack("!BBH", 0x21, code, len(ends)) + ends)
            self.assert_joined(client, upstream)

    def test_wrong_options_name_the_fix(self):
        for options, message in (((), "--upstream ADDR:PORT"),
                                 (("--upstream", "localhost:80"), "such as 192.0.2.1:8080"),
                                 (("--upstream", f"{KERNEL}:0"), "an address and a port"),
                                 (("--balance", "random"), "round-robin or least-conn")):
            proxy = self.launch_app(Proxy, *options)
            self.assertEqual(proxy.wait(), 1)
            self.assertIn(message, proxy.stderr)
