"""A start that cannot work ends with one message that names the value and the fix."""
import re

from network import SERVER
from rig import ADDRESS_OPTIONS, SystemTest
from server import eal_arguments

WITHOUT_NET_ADMIN = ["setpriv", "--bounding-set", "-net_admin", "--inh-caps", "-net_admin",
                     "--ambient-caps", "-net_admin"]


class BadInput(SystemTest):
    def assert_refused(self, eal, options, *patterns, launcher=()):
        server = self.launch([*eal, "--", *options], launcher)
        status = server.wait()
        # From 124 up, the status is that of a timeout or a signal.
        self.assertIn(status, range(1, 124), server.transcript())
        self.assertNotRegex(server.stderr, "Sanitizer|runtime error")
        self.assertNotRegex(server.stdout, r"\bready\b|leaked")
        messages = re.findall(r"^l4echo: error: (.*)$", server.stderr, re.M)
        self.assertEqual(len(messages), 1, server.transcript())
        for pattern in patterns:
            self.assertRegex(messages[0], pattern)

    def test_an_unknown_option_points_to_the_help(self):
        self.assert_refused(eal_arguments(), [*ADDRESS_OPTIONS, "--prot", "7"], "--prot", "--help")

    def test_a_wrong_value_is_named_with_its_option(self):
        for option, value in [("--addr", "192.0.2.300/24"), ("--addr", f"{SERVER}/33"),
                              ("--port", "65536"), ("--port", "7x"), ("--gateway", "nowhere"),
                              ("--max-conns", "-5"), ("--tcp-rto-min", "soon"),
                              ("--buffer-mb", "99999999999999999999999")]:
            with self.subTest(option=option, value=value):
                options = {"--addr": f"{SERVER}/24", "--port": "7", option: value}
                self.assert_refused(eal_arguments(), sum(options.items(), ()), option,
                                    re.escape(value))

    def test_an_option_without_its_value_is_named(self):
        self.assert_refused(eal_arguments(), [*ADDRESS_OPTIONS, "--max-conns"], "--max-conns")

    def test_a_missing_address_is_asked_for(self):
        self.assert_refused(eal_arguments(), ["--port", "7"], "--addr")

    def test_a_gateway_outside_the_subnet_is_refused(self):
        self.assert_refused(eal_arguments(), [*ADDRESS_OPTIONS, "--gateway", "198.51.100.1"],
                            r"198\.51\.100\.1")

    def test_a_wrong_eal_option_is_blamed_on_eal(self):
        self.assert_refused([*eal_arguments(), "--no-such-thing"], ADDRESS_OPTIONS, "EAL")

    def test_with_no_port_it_says_to_bind_a_nic_or_pass_vdev(self):
        self.assert_refused(eal_arguments(profiles=["no-hugepages"]), ADDRESS_OPTIONS,
                            "(?i)bind", "--vdev")

    def test_tables_too_large_for_the_memory_are_refused(self):
        self.assert_refused(eal_arguments(), [*ADDRESS_OPTIONS, "--max-conns", "10000000"],
                            "10,?000,?000", "--max-conns", "memory")

    def test_too_little_memory_for_anything_says_how_to_get_more(self):
        self.assert_refused([*eal_arguments(), "-m", "4"], ADDRESS_OPTIONS, "memory", r"-m\b")

    def test_a_tap_without_permission_names_the_permission(self):
        self.assert_refused(eal_arguments(), ADDRESS_OPTIONS, "CAP_NET_ADMIN|root",
                            launcher=WITHOUT_NET_ADMIN)


class ShortOfMemory(SystemTest):
    def test_the_default_tables_shrink_to_fit_and_say_so(self):
        self.start(eal=["-m", "32"])
        self.assert_echoes(self.connect())
        self.assertRegex(self.server.stderr, "l4echo: .*connections")
