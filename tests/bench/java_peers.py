"""Runs programs, ours and their Java twins, which print figures on one line."""
import subprocess
from collections.abc import Sequence
from pathlib import Path

from harness import ROOT, Bench, BenchError

JAVA_PACKAGES = ["default-jdk-headless", "libnetty-java"]
JARS = [f"/usr/share/java/{name}.jar"
        for name in ("netty-common", "netty-buffer", "netty-transport", "netty-codec",
                     "jctools-core")]
# A heap that is all there from the start, and the collector that is built for throughput.
JVM_OPTIONS = ["-Xms1g", "-Xmx1g", "-XX:+AlwaysPreTouch", "-XX:+UseParallelGC"]
LONGEST_RUN_S = 600


def output_of(command: Sequence[object]) -> str:
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, text=True, capture_output=True, timeout=LONGEST_RUN_S)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchError(f"cannot run {words[0]}: {error}") from error
    if done.returncode:
        raise BenchError(f"{' '.join(words)} failed:\n{done.stderr}")
    return done.stdout


def figures_of(command: Sequence[object]) -> list[float]:
    return [float(word) for word in output_of(command).split()]


def java_program(bench: Bench, name: str, tuned: bool = True,
                 folder_name: str = "executors") -> list[str]:
    """Compiles FOLDER_NAME/NAME.java, and returns the command that runs it."""
    folder = Path("tests/bench", folder_name)
    classes = bench.build / folder / "classes"
    class_path = ":".join([str(classes), *JARS])
    output_of(["javac", "-cp", class_path, "-d", classes, ROOT / folder / f"{name}.java"])
    return ["java", *(JVM_OPTIONS if tuned else []), "-cp", class_path, name]
