"""Runs a program, and reads what it prints."""
import os
import re
import signal
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LIFE_LIMIT_S = 180
PATIENCE_S = 30


def eal_arguments(lcores=1, profiles=("no-hugepages", "tap")):
    cpus = sorted(os.sched_getaffinity(0))
    words = ["--lcores", ",".join(f"{n}@{cpus[n % len(cpus)]}" for n in range(lcores))]
    for profile in profiles:
        for line in (ROOT / "drivers-config" / f"{profile}.args").read_text().splitlines():
            if not line.startswith("#"):
                words += line.split()
    return words


def wait_until(condition, what):
    give_up = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        if time.monotonic() > give_up:
            raise AssertionError(f"waited {PATIENCE_S} s for {what}")
        time.sleep(0.01)
    return result


class Server:
    name = "l4echo"
    # Where it is in the build, if not in apps/NAME.
    folder_in_build = None

    def __init__(self, arguments, launcher=()):
        program = Path(os.environ["MR_BUILD"], self.folder_in_build or f"apps/{self.name}",
                       self.name)
        self.command = [*launcher, "setarch", "--addr-no-randomize", str(program), *arguments]
        # Files, not pipes: a full pipe would stop the server.
        self.folder = tempfile.TemporaryDirectory(prefix=self.name)
        with open(self.path("out"), "w") as out, open(self.path("err"), "w") as err:
            # --foreground passes a signal on once; otherwise the whole group gets it again.
            self.process = subprocess.Popen(
                ["timeout", "--foreground", "--signal=KILL", str(LIFE_LIMIT_S), *self.command],
                stdin=subprocess.DEVNULL, stdout=out, stderr=err, start_new_session=True,
                env={**os.environ, "RUNTIME_DIRECTORY": self.folder.name})
        self.signalled = False

    def path(self, name):
        return Path(self.folder.name, name)

    @property
    def stdout(self):
        return self.path("out").read_text(errors="replace")

    @property
    def stderr(self):
        return self.path("err").read_text(errors="replace")

    def transcript(self):
        tails = [line for text in (self.stdout, self.stderr) for line in text.splitlines()[-60:]]
        return "\n".join(["", " ".join(self.command), f"status {self.process.poll()}", *tails])

    def wait_ready(self):
        wait_until(lambda: re.search(r"\bready\b", self.stdout) or self.process.poll() is not None,
                   f"{self.name} to be ready")
        if self.process.poll() is not None:
            raise AssertionError(f"{self.name} did not start{self.transcript()}")

    def signal(self, number):
        self.signalled = True
        self.process.send_signal(number)

    def wait(self):
        try:
            return self.process.wait(PATIENCE_S)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"{self.name} did not end{self.transcript()}") from None

    def stop(self):
        """Requires a clean end with no buffer leaked. Returns the counters of all lcores."""
        if not self.signalled:
            if self.process.poll() is not None:
                raise AssertionError(f"{self.name} ended by itself{self.transcript()}")
            self.signal(signal.SIGINT)
        if self.wait() or not re.search(r"^buffers: all [1-9]\d* returned$", self.stdout, re.M):
            raise AssertionError(f"{self.name} did not end cleanly{self.transcript()}")
        return self.totals()

    def totals(self):
        return sum((counters for _, counters in self.lcores().values()), Counter())

    def close(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        self.folder.cleanup()

    def lcores(self):
        """After the end: {lcore: (roles, counters)}."""
        return {int(lcore): (roles.split("+"), Counter(
                    {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", pairs)}))
                for lcore, roles, pairs in re.findall(r"^lcore (\d+) \((.*?)\):(.*)$",
                                                      self.stdout, re.M)}

    def flows(self):
        """With --log-flows: [(client port, lcore)]."""
        return [(int(port), int(lcore)) for port, lcore in
                re.findall(r"^flow tcp \S+:(\d+) on lcore (\d+)$", self.stdout, re.M)]
