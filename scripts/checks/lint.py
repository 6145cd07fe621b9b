"""The lint stages. A check that fails counts as a failure; one that passes is not a test."""
import os
import shutil
import subprocess
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import structure
from builds import PLAIN, ROOT, attempt
from tally import Tally

C_FOLDERS = ("lib", "apps", "doc", "tests")
# Each release lays some lines out differently, so one of them has to be the judge.
FORMATTER = "clang-format-14"


def in_parallel(check: Callable[[Path], str], paths: Iterable[Path]) -> str:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return "".join(pool.map(check, paths))


def judge(findings: dict[str, str]) -> Tally:
    for name, text in findings.items():
        print(f"{name}: FAILED\n{text.rstrip()}" if text else f"{name}: clean")
    return Tally(failed=[name for name, text in findings.items() if text])


def mypy(folder: str) -> str:
    return attempt("mypy", "--cache-dir", f"build-mypy/{folder}", folder)


def style() -> Tally:
    scripts = [path for path in (ROOT / "scripts").iterdir() if path.is_file()]
    formatter = shutil.which(FORMATTER)
    findings = {FORMATTER: attempt(formatter, "--dry-run", "--Werror",
                                   *structure.c_files(ROOT, *C_FOLDERS))} if formatter else {}
    tally = judge({
        **findings,
        "shellcheck": attempt("shellcheck", "--external-sources", ".ci/run", *scripts),
        "flake8": attempt("flake8", ".", "drivers-config/millrace-setup"),
        "mypy": "".join(map(mypy, ["scripts/checks", "tests/bench",
                                   "drivers-config/millrace-setup", "packaging", "doc/reference"])),
    })
    if not formatter:
        tally.skipped.append(f"the layout of the C, because {FORMATTER} is not installed")
    return tally


def rules() -> Tally:
    PLAIN.configure()
    PLAIN.make("lib/libmillrace.a")
    symbols = subprocess.check_output(
        ["nm", "--print-file-name", "--extern-only", "--defined-only", "lib/libmillrace.a"],
        cwd=PLAIN.folder, text=True)
    return judge({
        "layers": "\n".join(structure.upward_includes(ROOT)),
        "public headers only": "\n".join(structure.private_includes(ROOT)),
        "symbol prefix": "\n".join(structure.unprefixed_symbols(symbols)),
        "examples in docs": "\n".join(structure.uncompiled_examples(ROOT, PLAIN.sources())),
    })


def tidy_one(source: Path) -> str:
    # The commands are gcc's, so clang may not know every option in them.
    return attempt("clang-tidy", "--quiet", "-p", PLAIN.folder, "--extra-arg=-Wno-error", source)


def tidy() -> Tally:
    PLAIN.configure()
    sources = [path for path in structure.c_files(ROOT, *C_FOLDERS) if path.suffix == ".c"]
    # Largest first, so that the cores finish together.
    sources.sort(key=lambda path: -path.stat().st_size)
    return judge({"clang-tidy": in_parallel(tidy_one, sources)})
