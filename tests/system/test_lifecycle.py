"""Starting, reporting and stopping."""
import fcntl
import re
import signal
import struct
import termios
import time

from rig import KB, MB, SystemTest
from server import ROOT, wait_until
from streams import Stream, finish, send_without_reading


def unacknowledged_bytes(connection):
    return struct.unpack("i", fcntl.ioctl(connection, termios.TIOCOUTQ, bytes(4)))[0]


class Stopping:
    def stop_with_echoes_unsent(self, signal_number):
        self.start()
        # Too much for the clients' windows, yet too little to make the server pause its reads.
        streams = [Stream(self.connect(buffer_bytes=4 * KB), self.random.randbytes(24 * KB))
                   for _ in range(8)]
        idle = self.connect()
        self.assert_echoes(idle)
        self.assertFalse(send_without_reading(streams))
        wait_until(lambda: not any(unacknowledged_bytes(each.connection) for each in streams),
                   "the server to take everything")

        self.server.signal(signal_number)
        self.assert_ends(idle)
        idle.close()
        finish(streams)
        for stream in streams:
            self.assert_ends(stream.connection)
            stream.connection.close()
        self.assertEqual(self.server.stop()["tcp_accepted"], 9)

    def test_sigint_delivers_what_was_written_and_then_closes(self):
        self.stop_with_echoes_unsent(signal.SIGINT)

    def test_sigterm_delivers_what_was_written_and_then_closes(self):
        self.stop_with_echoes_unsent(signal.SIGTERM)


class OneLcore(Stopping, SystemTest):
    lcores = 1


class FourLcores(Stopping, SystemTest):
    lcores = 4

    def test_a_client_that_never_reads_cannot_keep_the_server_up(self):
        self.start()
        stalled = Stream(self.connect(buffer_bytes=16 * KB), bytes(32 * MB))
        self.assertTrue(send_without_reading([stalled]))
        self.server.stop()
        # What was never delivered must not look like a stream that ended well.
        with self.assertRaises(ConnectionError):
            while stalled.connection.recv(1 * MB):
                pass


class Reporting(SystemTest):
    def output_of(self, *arguments):
        self.assertEqual(self.launch(arguments).wait(), 0)
        return self.server.stdout

    def test_help_lists_the_options_and_needs_no_eal_arguments(self):
        for arguments in (["--help"], ["--no-pci", "--", "--help"]):
            text = self.output_of(*arguments)
            for option in ("addr", "gateway", "port", "stats", "max-conns", "tcp-rto-min",
                           "buffer-mb", "log-flows", "version"):
                self.assertIn(f"--{option}", text)

    def test_version_is_the_projects(self):
        version = re.search(r"\bversion: '(.*?)'", (ROOT / "meson.build").read_text())[1]
        self.assertIn(version, self.output_of("--version"))

    def lines_printed_under_traffic(self, seconds, *options):
        self.start(*options)
        connection = self.connect()
        before = len(self.server.stdout)
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self.assert_echoes(connection)
        return self.server.stdout[before:].splitlines()

    def test_stats_prints_rates_every_second(self):
        lines = self.lines_printed_under_traffic(2.6, "--stats")
        self.assertIn(len(lines), (2, 3))
        self.assertRegex(lines[-1], r"rx\D*(0\.0*)?[1-9]")

    def test_nothing_is_printed_while_serving_by_default(self):
        self.assertEqual(self.lines_printed_under_traffic(1.2), [])
