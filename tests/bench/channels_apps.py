"""l4proxy beside HAProxy, TLS beside `openssl speed`, and l4load beside what l4echo can serve."""
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from echo_rig import NEAR_NS, START_LIMIT_S, Command, Sample, Trial, Workload
from echo_suite import Echo, take_samples
from harness import Bench, BenchError, Row

PACKAGES = ["openssl", "wrk", "+haproxy", "+nginx", "+nginx-light?"]

Process = subprocess.Popen[str]

SERVER, CLIENT = "10.0.0.1", "10.0.0.2"
MEMORY_MB = 1024
PROXY_CONNS = 64
PROXY_PORT, NGINX_PORT = 8000, 8080
# What wrk and nginx say to each other, near enough.
REQUEST_BYTES, REPLY_BYTES = 40, 150
CIPHERS = {"aes-128-gcm": "TLS_AES_128_GCM_SHA256", "aes-256-gcm": "TLS_AES_256_GCM_SHA384"}
NGINX = f"""
    daemon off; master_process off; user root; pid nginx.pid; error_log stderr; events {{}}
    http {{
        access_log off; keepalive_requests 1000000000; client_body_temp_path .; proxy_temp_path .;
        fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
        server {{ listen {NGINX_PORT}; return 200 "yes"; }}
    }}"""
HAPROXY = f"""
    global
        nbthread 1
        maxconn 256
    listen relay
        mode tcp
        timeout connect 5s
        timeout client 60s
        timeout server 60s
        bind 127.0.0.1:{PROXY_PORT}
        server nginx 127.0.0.1:{NGINX_PORT}
"""


def number_in(text: str, pattern: str) -> float:
    if match := re.search(pattern, text, re.M):
        return float(match[1])
    raise BenchError(f"nothing matches {pattern} in:\n{text}")


def busy_ns(text: str) -> float:
    return number_in(text, r"\bbusy_ns=(\d+)")


def result_in(text: str) -> Sample:
    return dict(json.loads(next(line for line in text.splitlines() if line.startswith("{"))))


def output_of(cpu: int, *command: str | Path) -> str:
    done = subprocess.run(["taskset", "-c", str(cpu), *command], text=True, capture_output=True)
    if done.returncode:
        raise BenchError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def wait_for(trial: Trial, has_started: Callable[[], bool]) -> None:
    give_up = time.monotonic() + START_LIMIT_S
    while not has_started():
        if time.monotonic() > give_up:
            raise trial.failure("a server did not start")
        time.sleep(0.02)


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


def stop(trial: Trial, server: Process) -> str:
    server.send_signal(signal.SIGINT)
    if server.wait():
        raise trial.failure(f"the server ended with status {server.returncode}")
    return trial.output()


def medians(samples: list[Sample]) -> dict[str, float]:
    return {key: median(sample[key] for sample in samples)
            for key in samples[0] if key != "placement"}


class Apps:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.echo = Echo(bench)
        self.rig = self.echo.rig
        self.seconds = max(round(self.echo.seconds), 1)
        self.duration = ["--ms", str(1000 * self.seconds)]

    def over_memif(self, server: Command, client: Command,
                   read: Callable[[str, str], Sample]) -> Sample:
        """Each command is a program and its options. `read` is given both outputs."""
        def complete(command: Command, cpu: int, link: str, address: str) -> Command:
            # When the peer leaves, memif's control thread unmaps the rings without waiting for
            # the lcore. On the lcore's own CPU it may have interrupted a read of them.
            return ["taskset", "-c", f"{rig.load_cpu},{rig.server_cpu}",
                    command[0], *rig.eal(cpu, MEMORY_MB, link), "--",
                    "--addr", f"{address}/24", *command[1:]]

        rig = self.rig
        with rig.trial(Workload("", 0), self.seconds) as trial:
            link = f"socket={trial.folder}/memif,socket-abstract=no,role="
            server = complete(server, rig.server_cpu, f"{link}server", SERVER)
            client = complete(client, rig.load_cpu, f"{link}client", CLIENT)
            with trial.running(rig.server_cpu, server, trial.log) as serving:
                wait_for(trial, lambda: "ready" in trial.output())
                with trial.running(rig.load_cpu, client, subprocess.PIPE) as loading:
                    output, _ = loading.communicate()
                if loading.returncode:
                    raise trial.failure(f"the client ended with status {loading.returncode}")
                return read(stop(trial, serving), output)

    def placed(self, measure: Callable[[], Sample]) -> Sample:
        """Adds whether the two CPUs shared a cache meanwhile."""
        rtt_before = self.rig.core_rtt_ns()
        sample = measure()
        places = {"near" if rtt < NEAR_NS else "far"
                  for rtt in (rtt_before, self.rig.core_rtt_ns())}
        return {**sample, "placement": places.pop() if len(places) == 1 else "moved"}

    def median_of(self, measure: Callable[[], Sample]) -> dict[str, float]:
        return medians([measure() for _ in range(self.echo.repeat)])

    def median_in_one_placement(self,
                                measure: Callable[[], Sample]) -> tuple[str, dict[str, float]]:
        placement, samples = take_samples({"": lambda: self.placed(measure)}, self.echo.repeat)
        return placement, medians(samples[""])

    def between_wrk_and_nginx(self, command: Callable[[Path], Command], address: str,
                              attach: Callable[[Trial], None],
                              spent_ns: Callable[[Trial, Process], float]) -> Sample:
        rig = self.rig
        with rig.trial(Workload("", 0), self.seconds) as trial:
            (trial.folder / "nginx.conf").write_text(NGINX)
            nginx: Command = ["nginx", "-p", trial.folder, "-c", "nginx.conf"]
            with (trial.running(rig.load_cpu, nginx, trial.log),
                  trial.running(rig.server_cpu, command(trial.folder), trial.log) as proxy):
                wait_for(trial, lambda: accepts(NGINX_PORT))
                attach(trial)
                report = output_of(rig.load_cpu, "wrk", "-t1", f"-c{PROXY_CONNS}",
                                   f"-d{self.seconds}s", f"http://{address}:{PROXY_PORT}/")
                if re.search("Socket errors|Non-2xx", report):
                    raise trial.failure(report)
                return {"ns": spent_ns(trial, proxy) / number_in(report, r"(\d+) requests in")}

    def haproxy(self) -> Sample:
        def command(folder: Path) -> Command:
            (folder / "haproxy.cfg").write_text(HAPROXY)
            return ["sh", "-c", 'echo $$ >"$0/pid" && exec haproxy -db -f "$0/haproxy.cfg"', folder]

        def cpu_ns(trial: Trial, _: object) -> float:
            stat = Path("/proc", (trial.folder / "pid").read_text().strip(), "stat").read_text()
            return sum(map(int, stat.split()[13:15])) * 1e9 / os.sysconf("SC_CLK_TCK")

        return self.between_wrk_and_nginx(
            command, "127.0.0.1", lambda trial: wait_for(trial, lambda: accepts(PROXY_PORT)),
            cpu_ns)

    def proxy_rows(self, case: str) -> Iterator[Row]:
        l4proxy = self.bench.program("apps/l4proxy/l4proxy")
        options = ["--port", str(PROXY_PORT), "--upstream", f"{CLIENT}:{NGINX_PORT}", "--stats",
                   "--drain", "0"]
        ends: Command = [self.bench.program("tests/bench/apps/both_ends"), *self.duration,
                         "--port", str(NGINX_PORT), "--to", f"{SERVER}:{PROXY_PORT}",
                         "--conns", str(PROXY_CONNS), "--request", str(REQUEST_BYTES),
                         "--reply", str(REPLY_BYTES)]
        on_tap: Command = [l4proxy, *self.rig.eal(self.rig.server_cpu, MEMORY_MB, "")[:-1],
                           "net_tap0,iface=proxy0", "--", "--addr", f"{SERVER}/24", *options]

        def raise_tap(trial: Trial) -> None:
            wait_for(trial, lambda: "ready" in trial.output())
            subprocess.run(["ip", "address", "add", f"{CLIENT}/24", "dev", "proxy0"], check=True)
            subprocess.run(["ip", "link", "set", "proxy0", "up"], check=True)

        attachments = {
            "memif": lambda: self.over_memif([l4proxy, *options], ends, lambda proxy, client: {
                "ns": busy_ns(proxy) / result_in(client)["requests"]}),
            "tap": lambda: self.between_wrk_and_nginx(
                lambda _: on_tap, SERVER, raise_tap,
                lambda trial, proxy: busy_ns(stop(trial, proxy))),
        }
        theirs = self.median_of(self.haproxy)["ns"]
        for name, measure in attachments.items():
            yield Row(f"{case}, on {name}", "ns", self.median_of(measure)["ns"], theirs, "HAProxy",
                      True, "turns that worked; HAProxy's user and system time, on loopback")

    def tls_rows(self, case: str, cipher: str) -> Iterator[Row]:
        cpu, suite = self.rig.server_cpu, CIPHERS[cipher]
        stream = self.bench.program("tests/bench/apps/tls_stream")
        records = self.bench.program("tests/bench/apps/tls_records")

        def speed(*flags: str) -> float:
            text = output_of(cpu, "openssl", "speed", "-mr", "-elapsed", "-evp", cipher, *flags,
                             "-bytes", "16384", "-seconds", str(self.seconds))
            return number_in(text, r"^\+F:.*:([\d.]+)$") / 1e9

        def per_busy_time(receiver: str, sender: str) -> Sample:
            moved = result_in(receiver)["bytes"]
            return {"sending": moved / busy_ns(sender), "receiving": moved / busy_ns(receiver)}

        with tempfile.TemporaryDirectory(prefix="tls") as folder:
            pem = Path(folder, "bench.pem")
            output_of(cpu, *"openssl req -x509 -newkey ed25519 -noenc -subj /CN=bench".split(),
                      "-keyout", pem, "-out", pem)
            end: Command = [stream, "--port", "443", "--pem", pem, "--cipher", suite, "--stats"]
            theirs = self.median_of(lambda: {"sending": speed(), "receiving": speed("-decrypt")})
            alone = self.median_of(
                lambda: result_in(output_of(cpu, records, pem, suite, str(self.seconds))))
            placement, with_tcp = self.median_in_one_placement(lambda: self.over_memif(
                end, [*end, "--to", f"{SERVER}:443", *self.duration], per_busy_time))
        for path, rates, remark in (("handler", alone, ""), ("with TCP", with_tcp, placement)):
            for direction, ours in rates.items():
                yield Row(f"{case}, {direction}, {path}", "GB/s", ours, theirs[direction],
                          "openssl speed", remark=remark)

    def load_rows(self, case: str) -> Iterator[Row]:
        work = Workload("echo", 1_000)
        load: Command = [self.bench.program("apps/l4load/l4load"), "--to", f"{SERVER}:7", "--json",
                         "--conns", str(work.conns), "--size", str(work.size),
                         "--seconds", str(self.seconds)]
        placement, samples = take_samples({
            "l4load": lambda: self.placed(lambda: self.over_memif(
                [self.echo.l4echo], load, lambda _, output: result_in(output))),
            "generator": lambda: self.echo.ours(work, self.seconds),
        }, self.echo.repeat)
        ours, theirs = (median(sample["per_second"] for sample in each) / 1e6
                        for each in samples.values())
        yield Row(case, "M/s", ours, theirs, "frame generator", remark=f"{placement}, to l4echo")


def run(bench: Bench) -> Iterator[Row]:
    if bench.wants(case := "l4proxy, CPU per request"):
        yield from Apps(bench).proxy_rows(case)
    for cipher in CIPHERS:
        if bench.wants(case := f"TLS {cipher}"):
            yield from Apps(bench).tls_rows(case, cipher)
    if bench.wants(case := "l4load, 64 B, 1,000 connections"):
        yield from Apps(bench).load_rows(case)
