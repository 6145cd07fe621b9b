"""The stages of scripts/test. To add one, write a function that returns a Tally and list it."""
import argparse
import io
import os
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import guest_image
import installation
import lint
import meson_tests
import portability
import python_tests
from builds import ASAN, FUZZ, PLAIN, ROOT, TSAN, Build, attempt
from tally import StageError, Tally

APPS = [f"apps/{name}/{name}" for name in ("l4echo", "l4proxy", "l4load", "mrctl")]
EXAMPLES = [f"doc/examples/{name}" for name in ("blocking_work", "login", "tally_server")]
CLIENTS = ("iputils-ping", "nftables", "tcpdump",
           "curl", "openssl", "wrk", "+nginx", "+nginx-light?", "+redis-server", "+redis-tools")


@dataclass
class Stage:
    name: str
    summary: str
    # Takes the text given with -k, which test names must contain.
    run: Callable[[str], Tally]
    packages: Sequence[str] = ()
    by_default: bool = True
    # It fetches packages, so it cannot start in a private network.
    needs_mirror: bool = False


def unit(only: str) -> Tally:
    if not only:
        PLAIN.configure()
        PLAIN.make(*PLAIN.programs())
    return meson_tests.run(PLAIN, lambda name, suites: only in name and "fuzz" not in suites)


def asan(only: str) -> Tally:
    return meson_tests.run(ASAN, lambda name, suites: only in name and "fuzz" not in suites)


def tsan(only: str) -> Tally:
    return meson_tests.run(TSAN, lambda name, suites: only in name and "unit" in suites and
                           name.startswith(("exec", "pool", "channel", "handler")))


def fuzz(only: str) -> Tally:
    return meson_tests.run(FUZZ, lambda name, suites: only in name and "fuzz" in suites)


def system(build: Build, only: str, stage: str = "system") -> Tally:
    build.configure()
    build.make("tests/system/link", "tests/system/stream", "tests/system/l4echo_on_mock",
               "tests/system/dawdler", *APPS)
    os.environ["MR_BUILD"] = str(build.folder)
    return python_tests.run("tests/system", lambda case: only in case.id() and (
        getattr(case, "stage", "system") == stage) and (
        build is PLAIN or getattr(case, "under_sanitizers")))


def guest(only: str) -> Tally:
    PLAIN.configure()
    PLAIN.make(*APPS)
    os.environ["MR_BUILD"] = str(PLAIN.folder)
    sys.path.append(str(ROOT / "tests/system"))
    return python_tests.run("tests/vm", lambda case: only in case.id())


def demo(_: str) -> Tally:
    if output := attempt("timeout", "300", "scripts/demo"):
        raise StageError(output)
    return Tally(passed=1)


STAGES = [
    Stage("style", "clang-format, shellcheck, flake8 and mypy", lambda _: lint.style(),
          [f"{lint.FORMATTER}?", "shellcheck", "flake8", "mypy"]),
    Stage("rules", "layers, public headers, symbol names and examples", lambda _: lint.rules()),
    Stage("tidy", "clang-tidy", lambda _: lint.tidy(), ["clang-tidy"], by_default=False),
    Stage("tools", "tests of these checks",
          lambda only: python_tests.run("tests/tools", lambda case: only in case.id())),
    Stage("unit", "build every program, and run the C tests", unit),
    Stage("asan", "the C tests under ASan and UBSan", asan),
    Stage("tsan", "the tests that use threads, under ThreadSanitizer", tsan),
    Stage("system", "the apps against the kernel", lambda only: system(PLAIN, only), CLIENTS),
    Stage("system-asan", "part of that, under ASan and UBSan", lambda only: system(ASAN, only),
          CLIENTS, by_default=False),
    Stage("install", "meson install, and programs built on what it installs", installation.install,
          installation.PACKAGES, by_default=False),
    Stage("paths", "TCP against the kernel over the worst paths",
          lambda only: system(PLAIN, only, "paths"), CLIENTS, by_default=False),
    Stage("metrics", "promtool on mrctl's metrics", lambda only: system(PLAIN, only, "metrics"),
          ["+prometheus"], by_default=False),
    Stage("demo", "scripts/demo", demo, ["iputils-ping", "netcat-openbsd"]),
    Stage("fuzz", "a short, seeded run of each libFuzzer target", fuzz,
          ["clang", "libclang-rt-dev"], by_default=False),
    Stage("subproject", "a server in another meson project, by a git URL", installation.subproject,
          ["git"], by_default=False),
    Stage("package", "Debian packages, tried in a clean root", portability.package,
          by_default=False, needs_mirror=True),
    Stage("clang", "build everything with clang", portability.clang, ["clang"], by_default=False),
    Stage("dpdk24", "unit, system and install on DPDK 24.11, in a Debian 13 root",
          portability.newer_dpdk, by_default=False, needs_mirror=True),
    Stage("arm64", "cross-compile everything, in a Debian 13 root", portability.arm64,
          by_default=False, needs_mirror=True),
    Stage("vm-image", "a kernel and an initramfs for the guest", guest_image.build,
          guest_image.PACKAGES, by_default=False, needs_mirror=True),
    Stage("vm-guest", "the apps on PCI NICs in a QEMU guest", guest,
          ["qemu-system-x86", "dpdk", "ethtool"], by_default=False),
]
GROUPS = {"lint": ["style", "rules", "tidy"], "compat": ["clang", "dpdk24", "arm64"],
          "vm": ["vm-image", "vm-guest"],
          "default": [stage.name for stage in STAGES if stage.by_default],
          "thorough": ["tidy", "system-asan", "install", "fuzz"]}


def parse_arguments() -> argparse.Namespace:
    listing = [f"  {stage.name:<13}{stage.summary}{'' if stage.by_default else ' (*)'}"
               for stage in STAGES]
    listing += [f"  {name:<13}{', '.join(members)}" for name, members in GROUPS.items()]
    parser = argparse.ArgumentParser(
        prog="scripts/test", formatter_class=argparse.RawDescriptionHelpFormatter,
        description="Lints, builds and tests Millrace.", epilog="\n".join(["stages:", *listing]))
    parser.add_argument("stages", nargs="*", metavar="STAGE",
                        help="what to run (default: all but those marked *)")
    parser.add_argument("-k", dest="only", default="", metavar="TEXT",
                        help="only C test programs and Python tests with TEXT in their name")
    parser.add_argument("--packages", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--network", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()

    known = [stage.name for stage in STAGES]
    names = [name for word in arguments.stages for name in GROUPS.get(word, [word])]
    for name in set(names) - set(known):
        parser.error(f"no stage '{name}'; choose from {', '.join([*known, *GROUPS])}")
    arguments.stages = [stage for stage in STAGES if stage.name in (names or GROUPS["default"])]
    return arguments


def run_stage(stage: Stage, only: str) -> Tally:
    print(f"\n== {stage.name}: {stage.summary}")
    start = time.monotonic()
    try:
        tally = stage.run(only)
    except StageError as error:
        print(error)
        tally = Tally(failed=["the stage could not finish"])
    print(f"== {stage.name} {'FAILED' if tally.failed else 'done'} in "
          f"{time.monotonic() - start:.0f} s")
    return tally


def main() -> int:
    arguments = parse_arguments()
    if arguments.packages:
        print(*sorted({package for stage in arguments.stages for package in stage.packages}))
        return 0
    online = any(stage.needs_mirror for stage in arguments.stages)
    if arguments.network:
        print("host" if online else "private")
        return 0

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    os.environ.setdefault("UBSAN_OPTIONS", "print_stacktrace=1")
    total = Tally()
    for stage in arguments.stages:
        if online and not stage.needs_mirror:
            stage.run = partial(portability.in_private_network, stage.name)
        total.add(stage.name, run_stage(stage, arguments.only))
    if arguments.only and not total.passed and not total.failed:
        total.failed.append(f"no test that ran has '{arguments.only}' in its name")

    print()
    for name in total.skipped:
        print(f"SKIPPED, NOT PASSED: {name}")
    for name in total.failed:
        print(f"FAILED: {name}")
    print(total)
    return 1 if total.failed else 0


if __name__ == "__main__":
    sys.exit(main())
