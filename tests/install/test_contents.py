"""What is installed agrees with the headers and the apps, whatever has been added to them."""
import json
import os
import platform
import re
import unittest
from pathlib import Path

from server import ROOT
from user import libdir, new_folder, prefix, set_environment, shell

STRICTLY = "-Wall -Wextra -Wpedantic -Werror"


def headers(include):
    return sorted(str(path.relative_to(include)) for path in include.rglob("*.h"))


def declared():
    """The functions and variables that the public headers declare without defining."""
    return set(shell("ctags-universal -R -x --_xformat=%N --kinds-c=px --language-force=c "
                     "-I MR_BEGIN_DECLS,MR_END_DECLS lib/include", ROOT).split())


def exported(nm_arguments):
    return {line.split()[2] for line in shell(f"nm --defined-only {nm_arguments}",
                                              libdir()).splitlines() if len(line.split()) == 3}


class Libraries(unittest.TestCase):
    def test_both_export_what_the_headers_declare_and_nothing_else(self):
        names = declared()
        self.assertIn("mr_server_start", names)
        self.assertEqual([name for name in names if not name.startswith("mr_")], [])
        for library in ("--dynamic libmillrace.so", "--extern-only libmillrace.a"):
            with self.subTest(library):
                self.assertEqual(exported(library), names, "each needs a definition, and a "
                                 "declaration between MR_BEGIN_DECLS and MR_END_DECLS")

    def test_the_archive_is_machine_code_that_any_compiler_links(self):
        sections = shell("readelf --wide --sections libmillrace.a", libdir())
        self.assertIn(" .text ", sections)
        self.assertNotIn("lto_", sections)

    @unittest.skipUnless(platform.machine() == "x86_64", "only x86 code comes in several widths")
    def test_avx_is_only_in_functions_that_are_chosen_at_run_time(self):
        code = shell("objdump --disassemble --no-show-raw-insn libmillrace.so", libdir())
        with_avx = [function.partition("\n")[0] for function in code.split("\n\n")
                    if re.search(r":\tv\w+ ", function)]
        self.assertTrue(with_avx)
        self.assertEqual([name for name in with_avx if ".avx" not in name], [])


class Headers(unittest.TestCase):
    def setUp(self):
        self.include = prefix() / "include"
        self.names = headers(self.include)

    def test_every_one_is_installed(self):
        self.assertEqual(self.names, headers(ROOT / "lib/include"))

    def test_each_compiles_alone_as_c(self):
        shell(f"gcc -std=c11 {STRICTLY} -fsyntax-only -I. {' '.join(self.names)}", self.include)

    def test_each_compiles_alone_as_cpp(self):
        shell(f"g++ -std=c++11 {STRICTLY} -fsyntax-only -I. {' '.join(self.names)}", self.include)

    def test_a_cpp_program_links_to_every_name(self):
        folder = new_folder(self)
        (folder / "all.cc").write_text("\n".join([
            *(f"#include <{name}>" for name in self.names),
            *(f"auto *use_{name} = &{name};" for name in declared()),
            "int main() { return *mr_counter_name(MR_RX_FRAMES) != 'r'; }\n"]))
        set_environment(self, PKG_CONFIG_PATH=libdir() / "pkgconfig", LD_LIBRARY_PATH=libdir())
        shell("g++ -std=c++20 all.cc $(pkg-config --cflags --libs millrace) && ./a.out", folder)

    def test_the_reference_has_every_name_and_the_comments(self):
        pages = "".join(page.read_text() for page in
                        (prefix() / "share/doc/millrace/api").glob("*_8h.html"))
        entries = set(re.findall(r'<h2 class="memtitle">.*?</span>(\w+)', pages))
        self.assertEqual(declared() - entries, set())
        self.assertIn("Serves until SIGINT or SIGTERM", pages)


class Programs(unittest.TestCase):
    def setUp(self):
        self.programs = sorted((prefix() / "bin").iterdir())

    def test_every_app_is_installed(self):
        targets = Path(os.environ["MR_BUILD"], "meson-info/intro-targets.json").read_text()
        apps = {target["name"] for target in json.loads(targets) if target["type"] == "executable"
                and Path(target["defined_in"]).is_relative_to(ROOT / "apps")}
        self.assertEqual({program.name for program in self.programs}, {*apps, "millrace-setup"},
                         "an app needs `install: true`")

    def test_each_has_a_man_page_with_every_option(self):
        for program in self.programs:
            with self.subTest(program.name):
                page = prefix() / f"share/man/man1/{program.name}.1"
                self.assertTrue(page.exists(), "add the program to `apps` in its meson.build")
                text = page.read_text().replace("\\-", "-")
                options = re.findall(r"--\w[\w-]*", shell(f"'{program}' --help"))
                self.assertTrue(options)
                self.assertEqual([option for option in options if option not in text], [])
                self.assertIn(".SH SYNOPSIS", text)
