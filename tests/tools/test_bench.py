"""What scripts/bench does with --peer and --chart."""
import argparse
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

sys.path.append(str(Path(__file__).resolve().parents[1] / "bench"))
import chart  # noqa: E402
from echo_rig import Workload  # noqa: E402
from harness import BenchError, Row  # noqa: E402
from outside_peers import fill_in, parse_peer  # noqa: E402


class Peers(unittest.TestCase):
    def test_a_command_keeps_its_words_and_gets_the_rigs(self):
        name, command = parse_peer("my stack='/a b/echo' --max={conns} {eal} -- x={vdev} '$HOME'")
        self.assertEqual(name, "my stack")
        self.assertEqual(fill_in(command, Workload("echo", 70), ["--vdev", "memif,a=1"]),
                         ["/a b/echo", "--max=70", "--vdev", "memif,a=1", "--", "x=memif,a=1",
                          "$HOME"])

    def test_a_command_that_could_not_find_the_link_is_refused(self):
        for text in ("name", "name=./echo", "=./echo {eal}", "name='./echo {eal}",
                     "name=./echo --eal={eal}"):
            with self.subTest(text), self.assertRaises(argparse.ArgumentTypeError):
                parse_peer(text)


class Chart(unittest.TestCase):
    def test_bars_are_shares_of_the_reflector_and_names_stay_text(self):
        far = {"placement": "far"}
        rows = [Row("rate", "M/s", 6, 8, "reflector", details=far),
                Row("rate", "M/s", 6, 2, "<a&b>", details=far),
                Row("round trip", "us", 2, 1, "reflector", lower_is_better=True, details=far)]
        with tempfile.TemporaryDirectory() as folder:
            chart.draw(rows, Path(folder, "chart.svg"))
            svg = ElementTree.parse(Path(folder, "chart.svg")).getroot()
        self.assertEqual([text.text for text in svg.findall("{*}text")][1:],
                         ["Millrace", "<a&b>", "rate (far)", "0.75", "0.25"])
        ours, theirs = (int(bar.get("width")) for bar in svg.findall("{*}rect")[-2:])
        self.assertEqual(ours, 3 * theirs)

    def test_nothing_to_draw_is_an_error(self):
        with self.assertRaises(BenchError):
            chart.draw([Row("memory", "bytes", 1)], Path("unused.svg"))
