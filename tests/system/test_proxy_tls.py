"""l4proxy's TLS, against openssl s_client and Python's ssl."""
import socket
import ssl
import subprocess

from app_rig import AppTest, Proxy, read_to_end
from certificates import NAME, certificates
from network import KERNEL, PORT, SERVER, run
from rig import KB, abort
from server import PATIENCE_S


class TlsTest(AppTest):
    def setUp(self):
        super().setUp()
        self.files = certificates()
        self.listener = self.listen()

    def start_tls(self, *options):
        self.start_proxy("--tls-cert", self.files["chain.crt"], "--tls-key",
                         self.files["server.key"], *options)

    def handshake(self, identity=None):
        context = ssl.create_default_context(cafile=self.files["root.crt"])
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if identity:
            context.load_cert_chain(self.files[f"{identity}.crt"], self.files[f"{identity}.key"])
        client = context.wrap_socket(self.connect(), server_hostname=NAME,
                                     suppress_ragged_eofs=False)
        self.addCleanup(client.close)
        return client


class SClient:
    def s_client(self, options):
        """Returns what it printed of a conversation that the upstream ends."""
        client = self.spawn(*f"openssl s_client -connect {SERVER}:{PORT} -servername {NAME} "
                            f"-CAfile {self.files['root.crt']} -verify_hostname {NAME} "
                            f"-verify_return_error -ign_eof {options}".split(),
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        with self.accept(self.listener) as upstream:
            upstream.sendall(b"greetings\n")
        output, _ = client.communicate(timeout=PATIENCE_S)
        self.assertEqual(client.returncode, 0, output)
        self.assertIn("greetings\n", output)
        self.assertRegex(output, "(?m)^closed$")
        return output

    def test_both_versions_verify_agree_on_alpn_resume_and_close_in_order(self):
        self.start_tls("--tls-alpn", "h2,http/1.1", "--log-flows")
        session = self.scratch() / "session"
        for version in ("1_2", "1_3"):
            output = self.s_client(f"-tls{version} -alpn spdy/3,http/1.1 -sess_out {session}")
            self.assertIn(f"New, TLSv{version.replace('_', '.')}", output)
            self.assertIn("ALPN protocol: http/1.1", output)
            for _ in range(2 * self.lcores - 1):
                self.assertIn("Reused, TLS", self.s_client(f"-tls{version} -sess_in {session}"))
        self.assertEqual(len({lcore for _, lcore in self.server.flows()}) > 1, self.lcores > 1)


class FourLcores(SClient, TlsTest):
    lcores = 4
    under_sanitizers = False


class OneLcore(SClient, TlsTest):
    lcores = 1

    def test_only_clients_with_a_good_certificate_reach_the_upstream(self):
        self.start_tls("--tls-client-ca", self.files["root.crt"])
        for identity, alert in ((None, "CERTIFICATE_REQUIRED"), ("stranger", "UNKNOWN_CA")):
            with self.assertRaisesRegex(ssl.SSLError, f"(?i){alert.replace('_', '.')}"):
                self.handshake(identity).recv(1)
        plain = self.connect()
        plain.sendall(b"GET / HTTP/1.1\r\n\r\n")
        read_to_end(plain)
        self.assertIn("TLS failed", self.server.stderr)
        self.assert_joined(self.handshake("client"), self.accept(self.listener))
        self.assertEqual(self.server.stop()["tcp_connected"], 1)

    def test_ends_and_resets_cross_and_a_cut_record_is_a_reset(self):
        self.start_tls()
        client, upstream = self.handshake(), self.accept(self.listener)
        client.sendall(data := self.random.randbytes(50 * KB))
        socket.socket.shutdown(client, socket.SHUT_WR)
        self.assertEqual(read_to_end(upstream), data)
        upstream.sendall(data)
        upstream.close()
        self.assertEqual(read_to_end(client), data)

        client, upstream = self.handshake(), self.accept(self.listener)
        self.assert_joined(client, upstream)
        abort(upstream)
        with self.assertRaises((ConnectionResetError, ssl.SSLEOFError)):
            client.recv(1)

        client, upstream = self.handshake(), self.accept(self.listener)
        socket.socket.send(client, b"\x17\x03\x03\x01\x00half a record")
        socket.socket.shutdown(client, socket.SHUT_WR)
        self.assert_reset(upstream)


class Files(TlsTest):
    lcores = 1
    under_sanitizers = False

    def test_one_file_with_crlf_and_comments_serves_as_certificate_and_key(self):
        text = b"Bag Attributes\n" + self.files.read("server.key") + self.files.read("chain.crt")
        both = self.files.write("both.pem", b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
        self.start_proxy("--tls-cert", both, "--tls-key", both)
        self.assert_joined(self.handshake(), self.accept(self.listener))

    def test_a_bad_file_stops_the_start_and_is_named(self):
        files = self.files
        run(f"openssl pkey -in {files['server.key']} -aes128 -passout pass:secret "
            f"-out {files['locked.key']}")
        run(f"openssl genpkey -algorithm ed25519 -out {files['other-kind.key']}")
        files.write("empty.crt", b"")
        files.write("cut.crt", files.read("chain.crt")[:-100])
        for option, name, cause in (("cert", "absent.crt", "No such file"),
                                    ("cert", "empty.crt", "PEM"),
                                    ("cert", "cut.crt", "PEM"),
                                    ("key", "absent.key", "No such file"),
                                    ("key", "server.crt", "private key"),
                                    ("key", "locked.key", "encrypted"),
                                    ("key", "stranger.key", "does not match"),
                                    ("key", "other-kind.key", "does not match"),
                                    ("client-ca", "empty.crt", "PEM")):
            proxy = self.launch_app(Proxy, "--upstream", f"{KERNEL}:80", "--tls-cert",
                                    files["chain.crt"], "--tls-key", files["server.key"],
                                    f"--tls-{option}", files[name])
            self.assertEqual((proxy.wait(), proxy.stdout), (1, ""))
            self.assertRegex(proxy.stderr, f"error: .*{files[name]}.*{cause}")

        proxy = self.launch_app(Proxy, "--upstream", f"{KERNEL}:80", "--tls-cert", files["cut.crt"])
        self.assertEqual(proxy.wait(), 1)
        self.assertIn("--tls-key", proxy.stderr)
