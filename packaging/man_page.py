#!/usr/bin/env python3
"""Prints a program's man page, made from its --help. Arguments: VERSION PROGRAM."""
import os
import re
import subprocess
import sys
from pathlib import Path

# help2man runs its program through the shell, so sed can reshape the text on its way.
RESHAPE = [
    r"1s/^usage:/Usage:/",
    r"/\\$/{N; s/\\\n *//}",  # An example becomes one line.
    r"s/^(\w[[:alnum:] ]{0,24}):$/\n*\1*\n/",  # A short heading becomes a section.
    r"s/^\w.*:$/&\n/",  # A sentence does not.
]


def summary(help_text: str) -> str:
    """The first clause after the usage lines."""
    found = re.search(r"^(?!usage:)(\S.*?)([.,:;]\s|$)", help_text, re.M | re.I)
    if not found:
        sys.exit("--help needs a line of summary after its usage")
    return found[1][0].lower() + found[1][1:]


def main(version: str, program: Path) -> None:
    # The width keeps argparse from folding its lines.
    env = {**os.environ, "COLUMNS": "1000"}
    command = f"./{program.name}"
    help_text = subprocess.check_output([command, "--help"], cwd=program.parent, env=env, text=True)
    subprocess.run(["help2man", "--no-info", f"--name={summary(help_text)}", "--manual=Millrace",
                    f"--source=Millrace {version}", f"--version-string={version}",
                    f"--help-option=--help | sed -E '{'; '.join(RESHAPE)}'", command],
                   cwd=program.parent, env=env, check=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
