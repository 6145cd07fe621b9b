"""The commands given with --peer."""
import argparse
import shlex

from echo_rig import Workload


def parse_peer(text: str) -> tuple[str, list[str]]:
    name, _, command = text.partition("=")
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text}: {error}") from error
    if not name.strip() or not ("{eal}" in words or "{vdev}" in command):
        raise argparse.ArgumentTypeError(
            f"{text}: give NAME=COMMAND, with the word {{eal}}, or {{vdev}}, in the command")
    return name.strip(), words


def fill_in(command: list[str], work: Workload, eal: list[str]) -> list[str]:
    vdev = eal[eal.index("--vdev") + 1]
    words = [word.replace("{vdev}", vdev).replace("{conns}", str(work.conns)) for word in command]
    return [part for word in words for part in (eal if word == "{eal}" else [word])]
