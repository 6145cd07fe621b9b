"""The command line and the output of scripts/bench. harness.py says what a suite is."""
import argparse
import importlib
import json
import math
import sys
from pathlib import Path
from types import ModuleType

import chart
from harness import ROOT, Bench, BenchError, Row, note
from outside_peers import parse_peer

COLUMNS = "{:<10} {:<44} {:<8} {:>10} {:>10}  {:<16} {:>6}  {}"
HEADINGS = ("suite", "case", "unit", "ours", "peer", "peer_name", "ratio", "")


def find_suites() -> dict[str, ModuleType]:
    return {path.stem.removesuffix("_suite"): importlib.import_module(path.stem)
            for path in sorted(Path(__file__).parent.glob("*_suite.py"))}


def parse_arguments(suites: dict[str, ModuleType]) -> argparse.Namespace:
    summaries = [f"  {name:<12}{(suite.__doc__ or name).splitlines()[0]}"
                 for name, suite in suites.items()]
    parser = argparse.ArgumentParser(
        prog="scripts/bench", formatter_class=argparse.RawDescriptionHelpFormatter,
        description="Times Millrace beside its peers. A ratio over 1 means that it is ahead.",
        epilog="\n".join(["suites:", *summaries]))
    parser.add_argument("suite", nargs="?", choices=list(suites), metavar="SUITE",
                        help="the suite to run (default: all)")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    parser.add_argument("--case", action="append", default=[], metavar="PATTERN",
                        help="only cases whose name contains this shell pattern; may repeat")
    parser.add_argument("--seconds", type=float, help="length of each measurement")
    parser.add_argument("--repeat", type=int, help="measurements to take the median of")
    parser.add_argument("--peer", action="append", default=[], type=parse_peer,
                        metavar="NAME=COMMAND",
                        help="another echo server for the echo suite; may repeat. In COMMAND, "
                        "{eal} is the EAL arguments, {vdev} the memif device alone, and {conns} "
                        "the number of connections")
    parser.add_argument("--chart", type=Path, metavar="FILE",
                        help="also draw the echo suite's rates, as SVG")
    parser.add_argument("--packages", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    for name in ("seconds", "repeat"):
        value = getattr(arguments, name)
        if value is not None and not 0 < value < math.inf:
            parser.error(f"--{name} {value}: give a number above 0")
    return arguments


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.2f}"


def as_table_line(suite: str, row: Row) -> str:
    return COLUMNS.format(suite, row.case, row.unit, figure(row.ours), figure(row.peer),
                          row.peer_name or "-", figure(row.ratio), row.remark).rstrip()


def as_json(suite: str, row: Row) -> str:
    return json.dumps({"suite": suite, "case": row.case, "unit": row.unit, "ours": row.ours,
                       "peer": row.peer, "peer_name": row.peer_name, "ratio": row.ratio,
                       **({"remark": row.remark} if row.remark else {}), **row.details})


def main() -> int:
    suites = find_suites()
    arguments = parse_arguments(suites)
    if arguments.suite:
        suites = {arguments.suite: suites[arguments.suite]}
    if arguments.packages:
        print(*(package for suite in suites.values() for package in getattr(suite, "PACKAGES", [])))
        return 0

    bench = Bench(ROOT / "build-release", arguments.case, arguments.seconds, arguments.repeat,
                  dict(arguments.peer))
    as_line = as_json if arguments.json else as_table_line
    rows: list[Row] = []
    failures = 0
    for name, suite in suites.items():
        try:
            for row in suite.run(bench):
                if not rows and not arguments.json:
                    print(COLUMNS.format(*HEADINGS).rstrip())
                print(as_line(name, row), flush=True)
                rows.append(row)
        except BenchError as error:
            note(f"error: {name}: {error}")
            failures += 1
    if not rows and not failures:
        note(f"error: no case matches {arguments.case}; run without --case to see their names")
    if rows and arguments.chart:
        try:
            chart.draw(rows, arguments.chart)
        except BenchError as error:
            note(f"error: {error}")
            failures += 1
    return 0 if rows and not failures else 1


if __name__ == "__main__":
    sys.exit(main())
