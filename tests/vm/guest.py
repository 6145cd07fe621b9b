"""A QEMU guest with two NUMA nodes, an IOMMU and NICs on taps, and programs that run in it."""
import os
import re
import socket
import subprocess
import tempfile
from pathlib import Path

import network
from server import ROOT, Server, wait_until

IMAGES = ROOT / "build-vm"
CPUS = 4
LIFE_LIMIT_S = 900
COMMAND_LIMIT_S = 180
# On a busy machine the emulated timer misses the kernel's check of it.
COMMAND_LINE = "console=ttyS0 quiet panic=-1 intel_iommu=on mitigations=off no_timer_check"
VIRTIO = (f"virtio-net-pci,mq=on,rss=on,hash=on,vectors={2 * CPUS + 2},disable-legacy=on,"
          "iommu_platform=on")
# Each NIC's tap has its name. Only a device behind an expander bridge has a NUMA node.
NICS = {
    "virtio": f"{VIRTIO},bus=bay",
    "backup": f"{VIRTIO},bus=pcie.0",
    "vmxnet3": "vmxnet3,bus=pcie.0",
    "e1000e": "e1000e,bus=pcie.0",
}
MACHINE = f"""
    -nodefaults -display none -no-reboot -accel tcg -M q35,kernel-irqchip=split -cpu max
    -smp {CPUS},sockets=2 -m 2G
    -object memory-backend-ram,id=near,size=1G -numa node,nodeid=0,cpus=0-1,memdev=near
    -object memory-backend-ram,id=far,size=1G -numa node,nodeid=1,cpus=2-3,memdev=far
    -device intel-iommu,intremap=on,caching-mode=on
    -device pxb-pcie,id=expander,bus=pcie.0,bus_nr=16,numa_node=0
    -device pcie-root-port,id=bay,bus=expander,chassis=1
    -fsdev local,id=host,path=/,security_model=none,readonly=on,multidevs=remap
    -device virtio-9p-pci,bus=pcie.0,fsdev=host,mount_tag=host""".split()


def mac_of(nic):
    return f"52:54:00:00:00:{list(NICS).index(nic) + 1:02}"


def plug(nic):
    """Makes the NIC's tap, and returns QEMU's arguments for both."""
    has_queues = "mq=on" in NICS[nic]
    network.run(f"ip tuntap add {nic} mode tap {'multi_queue' if has_queues else ''}")
    return ["-netdev", f"tap,id={nic}-wire,ifname={nic},script=no,downscript=no,vhost=off" +
            (f",queues={CPUS}" if has_queues else ""),
            "-device", f"{NICS[nic]},id={nic},netdev={nic}-wire,mac={mac_of(nic)},romfile="]


class Guest:
    def __init__(self):
        self.console = tempfile.NamedTemporaryFile("r", errors="replace")
        self.shell, shell_end = socket.socketpair()
        self.monitor, monitor_end = socket.socketpair()
        with shell_end, monitor_end:
            self.process = subprocess.Popen([
                "timeout", str(LIFE_LIMIT_S), "qemu-system-x86_64", *MACHINE,
                *(word for nic in NICS for word in plug(nic)),
                "-kernel", IMAGES / "kernel", "-initrd", IMAGES / "initramfs",
                "-append", COMMAND_LINE,
                "-serial", f"file:{self.console.name}",
                "-chardev", f"socket,id=shell,fd={shell_end.fileno()}", "-serial", "chardev:shell",
                "-chardev", f"socket,id=monitor,fd={monitor_end.fileno()}", "-mon", "monitor",
            ], stdin=subprocess.DEVNULL, pass_fds=[shell_end.fileno(), monitor_end.fileno()])
        self.shell.settimeout(COMMAND_LIMIT_S)

    def answer(self):
        """The shell's next output and status. The first comes when the guest has booted."""
        text = b""
        while not (end := re.search(rb"@@ (\d+)\n", text)):
            if not (more := self.shell.recv(65536)):
                raise AssertionError(f"the guest has gone:\n{self.console.read()}")
            text += more
        return text[:end.start()].decode(errors="replace"), int(end[1])

    def run(self, command):
        self.shell.sendall(f"{{ {command}\n}} </dev/null; echo @@ $?\n".encode())
        output, status = self.answer()
        if status:
            raise AssertionError(f"`{command}` ended with {status} in the guest:\n{output}")
        return output

    def interface_of(self, nic):
        return Path(self.run(f"grep -l {mac_of(nic)} /sys/class/net/*/address")).parent.name

    def set_link(self, nic, state):
        self.monitor.sendall(f"set_link {nic} {state}\n".encode())

    def close(self):
        self.process.terminate()
        self.process.wait()
        for handle in (self.shell, self.monitor, self.console):
            handle.close()


class GuestServer(Server):
    """One at a time. Its output is read as that of a program on this machine is."""

    def __init__(self, guest, name, arguments):
        self.guest, self.name, self.ended = guest, name, False
        self.command = f"{os.environ['MR_BUILD']}/apps/{name}/{name} {arguments}"
        guest.run(f": >/run/out; : >/run/err; {self.command} >>/run/out 2>>/run/err &")

    @property
    def stdout(self):
        return self.guest.run("cat /run/out")

    @property
    def stderr(self):
        return self.guest.run("cat /run/err")

    def transcript(self):
        return f"\n{self.command}\n{self.stdout}{self.stderr}"

    def wait_ready(self):
        self.guest.run("while ! grep -q ^ready /run/out; do kill -0 $! || break; sleep 0.3; done")
        if "ready" not in self.stdout:
            raise AssertionError(f"{self.name} did not start{self.transcript()}")

    def await_log(self, text):
        wait_until(lambda: text in self.stderr, f"'{text}' to be logged")

    def stop(self):
        """Its status is not zero if a buffer has leaked."""
        self.ended = True
        self.guest.run("kill -TERM $!; wait $!")
        return self.totals()

    def close(self):
        if not self.ended:
            self.guest.run("kill -KILL $!; wait $! || true")
