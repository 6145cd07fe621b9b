"""What ordinary clients do, on one, two and four lcores."""
import socket
import struct

import network
from network import PORT, SERVER
from rig import KB, MB, SystemTest, abort
from server import wait_until
from streams import Stream, finish, send_without_reading

TCP_REPAIR = 19
TCP_INFO_TOTAL_RETRANS = 100


def retransmissions(connection):
    info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 256)
    return struct.unpack_from("I", info, TCP_INFO_TOTAL_RETRANS)[0]


class Serving:
    def test_a_100_mb_stream_comes_back_byte_for_byte(self):
        self.start()
        self.assert_echoes(self.connect(), size=100 * MB)

    def test_5000_connections_are_served_at_once_by_every_worker(self):
        self.start("--log-flows")
        connections = [self.connect() for _ in range(5000)]
        ports = [connection.getsockname()[1] for connection in connections]
        for _ in range(2):
            # In turns that the tap's queue can hold; all stay open throughout.
            for first in range(0, len(connections), 250):
                self.assert_echoes(*connections[first:first + 250], size=1 * KB)
        for connection in connections:
            connection.close()

        self.assertEqual(self.server.stop()["tcp_accepted"], 5000)
        roles = {lcore: roles for lcore, (roles, _) in self.server.lcores().items()}
        self.assertEqual(len(roles), self.lcores)
        self.assertEqual(sum("master" in each for each in roles.values()), 1)
        self.assertEqual(sorted(port for port, _ in self.server.flows()), sorted(ports))
        self.assertEqual({lcore for _, lcore in self.server.flows()},
                         {lcore for lcore in roles if "worker" in roles[lcore]})

    def test_a_stalled_reader_is_held_back_and_later_gets_every_byte(self):
        self.start()
        stalled = Stream(self.connect(buffer_bytes=64 * KB), self.random.randbytes(32 * MB))
        self.assertTrue(send_without_reading([stalled]), "the server never closed its window")
        self.assert_echoes(*(self.connect() for _ in range(16)), size=100 * KB)
        finish([stalled])

    def test_after_a_half_close_the_rest_comes_back_and_then_the_end(self):
        self.start()
        streams = [Stream(self.connect(), self.random.randbytes(size), half_close=True)
                   for size in (1, 1460, 100 * KB, 4 * MB)]
        finish(streams)
        for stream in streams:
            self.assert_ends(stream.connection)

    def test_a_half_close_before_any_read_loses_nothing(self):
        self.start()
        stream = Stream(self.connect(buffer_bytes=4 * KB), self.random.randbytes(40 * KB),
                        half_close=True)
        self.assertFalse(send_without_reading([stream]))
        finish([stream])
        self.assert_ends(stream.connection)

    def reuse_a_tuple(self, end_connection):
        self.start()
        for _ in range(50):
            connection = self.connect(source_port=20000)
            self.assertEqual(retransmissions(connection), 0, "the first SYN was not answered")
            self.assert_echoes(connection)
            end_connection(connection)

    def test_a_tuple_can_be_used_again_at_once_after_a_close(self):
        def close(connection):
            connection.shutdown(socket.SHUT_WR)
            self.assert_ends(connection)
            connection.close()

        self.reuse_a_tuple(close)

    def test_a_tuple_can_be_used_again_at_once_after_a_reset(self):
        self.reuse_a_tuple(abort)

    def test_a_tuple_can_be_used_again_after_the_client_vanished(self):
        self.start()
        first = self.connect(source_port=20000)
        self.assert_echoes(first)
        # A socket in repair mode closes without a word, like a host that lost power.
        first.setsockopt(socket.IPPROTO_TCP, TCP_REPAIR, 1)
        first.close()
        self.assert_echoes(self.connect(source_port=20000))

    def test_datagrams_of_0_to_1472_bytes_come_back(self):
        self.start()
        clients = [self.connect_udp() for _ in range(16)]
        for size in range(1473):
            self.assert_datagram_echoes(clients[size % len(clients)], size)
        self.assertEqual(self.server.stop()["udp_received"], 1473)

    def test_no_datagram_is_echoed_to_a_port_below_1024(self):
        self.start()
        low = [self.connect_udp(source_port=port) for port in (PORT, 1023)]
        for client in low:
            client.send(b"bounce")
        self.assert_datagram_echoes(self.connect_udp(source_port=1024))
        for client in low:
            self.assert_silent(client)

    def test_ping_is_answered(self):
        self.start()
        for size in (0, 57, 1472):
            output = network.run(f"ping -c 2 -i 0.01 -w 20 -s {size} {SERVER}")
            self.assertIn(f"{size + 8} bytes from {SERVER}", output)
            self.assertNotRegex(output, "wrong data|BAD CHECKSUM|DUP|truncated")

    def test_closed_ports_answer_with_a_reset_or_port_unreachable(self):
        self.start()
        for port in range(8, 16):
            with self.assertRaises(ConnectionRefusedError):
                self.connect(port)
        with self.assertRaises(ConnectionRefusedError):
            self.assert_datagram_echoes(self.connect_udp(8))
        counters = self.server.stop()
        self.assertGreaterEqual(counters["tcp_resets_sent"], 8)
        self.assertEqual(counters["drop_udp_no_listener"], 1)

    def admitted(self):
        try:
            connection = self.connect()
            self.assert_echoes(connection)
        except (ConnectionRefusedError, ConnectionResetError):
            return None
        return connection

    def test_max_conns_refuses_the_next_and_recovers(self):
        self.start("--max-conns", "64")
        held = [self.connect() for _ in range(64)]
        self.assert_echoes(*held)
        self.assertIsNone(self.admitted())
        self.assert_echoes(*held)

        for end_connection in (socket.socket.close, abort):
            for connection in held:
                end_connection(connection)
            held = [wait_until(self.admitted, "room for a connection") for _ in range(64)]
            self.assertIsNone(self.admitted())
        self.assertGreaterEqual(self.server.stop()["flows_refused"], 3)


class OneLcore(Serving, SystemTest):
    lcores = 1
    under_sanitizers = False


class TwoLcores(Serving, SystemTest):
    lcores = 2
    under_sanitizers = False


class FourLcores(Serving, SystemTest):
    lcores = 4
