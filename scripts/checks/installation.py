"""The stages that use Millrace from outside the checkout."""
import os
import shutil
import sys

import python_tests
from builds import PLAIN, ROOT, attempt
from tally import StageError, Tally

PREFIX = PLAIN.folder / "prefix"
PACKAGES = ["doxygen", "help2man", "g++", "universal-ctags"]


def run(only: str, subproject: bool) -> Tally:
    sys.path.append(str(ROOT / "tests/system"))
    return python_tests.run("tests/install", lambda case: only in case.id() and (
        case.id().startswith("test_subproject.") == subproject))


def install(only: str) -> Tally:
    PLAIN.configure()
    PLAIN.set_options(prefix=str(PREFIX), man="enabled", reference="enabled")
    PLAIN.make(*PLAIN.installed())
    shutil.rmtree(PREFIX, ignore_errors=True)
    if output := attempt("meson", "install", "-C", PLAIN.folder, "--no-rebuild"):
        raise StageError(output)
    os.environ.update(MR_PREFIX=str(PREFIX), MR_BUILD=str(PLAIN.folder))
    return run(only, subproject=False)


def subproject(only: str) -> Tally:
    return run(only, subproject=True)
