"""Certificates and keys, made afresh by the openssl program."""
import functools
import tempfile
from pathlib import Path

from network import SERVER, run

NAME = "proxy.example"
NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc"


class Certificates:
    """NAME.crt and NAME.key for: root, its `middle`, their `server` and `client`; a `stranger`."""

    def __init__(self):
        self.folder = tempfile.TemporaryDirectory(prefix="certificates")
        leaf = "-addext basicConstraints=CA:FALSE"
        self.make("root")
        self.make("middle", "root")
        self.make("server", "middle", f"{leaf} -addext subjectAltName=DNS:{NAME},IP:{SERVER}")
        self.make("client", "root", leaf)
        self.make("stranger")
        self.write("chain.crt", self.read("server.crt") + self.read("middle.crt"))

    def __getitem__(self, name):
        return str(Path(self.folder.name, name))

    def read(self, name):
        return Path(self[name]).read_bytes()

    def write(self, name, content):
        Path(self[name]).write_bytes(content)
        return self[name]

    def make(self, name, issuer=None, more=""):
        signer = f"-CA {self[issuer]}.crt -CAkey {self[issuer]}.key" if issuer else ""
        run(f"openssl req -x509 {NEW_KEY} -days 2 -subj /CN={name} {signer} {more} "
            f"-keyout {self[name]}.key -out {self[name]}.crt")


@functools.cache
def certificates():
    return Certificates()
