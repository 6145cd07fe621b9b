"""l4proxy between real programs: curl and wrk to nginx, and redis-benchmark to redis-server."""
import re
import subprocess

from app_rig import UPSTREAM_PORT, AppTest
from certificates import certificates
from network import KERNEL, PORT, SERVER, run
from rig import MB
from server import PATIENCE_S

CURL = "curl --disable --silent --show-error --fail --noproxy *"


class Programs:
    under_sanitizers = False

    def serve_files(self, *options, flags=""):
        self.folder = self.scratch()
        self.content = self.random.randbytes(4 * MB)
        (self.folder / "large").write_bytes(self.content)
        (self.folder / "small").write_text("hello")
        self.nginx = self.start_nginx(self.folder, flags)
        self.start_proxy(*options)

    def assert_downloads(self, url, options=""):
        run(f"{CURL} {options} --output {self.folder}/copy {url}/large")
        self.assertTrue((self.folder / "copy").read_bytes() == self.content)

    def assert_wrk_passes(self, url):
        report = run(f"wrk --threads 1 --connections 32 --duration 1s --timeout 20s {url}/small")
        self.assertGreater(int(re.search(r"(\d+) requests in", report)[1]), 0)
        self.assertNotRegex(report, "Socket errors|Non-2xx")

    def test_curl_and_wrk_reach_nginx_which_learns_the_clients_address(self):
        self.serve_files("--proxy-protocol", flags="proxy_protocol")
        url = f"http://{SERVER}:{PORT}"
        self.assertEqual(run(f"{CURL} --local-port 20000 {url}/who"), f"{KERNEL}:20000")
        self.assert_downloads(url)
        self.assert_downloads(url, "--limit-rate 16M")
        self.assert_wrk_passes(url)

    def test_curl_and_wrk_reach_nginx_over_tls(self):
        files = certificates()
        self.serve_files("--tls-cert", files["chain.crt"], "--tls-key", files["server.key"])
        url = f"https://{SERVER}:{PORT}"
        self.assert_downloads(url, f"--cacert {files['root.crt']} --limit-rate 16M")
        self.assert_wrk_passes(url)

    def test_a_download_fails_when_nginx_is_killed_and_works_when_it_is_back(self):
        self.serve_files()
        with open(self.folder / "endless", "wb") as endless:
            endless.truncate(10_000 * MB)
        url = f"http://{SERVER}:{PORT}"
        curl = self.spawn(*CURL.split(), f"{url}/endless", stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE)
        self.assertEqual(curl.stdout.read(MB), bytes(MB))
        self.nginx.kill()
        _, complaint = curl.communicate(timeout=PATIENCE_S)
        self.assertRegex(complaint, b"bytes remaining|bytes missing|reset by peer")
        self.nginx.wait()
        self.start_nginx(self.folder)
        self.assert_downloads(url)

    def test_every_command_of_redis_benchmark_reaches_redis_once(self):
        self.start_server(UPSTREAM_PORT, "redis-server", "--port", str(UPSTREAM_PORT), "--save", "",
                          "--protected-mode", "no", "--dir", self.scratch())
        self.start_proxy()
        target = f"-h {SERVER} -p {PORT}"
        run(f"redis-benchmark {target} -c 20 -n 2000 INCR single")
        run(f"redis-benchmark {target} -c 20 -n 8000 -P 16 INCR pipelined")
        run(f"redis-benchmark {target} -c 1 -n 30 -k 0 INCR reconnecting")
        self.assertEqual(run(f"redis-cli {target} MGET single pipelined reconnecting").split(),
                         ["2000", "8000", "30"])


class OneLcore(Programs, AppTest):
    lcores = 1


class FourLcores(Programs, AppTest):
    lcores = 4
