"""Each of the project's own checks finds what it is for. `scripts/test tools` runs these."""
import subprocess
import tempfile
import unittest
from pathlib import Path

import structure
from meson_tests import count_cases
from portability import read_tally
from tally import StageError, Tally


class Structure(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)
        self.write("lib/meson.build", "layers = ['low',\n          'high']\n")

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def assert_places(self, breaches, places):
        self.assertEqual([breach.split(": ")[0] for breach in breaches], places)

    def test_a_layer_includes_only_those_before_it(self):
        self.write("lib/high/a.c", '#include "low/a.h"\n#include "high/a.h"\n')
        self.write("lib/low/a.h", '#include <stdio.h>\n#include "high/a.h"\n#include "../b.h"\n')
        self.write("lib/stray/a.c", "")
        self.assert_places(structure.upward_includes(self.root),
                           ["lib/stray", "lib/low/a.h:2", "lib/low/a.h:3"])

    def test_apps_and_public_headers_include_nothing_private(self):
        self.write("apps/a/a.c", '#include <millrace/a.h>\n#include "own.h"\n#include "low/a.h"\n')
        self.write("lib/include/millrace/a.h", "#include <rte_mbuf.h>\n")
        self.assert_places(structure.private_includes(self.root),
                           ["apps/a/a.c:3", "lib/include/millrace/a.h:1"])

    def test_an_exported_symbol_needs_the_prefix(self):
        self.write("a.c", "static int own; int mr_fine; int *leaked(void) { return &own; }")
        symbols = subprocess.check_output(
            "gcc -c a.c -o a.c.o && ar rc a.a a.c.o && nm -A -g --defined-only a.a",
            shell=True, cwd=self.root, text=True)
        self.assertEqual(list(structure.unprefixed_symbols(symbols)),
                         ["a.c: leaked must be static, or start with mr_"])

    def test_a_c_block_must_come_from_a_compiled_example(self):
        compiled = self.write("doc/examples/a.c", "void f(void)\n{\n\tone();\n\ttwo();\n}\n")
        self.write("doc/examples/unbuilt.c", "three();\n")
        self.write("README.md", "```c\none();\ntwo();\n```\n```sh\nls\n```\n```c\nne();\n```\n")
        self.write("doc/a.md", "```c\nthree();\n```\n")
        self.assert_places(structure.uncompiled_examples(self.root, [compiled]),
                           ["README.md:8", "doc/a.md:1"])


class Counting(unittest.TestCase):
    PASSING = "[==========] Running\n[ RUN      ] a\n[       OK ] a\n"

    def test_cases_are_counted_once_despite_the_summary(self):
        output = self.PASSING + ("[ RUN      ] b\n[  SKIPPED ] b\n[ RUN      ] c\n[  FAILED  ] c\n"
                                 "[==========] 3 run\n[  SKIPPED ] b\n[  FAILED  ] c\n")
        self.assertEqual(count_cases("FAIL", output), Tally(1, ["c"], ["b"]))

    def test_a_crash_fails_the_case_that_was_running(self):
        self.assertEqual(count_cases("FAIL", self.PASSING + "[ RUN      ] b\n"), Tally(1, ["b"]))

    def test_a_failure_at_exit_counts_though_every_case_passed(self):
        self.assertEqual(len(count_cases("FAIL", self.PASSING).failed), 1)

    def test_an_empty_group_is_no_pass(self):
        self.assertEqual(count_cases("OK", "[==========] Running 0\n"), Tally(0, ["ran no case"]))

    def test_a_program_without_cmocka_is_one_case(self):
        self.assertEqual(count_cases("OK", "done\n"), Tally(1))
        self.assertEqual(count_cases("SKIP", ""), Tally(skipped=["the whole program"]))

    def test_an_inner_run_passes_on_its_failures_and_skips(self):
        output = "SKIPPED, NOT PASSED: a\nFAILED: b\n7 passed, 1 failed, 1 skipped\n"
        self.assertEqual(read_tally(1, output), Tally(7, ["b"], ["a"]))

    def test_an_inner_run_that_stops_early_is_no_pass(self):
        for status, output in (0, "building\n"), (1, "7 passed, 0 failed, 0 skipped\n"):
            with self.assertRaises(StageError):
                read_tally(status, output)
