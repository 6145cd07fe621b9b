"""The base of mrctl's tests."""
import json
import os
import socket
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

import network
from rig import ADDRESS_OPTIONS, SystemTest
from server import PATIENCE_S, Server, eal_arguments

DAWDLER = "tests/system/dawdler"


def built(path):
    return Path(os.environ["MR_BUILD"], path).resolve()


class OperatedTest(SystemTest):
    lcores = 3

    def serve(self, *options, program="apps/l4echo/l4echo", name="server", tap=network.TAP):
        """Starts a program under any name, with telemetry on. It must end cleanly."""
        eal = [word for word in eal_arguments(self.lcores, ["no-hugepages"])
               if word != "--no-telemetry"]
        folder = self.scratch()
        (folder / "apps" / name).mkdir(parents=True)
        (folder / "apps" / name / name).symlink_to(built(program))
        with mock.patch.dict(os.environ, MR_BUILD=str(folder)), \
                mock.patch.object(Server, "name", name):
            server = self.launch([*eal, "--vdev", f"net_tap0,iface={tap}", "--", *options])
        server.wait_ready()
        self.addCleanup(server.stop)
        return server

    def start(self, *options, **how):
        self.serve(*ADDRESS_OPTIONS, *options, **how)
        network.bring_up_tap()

    def connect_many(self, address, count):
        """A hundred at a time: each handshake may wait for several turns of a shared CPU."""
        clients = [self.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
                   for _ in range(count)]
        for first in range(0, count, 100):
            for client in clients[first:first + 100]:
                client.setblocking(False)
                client.connect_ex((address, network.PORT))
            self.assert_echoes(*clients[first:first + 100])
        return clients

    def scratch(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        return Path(folder.name)

    def spawn(self, *words, server=None):
        process = subprocess.Popen(
            [built("apps/mrctl/mrctl"), *map(str, words)], stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, "RUNTIME_DIRECTORY": (server or self.server).folder.name})
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, status=0):
        out, err = process.communicate(timeout=PATIENCE_S)
        self.assertEqual(process.returncode, status, err)
        return out, err.decode()

    def mrctl(self, *words, server=None):
        return self.finish(self.spawn(*words, server=server))[0].decode()

    def ask(self, *words, server=None):
        return json.loads(self.mrctl("--json", *words, server=server))

    def lines(self, *words):
        return [json.loads(line) for line in self.mrctl("--json", *words).splitlines()]

    def assert_refused(self, reason, *words):
        self.assertRegex(self.finish(self.spawn(*words), status=1)[1], f"error: .*{reason}")
