"""The kernel's side of the tests: namespaces, addresses, a router and loss."""
import ctypes
import json
import os
import subprocess
from pathlib import Path

TAP = "mr0"
KERNEL = "192.0.2.1"
SERVER = "192.0.2.2"
PORT = 7
CLONE_NEWNET = 0x40000000


def run(command, stdin=None):
    done = subprocess.run(command.split(), input=stdin, text=True, capture_output=True, timeout=30)
    if done.returncode:
        raise AssertionError(f"`{command}` failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def sysctl(name, value):
    Path("/proc/sys/net", name).write_text(str(value))


def enter_new_namespace():
    """Moves this thread to an empty network. The last one goes when nothing uses it."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "cannot make a network namespace; use scripts/test")
    run("ip link set lo up")


def bring_up_tap():
    """All that a user has to do."""
    run(f"ip addr add {KERNEL}/24 dev {TAP}")
    run(f"ip link set {TAP} up")


def silence_ipv6():
    """Keeps the kernel's solicitations out of exact counts. Call it before the tap exists."""
    if Path("/proc/sys/net/ipv6").exists():
        sysctl("ipv6/conf/default/disable_ipv6", 1)


class Router:
    """Makes the tap's namespace a router, and moves this thread to a host beyond it."""

    def __init__(self):
        self.handle = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        self.path = f"/proc/{os.getpid()}/fd/{self.handle}"
        sysctl("ipv4/ip_forward", 1)
        enter_new_namespace()
        # One segment per packet, so that the router loses them singly.
        run(f"ip link add host gso_max_segs 1 type veth peer name router netns {self.path}")
        self.run("ip addr add 198.51.100.1/24 dev router")
        self.run("ip link set router up")
        run("ip addr add 198.51.100.2/24 dev host")
        run("ip link set host up")
        run("ip route add default via 198.51.100.1")

    def close(self):
        os.close(self.handle)

    def run(self, command, stdin=None):
        return run(f"nsenter --net={self.path} {command}", stdin)

    def lose(self, percent):
        """Loss in the forward hook: a sender is told of drops on its own way out, and resends."""
        self.run("nft -f -", f"""
            table ip loss {{
                counter to_server {{}}
                counter from_server {{}}
                chain forward {{
                    type filter hook forward priority 0
                    oifname {TAP} numgen random mod 100 < {percent} counter name to_server drop
                    iifname {TAP} numgen random mod 100 < {percent} counter name from_server drop
                }}
            }}""")

    def lost(self):
        listing = json.loads(self.run("nft --json list counters"))["nftables"]
        return {item["counter"]["name"]: item["counter"]["packets"]
                for item in listing if "counter" in item}
