"""Runs folders of unittest tests."""
import sys
import unittest
from collections.abc import Callable, Iterator

from builds import ROOT
from tally import StageError, Tally


def cases(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from cases(test)
        else:
            yield test


def run(folder: str, wanted: Callable[[unittest.TestCase], bool]) -> Tally:
    loader = unittest.TestLoader()
    found = loader.discover(str(ROOT / folder))
    if loader.errors:
        raise StageError("\n".join(map(str, loader.errors)))
    chosen = [case for case in cases(found) if wanted(case)]
    result = unittest.TextTestRunner(sys.stdout, verbosity=2).run(unittest.TestSuite(chosen))

    # A case that fails in its body and again in its clean-up, or in many subtests, is one failure.
    failed = {getattr(case, "test_case", case).id() for case, _ in result.failures + result.errors}
    skipped = [f"{case.id()} ({reason})" for case, reason in result.skipped]
    return Tally(max(result.testsRun - len(failed) - len(skipped), 0), sorted(failed), skipped)
