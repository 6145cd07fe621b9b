#include "support/check.h"

#include <errno.h>
#include <string.h>

#include <rte_string_fns.h>

#include "runtime/settings.h"
#include "unit/port/log_capture.h"

static struct mr_settings settings;

static int read_for(const struct mr_runtime_options *program, const char *line)
{
	static char text[1 << 16];
	static char *argv[1024];

	snprintf(text, sizeof(text), "app %s", line);
	test_log_capture();
	return mr_settings_read(&settings,
				rte_strsplit(text, strlen(text), argv, RTE_DIM(argv), ' '), argv,
				program);
}

static int read_line(const char *line)
{
	return read_for(&(const struct mr_runtime_options){ .port = 7 }, line);
}

static void assert_addr(const struct mr_ip_addr *addr, const char *expected)
{
	char text[MR_ADDRESS_TEXT_BYTES];

	assert_string_equal(mr_ip_addr_format(addr, text), expected);
}

static void an_address_alone_leaves_the_defaults(void **state)
{
	(void)state;
	assert_int_equal(read_line("-l 0-1 --no-pci -- --addr 192.0.2.2/24"), 0);
	assert_int_equal(settings.eal.count, 4);
	assert_int_equal(settings.port, 7);
	assert_int_equal(settings.mtu, 1500);
	assert_int_equal(settings.net.max_conns, 0);
	assert_int_equal(settings.net.route_count, 0);
	assert_false(settings.answered || settings.stats || settings.net.log_flows);
}

static void every_option_reaches_its_setting(void **state)
{
	(void)state;
	assert_int_equal(read_line("-- --addr 192.0.2.2/24 --port=80 --mtu 9000 --max-conns 5 "
				   "--buffer-mb 8192 --tcp-rto-min 20 --tcp-congestion newreno "
				   "--admit-on-worker --stats --log-flows --drain 3"),
			 0);
	assert_int_equal(settings.port, 80);
	assert_int_equal(settings.mtu, 9000);
	assert_int_equal(settings.net.max_conns, 5);
	assert_int_equal(settings.net.buffer_bytes, UINT64_C(8) << 30);
	assert_int_equal(settings.net.tcp.rto_min_ms, 20);
	assert_int_equal(settings.net.tcp.congestion_control, MR_CC_NEWRENO);
	assert_int_equal(settings.drain_seconds, 3);
	assert_true(settings.admit_on_worker && settings.stats && settings.net.log_flows);
}

static void addresses_and_routes_repeat_in_either_family(void **state)
{
	(void)state;
	assert_int_equal(
		read_line("-- --addr 192.0.2.2/24 --gateway 192.0.2.1 "
			  "--addr 2001:db8::2/64,vlan=5,dev=0000:03:00.0 --gateway fe80::1 "
			  "--route 198.51.100.0/25,via=192.0.2.9"),
		0);
	assert_int_equal(settings.net.address_count, 2);
	assert_string_equal(settings.devices[0], "");
	assert_addr(&settings.net.addresses[1].addr, "2001:db8::2");
	assert_int_equal(settings.net.addresses[1].prefix_len, 64);
	assert_int_equal(settings.net.addresses[1].vlan, 5);
	assert_string_equal(settings.devices[1], "0000:03:00.0");

	assert_int_equal(settings.net.route_count, 3);
	assert_addr(&settings.net.routes[0].destination, "0.0.0.0");
	assert_addr(&settings.net.routes[1].destination, "::");
	assert_addr(&settings.net.routes[1].gateway, "fe80::1");
	assert_addr(&settings.net.routes[2].gateway, "192.0.2.9");
	assert_int_equal(settings.net.routes[2].prefix_len, 25);
}

static void each_mistake_gets_one_message_with_the_value_and_the_fix(void **state)
{
	static const char *const cases[][3] = {
		{ "--port 70000", "--port 70000", "1 to 65535" },
		{ "--port 0", "--port 0", "1 to 65535" },
		{ "--port -1", "--port -1", "1 to 65535" },
		{ "--port 7x", "--port 7x", "1 to 65535" },
		{ "--port=", "--port", "1 to 65535" },
		{ "--max-conns 18446744073709551617", "18446744073709551617", "from 1 to" },
		{ "--port", "--port needs a value", "--port N" },
		{ "--stats=yes", "--stats=yes", "takes no value" },
		{ "--frobnicate", "--frobnicate", "--help" },
		{ "-l0", "-l0", "before the --" },
		{ "extra", "extra", "--help" },
		{ "--addr 192.0.2.3", "--addr 192.0.2.3", "192.0.2.2/24" },
		{ "--addr 192.0.2.3/33", "192.0.2.3/33", "prefix length" },
		{ "--addr 192.0.2.3/24,vlan=4095", "vlan=4095", "1 to 4094" },
		{ "--addr 192.0.2.3/24,dev=", "dev=", "net_tap0" },
		{ "--addr 192.0.2.3/24,mtu=1", "mtu=1", "dev=NAME or vlan=ID" },
		{ "--gateway router", "router", "192.0.2.1" },
		{ "--gateway 192.0.2.1 --gateway 192.0.2.9", "192.0.2.9", "for each family" },
		{ "--route 198.51.100.0/24", "198.51.100.0/24", "via=GATEWAY" },
		{ "--route 198.51.100.0/24,via=fe80::1", "fe80::1", "own family" },
		{ "--tcp-congestion bbr", "bbr", "cubic or newreno" },
		{ "--addr 2001:db8::2/64 --mtu 1000", "--mtu 1000", "1280" },
	};
	char line[200];

	(void)state;
	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		snprintf(line, sizeof(line), "-- --addr 192.0.2.2/24 %s", cases[i][0]);
		assert_int_equal(read_line(line), -EINVAL);
		assert_int_equal(test_log_count(), 1);
		assert_logged(cases[i][1]);
		assert_logged(cases[i][2]);
	}
}

static void options_without_the_dashes_are_not_taken_for_ours(void **state)
{
	(void)state;
	assert_int_equal(read_line("--no-pci --addr 192.0.2.2/24"), -EINVAL);
	assert_logged("-- --addr");
}

static void one_address_too_many_is_refused(void **state)
{
	char line[16384] = "--";

	(void)state;
	for (int i = 0; i <= MR_MAX_ADDRESS_OPTIONS; i++)
		sprintf(line + strlen(line), " --addr 2001:db8::1:%x/64", i);
	assert_int_equal(read_line(line), -EINVAL);
	assert_logged("at most 256");
}

static void help_and_version_are_answered_wherever_they_stand(void **state)
{
	static const char *const lines[] = { "--help", "--version", "-l 0 --version",
					     "--nonsense -- --port 0 --version" };

	(void)state;
	for (size_t i = 0; i < RTE_DIM(lines); i++) {
		assert_int_equal(read_line(lines[i]), 0);
		assert_true(settings.answered);
	}
}

static void a_program_adds_its_own_options_but_cannot_shadow_ours(void **state)
{
	const char *name = NULL;
	uint32_t size = 0;
	struct mr_option own[] = {
		{ .name = "name", .text = &name },
		{ .name = "size", .number = &size, .max = 9 },
		{ 0 },
	};
	const struct mr_runtime_options program = { .options = own };

	(void)state;
	assert_int_equal(read_for(&program, "-- --size 9 --addr 192.0.2.2/24 --name x"), 0);
	assert_int_equal(size, 9);
	assert_string_equal(name, "x");
	own[0].name = "port";
	assert_int_equal(read_for(&program, "-- --addr 192.0.2.2/24"), -EINVAL);
	assert_logged("--port is defined twice");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_address_alone_leaves_the_defaults),
		cmocka_unit_test(every_option_reaches_its_setting),
		cmocka_unit_test(addresses_and_routes_repeat_in_either_family),
		cmocka_unit_test(each_mistake_gets_one_message_with_the_value_and_the_fix),
		cmocka_unit_test(options_without_the_dashes_are_not_taken_for_ours),
		cmocka_unit_test(one_address_too_many_is_refused),
		cmocka_unit_test(help_and_version_are_answered_wherever_they_stand),
		cmocka_unit_test(a_program_adds_its_own_options_but_cannot_shadow_ours),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
