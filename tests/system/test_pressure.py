"""Clients that ask for more memory than the server has."""
import network
from rig import KB, MB, SystemTest, abort
from streams import Stream, finish, send_without_reading


class Pressure:
    def stall_many_readers(self):
        """Between them they offer 16 times the server's buffers."""
        self.start("--buffer-mb", "16")
        # After a stall, a client with BBR can pace itself at 12 kbit/s, whatever our window.
        network.sysctl("ipv4/tcp_congestion_control", "reno")
        data = self.random.randbytes(1 * MB)
        streams = [Stream(self.connect(buffer_bytes=16 * KB), memoryview(data)[n:n + 512 * KB])
                   for n in range(500)]
        self.assertGreater(len(send_without_reading(streams)), 450)
        return streams

    def assert_fresh_clients_are_served(self):
        for _ in range(8):
            self.assert_echoes(self.connect(), size=20 * KB)
        self.assert_datagram_echoes(self.connect_udp())

    def test_stalled_readers_starve_nobody_and_lose_nothing(self):
        streams = self.stall_many_readers()
        self.assert_fresh_clients_are_served()
        finish(streams)

    def test_buffers_come_back_when_stalled_readers_abort(self):
        for stream in self.stall_many_readers():
            abort(stream.connection)
        self.assert_echoes(self.connect(), size=20 * MB)


class OneLcore(Pressure, SystemTest):
    lcores = 1
    under_sanitizers = False


class FourLcores(Pressure, SystemTest):
    lcores = 4
