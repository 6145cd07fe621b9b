"""mrctl doctor, on a made-up machine."""
import json
import os
import subprocess
import sys
import unittest

from operating import built
from server import ROOT

NIC = "0000:03:00.0"


class Doctor(unittest.TestCase):
    under_sanitizers = True

    def setUp(self):
        sys.path.append(str(ROOT / "tests/tools"))
        self.addCleanup(sys.path.pop)
        from fake_machine import FakeMachine
        self.machine = FakeMachine(self)
        self.machine.write("sys/devices/system/cpu/online", "0-7\n")

    def examine(self, *words):
        """Returns {check: fix} of what is not well."""
        # Root's capabilities would open every file.
        unprivileged = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []
        command = [*unprivileged, built("apps/mrctl/mrctl"), "doctor", "--root", self.machine.root]
        result = subprocess.run([*command, "--json", *words], capture_output=True, timeout=30)
        findings = json.loads(result.stdout)
        self.assertEqual(result.returncode, any(item["status"] == "fail" for item in findings))
        table = subprocess.run([*command, *words], capture_output=True, text=True).stdout
        fixes = {}
        for item in findings:
            # The limit on locked memory is the real one.
            if item["status"] != "ok" and "memlock" not in item["fix"]:
                self.assertIn(f"fix: {item['fix']}", table)
                fixes.setdefault(item["check"], item["fix"])
        return fixes

    def prepare(self):
        machine = self.machine
        machine.add_nic(NIC, None, "vfio-pci", node=1, group=7)
        machine.set_pages(1, 512)
        machine.write("proc/mounts", "nodev /dev/hugepages hugetlbfs rw,pagesize=2M 0 0\n")
        for name in ("dev/hugepages/x", "dev/vfio/7", "sys/class/iommu/dmar0"):
            machine.write(name, "")
        for name in ("isolated", "nohz_full"):
            machine.write(f"sys/devices/system/cpu/{name}", "5-7\n")

    def test_a_bare_machine_gets_a_command_for_each_lack(self):
        self.machine.add_nic(NIC, "eth1", "virtio-pci", node=1, below="virtio0")
        self.machine.set_pages(1, 8)
        fixes = self.examine("eth1")
        self.assertEqual(list(fixes), ["hugepages", "iommu", "binding", "numa", "isolation"])
        self.assertEqual(fixes["hugepages"],
                         "dpdk-hugepages.py --node 1 --pagesize 2M --reserve 1040M")
        self.assertIn("intel_iommu=on", fixes["iommu"])
        self.assertEqual(fixes["binding"], f"millrace-setup --hugepages 0 {NIC}")
        self.assertIn("isolcpus=5-7 nohz_full=5-7 irqaffinity=0-4", fixes["isolation"])
        self.assertIn("--status-dev net", self.examine()["binding"])

    def test_a_ready_machine_passes_until_one_thing_is_wrong(self):
        self.prepare()
        self.assertEqual(self.examine(), {})
        fixes = self.examine("--cpus", "1,5-6")
        self.assertIn("-l 4-7", fixes["numa"])
        self.assertIn("isolcpus=1,5-6", fixes["isolation"])

        self.machine.set_pages(0, 512)
        self.machine.set_pages(1, 0)
        self.assertEqual(list(self.examine()), ["numa"])
        (self.machine.root / "dev/vfio/7").chmod(0)
        self.assertRegex(self.examine()["permissions"], "chown .* /dev/vfio/7")
