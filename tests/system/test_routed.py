"""Clients beyond a router, which may lose packets."""
import network
from network import KERNEL
from rig import KB, SystemTest


class Routed(SystemTest):
    def go_beyond_router(self):
        router = network.Router()
        self.addCleanup(router.close)
        return router

    def test_other_networks_are_reached_through_the_gateway(self):
        self.start("--gateway", KERNEL)
        self.go_beyond_router()
        self.assert_echoes(self.connect(), size=100 * KB)
        self.assert_datagram_echoes(self.connect_udp())

    def test_without_a_gateway_the_reply_is_dropped_and_counted(self):
        self.start()
        self.go_beyond_router()
        client = self.connect_udp()
        client.send(b"from afar")
        self.assert_silent(client)
        self.assertEqual(self.server.stop()["drop_no_route"], 1)

    def echo_with_loss(self, percent, connections, size):
        self.start("--gateway", KERNEL)
        router = self.go_beyond_router()
        clients = [self.connect() for _ in range(connections)]
        router.lose(percent)
        self.assert_echoes(*clients, size=size)
        lost = router.lost()
        router.run("nft flush ruleset")

        self.assertGreater(lost["to_server"], 0)
        self.assertGreater(lost["from_server"], 0)
        counters = self.server.stop()
        self.assertGreater(counters["tcp_retransmits"], 0)
        self.assertGreater(counters["tcp_out_of_order"], 0)

    def test_streams_survive_2_percent_loss_each_way(self):
        self.echo_with_loss(2, connections=8, size=1000 * KB)

    def test_streams_survive_10_percent_loss_each_way(self):
        self.echo_with_loss(10, connections=16, size=50 * KB)
