"""The base of the tests of l4proxy and l4load, which have servers on the kernel's side."""
import socket
import subprocess
import tempfile
from pathlib import Path

import network
from network import KERNEL, PORT, SERVER
from rig import SystemTest
from server import LIFE_LIMIT_S, PATIENCE_S, Server, eal_arguments, wait_until

UPSTREAM_PORT = 8080
NGINX_CONFIGURATION = """
    daemon off; master_process off; user root; pid nginx.pid; error_log stderr;
    events {{ worker_connections 1024; }}
    http {{
        access_log off; keepalive_requests 1000000000; root {folder};
        client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
        uwsgi_temp_path .; scgi_temp_path .;
        server {{
            listen {port} {flags};
            location /who {{ return 200 "$proxy_protocol_addr:$proxy_protocol_port"; }}
        }}
    }}"""


class Proxy(Server):
    name = "l4proxy"


class Load(Server):
    name = "l4load"


def is_listening(port):
    return bool(network.run(f"ss -Hltn sport = :{port}"))


class AppTest(SystemTest):
    def launch_app(self, app, *options, profile="tap", eal=(), address=f"{SERVER}/24"):
        words = [*eal_arguments(self.lcores, ("no-hugepages", profile)[:1 + bool(profile)]), *eal]
        program = app([*words, "--", "--addr", address, *options])
        self.addCleanup(program.close)
        self.addCleanup(lambda: setattr(self, "report", (self.report or "") + program.transcript()))
        return program

    def start_proxy(self, *options, ports=(UPSTREAM_PORT,)):
        """However the test ends, l4proxy must end cleanly, with every pool full."""
        upstreams = [word for port in ports for word in ("--upstream", f"{KERNEL}:{port}")]
        self.server = self.launch_app(Proxy, "--port", str(PORT), "--drain", "0", *upstreams,
                                      *options)
        self.server.wait_ready()
        self.addCleanup(self.server.stop)
        network.bring_up_tap()

    def listen(self, port=UPSTREAM_PORT):
        listener = self.socket()
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(("", port))
        listener.listen(1024)
        return listener

    def accept(self, listener):
        connection, _ = listener.accept()
        self.addCleanup(connection.close)
        connection.settimeout(PATIENCE_S)
        return connection

    def assert_joined(self, client, upstream):
        for sender, receiver in ((client, upstream), (upstream, client)):
            data = self.random.randbytes(100)
            sender.sendall(data)
            self.assertEqual(receiver.recv(200), data)

    def assert_reset(self, connection):
        with self.assertRaises(ConnectionResetError):
            while connection.recv(1 << 20):
                pass

    def scratch(self):
        folder = tempfile.TemporaryDirectory(prefix="upstream")
        self.addCleanup(folder.cleanup)
        return Path(folder.name)

    def spawn(self, *command, **options):
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, **options)
        self.addCleanup(process.wait, LIFE_LIMIT_S)
        self.addCleanup(process.kill)
        return process

    def start_server(self, port, *command):
        process = self.spawn(*command, stdout=subprocess.DEVNULL)
        wait_until(lambda: is_listening(port) or process.poll() is not None, command[0])
        self.assertIsNone(process.poll(), f"{command[0]} did not start")
        return process

    def start_nginx(self, folder, flags=""):
        (folder / "nginx.conf").write_text(
            NGINX_CONFIGURATION.format(folder=folder, port=UPSTREAM_PORT, flags=flags))
        return self.start_server(UPSTREAM_PORT, "nginx", "-p", folder, "-c", "nginx.conf")


def read_to_end(connection):
    return b"".join(iter(lambda: connection.recv(1 << 20), b""))
