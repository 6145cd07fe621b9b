"""Drives many TCP echoes at once, and compares every byte that comes back."""
import os
import selectors
import socket
import time
from contextlib import suppress

from server import PATIENCE_S

CHUNK = 1 << 18


class Stream:
    def __init__(self, connection, data, half_close=False):
        self.connection = connection
        self.data = memoryview(data)
        self.half_close = half_close
        self.sent = self.received = 0

    def __str__(self):
        return (f"port {self.connection.getsockname()[1]} has sent {self.sent} and received "
                f"{self.received} of {len(self.data)}")

    def send(self):
        # The room that select saw may have gone, and the socket's own send would wait for more.
        with suppress(BlockingIOError):
            self.sent += os.write(self.connection.fileno(), self.data[self.sent:self.sent + CHUNK])
        if self.half_close and self.sent == len(self.data):
            self.connection.shutdown(socket.SHUT_WR)

    def receive(self):
        piece = self.connection.recv(CHUNK)
        if not piece:
            raise AssertionError(f"the stream ended early: {self}")
        if piece != bytes(self.data[self.received:self.received + len(piece)]):
            raise AssertionError(f"the next {len(piece)} bytes are wrong: {self}")
        self.received += len(piece)

    def events(self, reading):
        return ((selectors.EVENT_WRITE if self.sent < len(self.data) else 0) |
                (selectors.EVENT_READ if reading and self.received < len(self.data) else 0))


def pump(streams, reading, quiet_s):
    """Works until nothing has moved for quiet_s. Returns the streams with work left."""
    with selectors.DefaultSelector() as selector:
        for stream in streams:
            if stream.events(reading):
                selector.register(stream.connection, stream.events(reading), stream)
        give_up = time.monotonic() + 4 * PATIENCE_S
        while selector.get_map() and time.monotonic() < give_up:
            ready = selector.select(quiet_s)
            if not ready:
                break
            for key, events in ready:
                if events & selectors.EVENT_READ:
                    key.data.receive()
                if events & selectors.EVENT_WRITE:
                    key.data.send()
                if left := key.data.events(reading):
                    selector.modify(key.fileobj, left, key.data)
                else:
                    selector.unregister(key.fileobj)
        return [key.data for key in selector.get_map().values()]


def send_without_reading(streams):
    """Returns the streams that the server stopped by closing its window."""
    return pump(streams, reading=False, quiet_s=0.5)


def finish(streams):
    if stuck := pump(streams, reading=True, quiet_s=PATIENCE_S):
        raise AssertionError(f"{len(stuck)} of {len(streams)} streams are stuck: {stuck[0]}")
