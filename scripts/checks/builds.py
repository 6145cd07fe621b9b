"""The builds that the tests use, each in a folder build-NAME."""
import json
import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tally import StageError

ROOT = Path(__file__).resolve().parents[2]


def attempt(*command: str | Path, env: dict[str, str] | None = None) -> str:
    """Runs a command at the root. Returns its output if it fails, and otherwise ''."""
    done = subprocess.run(command, cwd=ROOT, env={**os.environ, **(env or {})}, text=True,
                          errors="replace", stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT)
    if not done.returncode:
        return ""
    return done.stdout or f"{command[0]} ended with status {done.returncode}"


@dataclass
class Build:
    name: str
    options: Sequence[str] = ()
    compiler: str | None = None

    @property
    def folder(self) -> Path:
        return ROOT / f"build-{self.name}"

    def configure(self) -> None:
        """Starts afresh if the folder was set up with other options."""
        options = ["-Dwerror=true", "-Dtests=enabled", *self.options]
        stamp = self.folder / "options"
        if stamp.exists() and stamp.read_text() == str(options):
            self.make("build.ninja")
            return
        shutil.rmtree(self.folder, ignore_errors=True)
        env = {"CC": self.compiler} if self.compiler else None
        if output := attempt("meson", "setup", self.folder, *options, env=env):
            raise StageError(output)
        stamp.write_text(str(options))

    def set_options(self, **wanted: str) -> None:
        current = {option["name"]: option["value"] for option in self.introspect("buildoptions")}
        changes = [f"-D{name}={value}" for name, value in wanted.items() if current[name] != value]
        if changes and (output := attempt("meson", "setup", "--reconfigure", self.folder,
                                          *changes)):
            raise StageError(output)

    def make(self, *targets: str) -> None:
        if output := attempt("ninja", "-k", "0", "-C", self.folder, *targets):
            raise StageError("\n".join(line for line in output.splitlines()
                                       if not line.startswith("[")))

    def introspect(self, subject: str) -> Any:
        return json.loads((self.folder / "meson-info" / f"intro-{subject}.json").read_text())

    def programs(self) -> list[str]:
        """Every executable, those built only on demand included."""
        return [os.path.relpath(target["filename"][0], self.folder)
                for target in self.introspect("targets") if target["type"] == "executable"]

    def installed(self) -> list[str]:
        return [os.path.relpath(target["filename"][0], self.folder)
                for target in self.introspect("targets") if target["installed"]]

    def sources(self) -> set[Path]:
        commands = json.loads((self.folder / "compile_commands.json").read_text())
        return {(self.folder / command["file"]).resolve() for command in commands}


SANITIZED = ["-Doptimization=1", "-Db_lundef=false"]
# Without the last option, UBSan prints what it finds and the program passes.
ADDRESS = [*SANITIZED, "-Db_sanitize=address,undefined", "-Dc_args=-fno-sanitize-recover=all"]

PLAIN = Build("plain", ["-Dtests_lto=false"])
ASAN = Build("asan", ADDRESS)
TSAN = Build("tsan", [*SANITIZED, "-Db_sanitize=thread"])
FUZZ = Build("fuzz", [*ADDRESS[:-1], f"{ADDRESS[-1]} -fsanitize=fuzzer-no-link"], "clang")
