"""Two l4echo behind nftables, as doc/operations.md describes, and a drain of one."""
import re
import textwrap

import network
from operating import OperatedTest
from server import ROOT, wait_until

SERVICE = "198.51.100.100"
SUBNETS = ("192.0.2", "203.0.113")


def documented(start):
    """The block of doc/operations.md that starts so."""
    page = (ROOT / "doc/operations.md").read_text()
    return textwrap.dedent(re.search(rf"^    {start}.*\n(    .*\n)*", page, re.M)[0])


class ScalingOut(OperatedTest):
    lcores = 1
    under_sanitizers = False

    def start_backend(self, index, subnet):
        server = self.serve("--addr", f"{subnet}.2/24", "--gateway", f"{subnet}.1",
                            tap=f"mr{index}")
        network.run(f"ip addr add {subnet}.1/24 dev mr{index}")
        network.run(f"ip link set mr{index} up")
        return server

    def dial(self, address=SERVICE):
        client = self.socket()
        client.connect((address, network.PORT))
        self.assert_echoes(client)
        return client

    def test_a_drained_server_fails_its_health_check_and_loses_no_connection(self):
        servers = [self.start_backend(*pair) for pair in enumerate(SUBNETS)]
        router = network.Router()
        self.addCleanup(router.close)
        router.run(f"ip addr add {SERVICE}/24 dev router")
        router.run("nft -f -", documented("table ip balance"))

        def loads():
            return [self.ask("stats", server=server)["connections"] for server in servers]

        old = [self.dial() for _ in range(20)]
        self.assertEqual(loads(), [10, 10])

        self.assertEqual(self.ask("drain", server=servers[0]),
                         {"draining": True, "connections": 10})
        self.assertRaises(ConnectionRefusedError, self.dial, f"{SUBNETS[0]}.2")
        router.run("nft -f -", documented("flush chain ip balance"))
        new = [self.dial() for _ in range(10)]
        self.assert_echoes(*old, *new, size=10000)
        self.assertEqual(loads(), [10, 20])

        self.finish(self.spawn("drain", "--wait", "0.1", server=servers[0]), status=2)
        waiting = self.spawn("drain", "--wait", "20", server=servers[0])
        for client in old:
            client.close()
        self.assertEqual(self.finish(waiting)[0], b"draining; open connections: 0\n")
        wait_until(lambda: loads() == [0, 10], "the old connections to close")

        self.mrctl("drain", "--undo", server=servers[0])
        self.dial(f"{SUBNETS[0]}.2")
