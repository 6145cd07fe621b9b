"""A made-up sysfs and procfs, with stand-ins for the tools that would change the real ones."""
import shutil
import tempfile
from pathlib import Path

# Each logs its arguments and does to the tree what the real tool does to the machine.
TOOLS = {
    "ip": 'cat "$ROOT/routes$2"',
    "modprobe": 'mkdir -p "$ROOT/sys/module/$(echo "$1" | tr - _)"',
    "dpdk-devbind.py": '''[ -e "$ROOT/binding-fails" ] && exit 0
        rm -f "$ROOT/sys/bus/pci/devices/$3/driver"
        rm -rf "$ROOT/sys/bus/pci/devices/$3/net"
        [ "$2" = --bind=none ] && exit 0
        mkdir -p "$ROOT/drivers/${2#*=}"
        ln -s "$ROOT/drivers/${2#*=}" "$ROOT/sys/bus/pci/devices/$3/driver"''',
    "driverctl": '''mkdir -p "$ROOT/drivers/${6:-hv_netvsc}"
        ln -sfn "$ROOT/drivers/${6:-hv_netvsc}" "$ROOT/sys/bus/vmbus/devices/$5/driver"''',
    "dpdk-hugepages.py": '''case "$*" in
        *--unmount) : >"$ROOT/proc/mounts" ;;
        *--mount) echo "nodev $2 hugetlbfs rw,pagesize=$4 0 0" >>"$ROOT/proc/mounts" ;;
        *) pool="$ROOT/sys/devices/system/node/node$2/hugepages/hugepages-2048kB/nr_hugepages"
           pages=$((${6%M} / 2))
           [ $pages -le 4096 ] || { echo 4096 >"$pool"; exit 1; }
           echo $pages >"$pool" ;;
        esac''',
}


class FakeMachine:
    """Two NUMA nodes of four CPUs, and no device yet."""

    def __init__(self, test):
        self.root = Path(tempfile.mkdtemp())
        test.addCleanup(shutil.rmtree, self.root)
        for name in ("proc/mounts", "routes-4", "routes-6", "log"):
            self.write(name, "")
        for node in (0, 1):
            self.set_pages(node, 0)
            self.write(f"sys/devices/system/node/node{node}/cpulist", ("0-3\n", "4-7\n")[node])
        for name, body in TOOLS.items():
            log = "" if name == "ip" else f'echo "{name} $*" >>"$ROOT/log"'
            script = f"#!/bin/sh\nPATH=/usr/bin:/bin ROOT={self.root}\n{log}\n{body}\n"
            self.write(f"bin/{name}", script).chmod(0o755)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def link(self, name, target):
        (self.root / target).mkdir(parents=True, exist_ok=True)
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).symlink_to(self.root / target)

    def pool(self, node):
        return f"sys/devices/system/node/node{node}/hugepages/hugepages-2048kB"

    def set_pages(self, node, count):
        for name in ("nr_hugepages", "free_hugepages"):
            self.write(f"{self.pool(node)}/{name}", f"{count}\n")

    def pages(self):
        return [int((self.root / self.pool(node) / "nr_hugepages").read_text()) for node in (0, 1)]

    def add_nic(self, name, interface, driver, node=0, group=None, bus="pci", below=""):
        device = f"sys/bus/{bus}/devices/{name}"
        self.write(f"{device}/class", "0x020000\n")
        self.write(f"{device}/numa_node", f"{node}\n")
        self.link(f"{device}/driver", f"drivers/{driver}")
        if interface:
            self.link(f"sys/class/net/{interface}", f"{device}/{below}/net/{interface}")
            self.link(f"sys/class/net/{interface}/device", f"{device}/{below}")
        if group is not None:
            self.link(f"{device}/iommu_group", f"sys/kernel/iommu_groups/{group}")
            self.link(f"sys/kernel/iommu_groups/{group}/devices/{name}", device)

    def driver(self, name, bus="pci"):
        return (self.root / f"sys/bus/{bus}/devices/{name}/driver").resolve().name

    def commands(self):
        return (self.root / "log").read_text().splitlines()
