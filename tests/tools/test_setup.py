"""drivers-config/millrace-setup, on a made-up machine."""
import subprocess
import sys
import unittest
from pathlib import Path

from fake_machine import FakeMachine

SCRIPT = Path(__file__).resolve().parents[2] / "drivers-config/millrace-setup"
NIC = "0000:03:00.0"
OTHER = "0000:04:00.0"


class Setup(unittest.TestCase):
    def setUp(self):
        self.machine = FakeMachine(self)
        self.machine.add_nic(NIC, "eth1", "ice", node=1, group=7)

    def run_script(self, *arguments):
        # The real tools are not on this path.
        return subprocess.run([sys.executable, SCRIPT, "--root", self.machine.root, *arguments],
                              env={"PATH": str(self.machine.root / "bin")}, text=True,
                              capture_output=True, timeout=30)

    def succeeds(self, *arguments):
        result = self.run_script(*arguments)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def refuses(self, reason, *arguments):
        result = self.run_script(*arguments)
        self.assertNotEqual(result.returncode, 0, result.stdout)
        self.assertRegex(result.stderr, f"error: .*{reason}")

    def assert_untouched(self):
        self.assertEqual(self.machine.driver(NIC), "ice")
        self.assertEqual(self.machine.pages(), [0, 0])
        self.assertEqual((self.machine.root / "proc/mounts").read_text(), "")
        self.assertEqual(list(self.machine.root.glob("run/*/*")), [])

    def test_it_reserves_on_the_nics_node_binds_and_undoes_both(self):
        config = self.machine.root / "nic.ini"
        for _ in range(2):
            self.succeeds("eth1", "--write-config", config)
            self.assertEqual(self.machine.driver(NIC), "vfio-pci")
            self.assertEqual(self.machine.pages(), [0, 512])
            self.assertIn(f"allow = {NIC},safe-mode-support=0\n", config.read_text())
        self.succeeds("--undo", "eth1")
        self.assert_untouched()

    def test_a_dry_run_prints_the_commands_and_runs_none(self):
        printed = self.succeeds("--dry-run", "03:00.0")
        self.assertEqual(self.machine.commands(), [])
        self.assert_untouched()
        self.succeeds("03:00.0")
        self.assertEqual([line[2:] for line in printed.splitlines() if line.startswith("+ ")],
                         self.machine.commands())

    def test_undoing_one_nic_leaves_what_others_need(self):
        self.machine.set_pages(0, 10)
        self.machine.add_nic(OTHER, "eth2", "virtio-pci", group=8, below="virtio3")
        self.succeeds(NIC, "--node", "0", "--node", "1", "--hugepages", "20M")
        self.assertIn("profile virtio", self.succeeds("eth2", "--hugepages", "40M"))
        self.assertEqual(self.machine.pages(), [40, 10])
        self.succeeds("--undo", NIC)
        self.assertEqual(self.machine.pages(), [30, 0])
        self.assertEqual(self.machine.driver(OTHER), "vfio-pci")
        self.assertIn("hugetlbfs", (self.machine.root / "proc/mounts").read_text())
        self.succeeds("--undo", OTHER)
        self.assertEqual(self.machine.pages(), [10, 0])
        self.assertEqual((self.machine.root / "proc/mounts").read_text(), "")

    def test_a_nic_with_the_hosts_routes_is_refused_unless_forced(self):
        self.machine.link("sys/class/net/eth1/upper_bond0", "sys/class/net/bond0")
        self.machine.link("sys/class/net/bond0/upper_bond0.5", "sys/class/net/bond0.5")
        for family, route in (("-4", "default via 192.0.2.1 dev eth1"),
                              ("-4", "10.0.0.0/8 dev bond0.5 table 7"),
                              ("-6", "default via fe80::1 dev eth1 proto ra")):
            routes = self.machine.write(f"routes{family}", route + "\n")
            self.refuses("routes.*--force", "eth1")
            self.assertEqual(self.machine.commands(), [])
            routes.write_text("")
        self.machine.write("routes-4", "default via 192.0.2.1 dev eth1\n")
        self.succeeds("--force", "eth1")
        self.assertEqual(self.machine.driver(NIC), "vfio-pci")

    def test_link_local_routes_and_those_of_other_nics_do_not_count(self):
        self.machine.write("routes-4", "default via 192.0.2.1 dev eth10\n")
        self.machine.write("routes-6", "fe80::/64 dev eth1\nmulticast ff00::/8 dev eth1\n")
        self.succeeds("eth1")

    def test_a_failure_half_way_is_rolled_back(self):
        self.refuses("dpdk-hugepages.py.*failed", NIC, "--hugepages", "64G")
        self.assert_untouched()
        self.machine.write("binding-fails", "")
        self.refuses("did not move to vfio-pci", NIC)
        self.assert_untouched()

    def test_what_cannot_work_is_refused_before_any_change(self):
        self.refuses("no interface or device", "eth9")
        self.refuses("node 5", NIC, "--node", "5")
        self.refuses("multiple", NIC, "--hugepages", "3M")
        self.machine.add_nic(OTHER, "eth2", "ice", group=7)
        self.refuses(f"{OTHER} shares an IOMMU group", NIC)
        self.machine.write(f"sys/bus/pci/devices/{NIC}/class", "0x010802\n")
        self.refuses("not a network device", NIC, "--force")
        self.assertEqual(self.machine.commands(), [])

    def test_going_without_an_iommu_must_be_asked_for(self):
        self.machine.add_nic(OTHER, "eth2", "ena")
        switch = self.machine.write("sys/module/vfio/parameters/enable_unsafe_noiommu_mode", "N\n")
        self.refuses("no IOMMU.*--no-iommu", OTHER)
        self.succeeds("--no-iommu", OTHER)
        self.assertEqual(switch.read_text(), "1\n")
        self.succeeds("--undo", OTHER)
        self.assertEqual(switch.read_text(), "0\n")

    def test_a_nic_in_use_is_not_taken_back(self):
        self.succeeds(NIC)
        (self.machine.root / "proc/42/fd").mkdir(parents=True)
        (self.machine.root / "proc/42/fd/9").symlink_to("/dev/vfio/7")
        self.refuses("process 42", "--undo", NIC)
        self.assertEqual(self.machine.pages(), [0, 512])

    def test_families_that_do_not_use_vfio(self):
        uuid = "0d3a1b2c-0000-4000-8000-0123456789ab"
        self.machine.add_nic(OTHER, "eth2", "mlx5_core")
        self.machine.add_nic(uuid, "eth3", "hv_netvsc", bus="vmbus")
        self.assertIn(f"allow = {OTHER}", self.succeeds("eth2"))
        self.assertEqual(self.machine.driver(OTHER), "mlx5_core")
        self.assertIn("net_af_xdp0,iface=eth1", self.succeeds("--profile", "af_xdp", "eth1"))
        self.assertEqual(self.machine.driver(NIC), "ice")
        self.assertIn("net_tap0,iface=mr0", self.succeeds("--profile", "tap", "mr0"))
        self.succeeds("--undo", "mr0")
        self.succeeds("eth3")
        self.assertEqual(self.machine.driver(uuid, "vmbus"), "uio_hv_generic")
        self.succeeds("--undo", "eth3")
        self.assertEqual(self.machine.driver(uuid, "vmbus"), "hv_netvsc")
