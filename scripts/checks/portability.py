"""The stages that try other compilers, DPDK releases and CPUs, and the Debian packages."""
import re
import subprocess
import sys

from builds import ROOT, Build
from tally import StageError, Tally

CLANG = Build("clang", compiler="clang")
ARM64 = Build("arm64", ["--cross-file", "packaging/arm64.ini"])
ROOTS = "/var/cache/millrace"
# Debian 13, which has DPDK 24.11.
NEWER_RELEASE = "trixie"


def run_aloud(*command: str) -> tuple[int, str]:
    """Shows a long command's output as it comes. Returns its status and that output."""
    lines = []
    with subprocess.Popen(command, cwd=ROOT, text=True, errors="replace", stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        for line in process.stdout or ():
            print(f"  {line}", end="")
            lines.append(line)
    return process.returncode, "".join(lines)


def must_succeed(*command: str) -> Tally:
    status, _ = run_aloud(*command)
    if status:
        raise StageError(f"{command[0]} ended with status {status}")
    return Tally(passed=1)


def read_tally(status: int, output: str) -> Tally:
    """Reads the end of another run of scripts/test."""
    counts = re.search(r"^(\d+) passed, \d+ failed, \d+ skipped\n\Z", output, re.M)
    failed = re.findall(r"^FAILED: (.*)", output, re.M)
    if not counts or (status and not failed):
        raise StageError("the tests did not run to their end")
    return Tally(int(counts[1]), failed, re.findall(r"^SKIPPED, NOT PASSED: (.*)", output, re.M))


def build_everything(build: Build) -> Tally:
    build.configure()
    build.make("all", *build.programs())
    return Tally(passed=1)


def in_private_network(stage: str, only: str) -> Tally:
    """For an ordinary stage that was named together with one that needs the mirror."""
    return read_tally(*run_aloud("scripts/test", stage, "-k", only))


def package(_: str) -> Tally:
    return must_succeed("scripts/package")


def clang(_: str) -> Tally:
    return build_everything(CLANG)


def newer_dpdk(only: str) -> Tally:
    return read_tally(*run_aloud("scripts/in-root", f"{ROOTS}/{NEWER_RELEASE}", NEWER_RELEASE,
                                 "scripts/test", "unit", "system", "install", "-k", only))


def arm64(_: str) -> Tally:
    return must_succeed("scripts/in-root", f"{ROOTS}/{NEWER_RELEASE}-arm64", NEWER_RELEASE,
                        "scripts/cross")


if __name__ == "__main__":
    try:
        build_everything(ARM64)
    except StageError as error:
        sys.exit(str(error))
