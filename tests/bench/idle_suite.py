"""The CPU that l4echo uses without traffic, and how soon it answers then, with --idle sleep."""
import os
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness import Bench, BenchError, Row

SERVER = ("192.0.2.2", 7)
LIFE_LIMIT_S = 600
# Long enough for naps to reach their full length.
SILENCE_S = 0.3
# The program, its port, and the mock's model.
CASES = {
    "timer (net_tap)": ("apps/l4echo/l4echo", "net_tap0,iface=mr0", ""),
    "interrupts (mock NIC)": ("tests/system/l4echo_on_mock", "net_null0", "sound"),
}


def cpu_ns_of_child(parent: int) -> int:
    child = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()[0]
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{child}/task").glob("*/schedstat"))


def echo_ms(client: socket.socket) -> float:
    time.sleep(SILENCE_S)
    start = time.monotonic()
    client.send(b"x")
    client.recv(1)
    return (time.monotonic() - start) * 1000


def measure(parent: int, seconds: float) -> tuple[float, float]:
    for command in ("ip addr add 192.0.2.1/24 dev mr0", "ip link set mr0 up"):
        subprocess.run(command.split(), check=True)
    with socket.create_connection(SERVER, timeout=10) as client:
        wait_ms = statistics.median(echo_ms(client) for _ in range(9))
        time.sleep(SILENCE_S)
        start, before = time.monotonic_ns(), cpu_ns_of_child(parent)
        time.sleep(seconds)
        return (cpu_ns_of_child(parent) - before) / (time.monotonic_ns() - start) * 100, wait_ms


def run(bench: Bench) -> Iterator[Row]:
    cpus = sorted(os.sched_getaffinity(0))
    lcores = ",".join(f"{lcore}@{cpus[lcore % len(cpus)]}" for lcore in range(4))
    for case, (target, device, model) in CASES.items():
        if not bench.wants(case):
            continue
        command = (f"timeout {LIFE_LIMIT_S} {bench.program(target)} --lcores {lcores} --no-pci "
                   f"--no-huge -m 512 --no-shconf --no-telemetry --vdev {device} -- "
                   f"--addr {SERVER[0]}/24 --port {SERVER[1]} --idle sleep")
        with subprocess.Popen(command.split(), env={**os.environ, "MR_MOCK_NIC": model},
                              stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
            try:
                if not server.stdout or not server.stdout.readline().startswith(b"ready"):
                    raise BenchError(f"`{command}` did not start")
                percent, wait_ms = measure(server.pid, bench.seconds or 3)
            finally:
                server.terminate()
        yield Row(f"{case}, 4 lcores", "% of a core", percent, lower_is_better=True)
        yield Row(f"{case}, first echo", "ms", wait_ms, lower_is_better=True)
