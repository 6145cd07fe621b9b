"""Runs meson's test programs and counts the cmocka cases inside them."""
import json
import shlex
from collections.abc import Callable

from builds import Build, attempt
from tally import StageError, Tally

# A network for each program, so that those running at once cannot meet. Addresses are not
# randomised, because the sanitizers cannot start under the wide randomisation of newer kernels.
WRAPPER = shlex.join(["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh",
                      "setarch", "--addr-no-randomize"])
STARTED = "[ RUN      ] "
GROUP = "[==========]"


def count_cases(result: str, output: str) -> Tally:
    """Counts one program, given meson's word for it. One that does not use cmocka is one case."""
    tally = Tally()
    for run_of_case in output.split(STARTED)[1:]:
        case = run_of_case.partition("\n")[0]
        if f"[       OK ] {case}\n" in run_of_case:
            tally.passed += 1
        elif f"[  SKIPPED ] {case}\n" in run_of_case.partition(GROUP)[0]:
            tally.skipped.append(case)
        else:
            tally.failed.append(case)

    if result == "SKIP":
        tally.skipped.append("the whole program")
    elif result != "OK" and not tally.failed:
        tally.failed.append(f"{result} outside any case")
    elif tally == Tally() and GROUP in output:
        tally.failed.append("ran no case")
    elif tally == Tally():
        tally.passed = 1
    return tally


def run(build: Build, wanted: Callable[[str, list[str]], bool]) -> Tally:
    """Runs the programs for which `wanted(name, suites)` holds."""
    build.configure()
    names = [test["name"] for test in build.introspect("tests")
             if wanted(test["name"], [suite.split(":")[-1] for suite in test["suite"]])]
    if not names:
        return Tally(skipped=["no test program belongs to this stage"])

    logs = build.folder / "meson-logs"
    for stale in logs.glob("counted*"):
        stale.unlink()
    complaint = attempt("meson", "test", "-C", build.folder, "--logbase", "counted",
                        "--no-stdsplit", "--wrapper", WRAPPER, *names,
                        env={"CMOCKA_MESSAGE_OUTPUT": "STDOUT"})
    # meson adds the wrapper's name to the log's.
    records = [json.loads(line) for path in logs.glob("counted*.json")
               for line in path.read_text().splitlines()]
    total = Tally()
    for record in records:
        program = record["name"].split(" / ")[-1]
        tally = count_cases(record["result"], record["stdout"])
        if tally.failed or tally.skipped:
            print(record["stdout"])
        print(f"{program} ({record['duration']:.1f} s): {tally}")
        total.add(program, tally)
    if len(records) < len(names) or (complaint and not total.failed):
        raise StageError(complaint or "meson did not run every program")
    return total
