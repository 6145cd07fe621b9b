"""Runs tests/system/link, for the system tests and the benchmarks."""
import ctypes
import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# Millrace's port on the near tap. Its ring holds a whole window, so that only the link drops.
NEAR_PORT = "net_af_packet0,iface=near,framecnt=8192"


def ip(*commands: str) -> None:
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def join(namespace: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(namespace, 0):
        raise OSError(ctypes.get_errno(), "cannot enter a network namespace")


class Link:
    """The caller stays on the near side. The settings are those of link_model.h."""

    def __init__(self, program: Path, interface_mtu: int = 1500, **settings: float) -> None:
        self.process = subprocess.Popen(
            [program, *(f"{name}={value}" for name, value in settings.items())],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.counts: dict[str, Any] = {}
        if not self.process.stdout or self.process.stdout.readline() != "ready\n":
            raise OSError(f"{program} did not start")
        up = f"up mtu {interface_mtu} txqueuelen 20000"
        ip("link set near addrgenmode none", f"link set near {up}")
        with self.far_side():
            ip("link set lo up", f"link set far {up}")

    @contextmanager
    def far_side(self) -> Iterator[None]:
        """Sockets and processes that this thread makes meanwhile are beyond the link."""
        with open("/proc/thread-self/ns/net") as near:
            with open(f"/proc/{self.process.pid}/ns/net") as far:
                join(far.fileno())
            try:
                yield
            finally:
                join(near.fileno())

    def stop(self) -> dict[str, Any]:
        """Returns what the link did."""
        if not self.counts:
            self.counts = json.loads(self.process.communicate(timeout=30)[0])
        return self.counts
