"""What a user does with Millrace, outside the checkout. MR_PREFIX says where it is installed."""
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

from rig import MB, SystemTest
from server import ROOT


def prefix():
    return Path(os.environ["MR_PREFIX"])


def libdir():
    return next(prefix().glob("lib*/**/pkgconfig/millrace.pc")).parents[1]


def shell(command, cwd=None):
    """Returns the output of a command that must succeed."""
    done = subprocess.run(command, shell=True, cwd=cwd, text=True, stdin=subprocess.DEVNULL,
                          capture_output=True)
    if done.returncode:
        raise AssertionError(f"`{command}` failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def set_environment(test, **variables):
    patch = mock.patch.dict(os.environ, {name: str(value) for name, value in variables.items()})
    patch.start()
    test.addCleanup(patch.stop)


def new_folder(test):
    folder = tempfile.TemporaryDirectory(prefix="millrace")
    test.addCleanup(folder.cleanup)
    return Path(folder.name)


class OwnProject(SystemTest):
    """Has a copy of apps/l4echo in self.project, where the rig looks for the program."""

    def setUp(self):
        super().setUp()
        folder = new_folder(self)
        self.project = shutil.copytree(ROOT / "apps/l4echo", folder / "apps/l4echo")
        set_environment(self, MR_BUILD=folder)

    def assert_serves(self):
        self.start()
        self.assert_echoes(self.connect(), self.connect(), size=MB)
        self.assert_datagram_echoes(self.connect_udp())
