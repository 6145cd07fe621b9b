#include "runtime/settings.h"

#include <errno.h>
#include <string.h>

#include <rte_string_fns.h>
#include <rte_version.h>

#include <millrace/log.h>

#include "port/port.h"
#include "runtime/option_table.h"

#define MS_PER_DAY (24 * 3600 * 1000)
#define MIN_IPV6_MTU 1280
#define MAX_VALUE_BYTES 256

struct command_line {
	int argc;
	char **argv;
};

/* What follows `name=`, or NULL if field is something else. */
static const char *value_of(const char *field, const char *name)
{
	size_t len = strlen(name);

	return strncmp(field, name, len) == 0 && field[len] == '=' ? field + len + 1 : NULL;
}

/* Reads the prefix that starts a value, and leaves in *rest what follows its comma, or NULL. */
static bool take_prefix(const char *value, char copy[MAX_VALUE_BYTES], char **rest,
			struct mr_ip_addr *addr, uint8_t *prefix_len)
{
	*rest = copy;
	return rte_strscpy(copy, value, MAX_VALUE_BYTES) >= 0 &&
	       mr_ip_prefix_parse(addr, prefix_len, strsep(rest, ",")) == 0;
}

static const char *parse_address_field(struct mr_net_address *address, char *device,
				       const char *field)
{
	const char *value = value_of(field, "dev");
	uint32_t vlan;

	if (value)
		return rte_strscpy(device, value, RTE_ETH_NAME_MAX_LEN) > 0
			       ? NULL
			       : "a port's name after dev=, such as net_tap0 or 0000:03:00.0";
	value = value_of(field, "vlan");
	if (!value)
		return "dev=NAME or vlan=ID after the comma";
	if (!mr_parse_number(value, 1, 4094, &vlan))
		return "a VLAN from 1 to 4094";
	address->vlan = vlan;
	return NULL;
}

static const char *parse_address(void *arg, const char *value)
{
	struct mr_settings *settings = arg;
	size_t index = settings->net.address_count;
	char copy[MAX_VALUE_BYTES], *rest;
	const char *expected = NULL;

	if (index == MR_MAX_ADDRESS_OPTIONS)
		return "at most " RTE_STR(MR_MAX_ADDRESS_OPTIONS) " addresses";

	struct mr_net_address *address = &settings->addresses[index];

	if (!take_prefix(value, copy, &rest, &address->addr, &address->prefix_len))
		return "an address and its prefix length, such as 192.0.2.2/24 or 2001:db8::2/64";
	while (rest && !expected)
		expected =
			parse_address_field(address, settings->devices[index], strsep(&rest, ","));
	settings->net.address_count++;
	return expected;
}

static const char *add_route(struct mr_settings *settings, const struct mr_net_route *route)
{
	if (settings->net.route_count == MR_MAX_ROUTE_OPTIONS)
		return "at most " RTE_STR(MR_MAX_ROUTE_OPTIONS) " routes";
	for (size_t i = 0; i < settings->net.route_count; i++)
		if (settings->routes[i].prefix_len == route->prefix_len &&
		    mr_ip_addr_equal(&settings->routes[i].destination, &route->destination))
			return route->prefix_len ? "one route for each prefix"
						 : "one default gateway for each family";
	settings->routes[settings->net.route_count++] = *route;
	return NULL;
}

static const char *parse_gateway(void *arg, const char *value)
{
	struct mr_net_route route = { 0 };

	if (mr_ip_addr_parse(&route.gateway, value))
		return "an address, such as 192.0.2.1 or 2001:db8::1";
	mr_ip_addr_parse(&route.destination, mr_ip_addr_is_v4(&route.gateway) ? "0.0.0.0" : "::");
	return add_route(arg, &route);
}

static const char *parse_route(void *arg, const char *value)
{
	struct mr_net_route route = { 0 };
	char copy[MAX_VALUE_BYTES], *rest;

	if (!take_prefix(value, copy, &rest, &route.destination, &route.prefix_len) || !rest ||
	    !value_of(rest, "via") || mr_ip_addr_parse(&route.gateway, value_of(rest, "via")))
		return "PREFIX/LEN,via=GATEWAY, such as 198.51.100.0/24,via=192.0.2.1";
	if (mr_ip_addr_is_v4(&route.gateway) != mr_ip_addr_is_v4(&route.destination))
		return "a gateway of the prefix's own family";
	return add_route(arg, &route);
}

static const char *parse_congestion(void *arg, const char *value)
{
	enum mr_congestion_control *choice = arg;

	if (strcmp(value, "cubic") == 0)
		*choice = MR_CC_CUBIC;
	else if (strcmp(value, "newreno") == 0)
		*choice = MR_CC_NEWRENO;
	else
		return "cubic or newreno";
	return NULL;
}

static const char *parse_idle(void *arg, const char *value)
{
	bool *sleeps = arg;

	*sleeps = strcmp(value, "sleep") == 0;
	return *sleeps || strcmp(value, "busy") == 0 ? NULL : "busy or sleep";
}

static int find_word(int argc, char **argv, const char *word)
{
	int i = 1;

	while (i < argc && strcmp(argv[i], word) != 0)
		i++;
	return RTE_MIN(i, argc);
}

static void print_help(const struct mr_option *common, const struct mr_runtime_options *program)
{
	const char *name = program_invocation_short_name;

	printf("Usage: %s [EAL arguments] -- --addr ADDR/LEN [options]\n", name);
	if (program->summary)
		printf("%s\n", program->summary);
	printf("\nOptions:\n");
	if (program->options)
		mr_options_describe(program->options, stdout);
	mr_options_describe(common, stdout);
	printf("\nEAL arguments are DPDK's: they choose lcores, memory and ports. Without a NIC:\n"
	       "  %s -l 0-1 --no-pci --no-huge -m 512 --vdev net_tap0,iface=dtap0 \\\n"
	       "      -- --addr 192.0.2.2/24\n",
	       name);
}

static int check(const struct mr_settings *settings)
{
	if (!settings->net.address_count) {
		mr_log(MR_LOG_ERROR,
		       "no address: after the EAL arguments, give -- and then --addr, "
		       "as in `-- --addr 192.0.2.2/24`; see --help");
		return -EINVAL;
	}
	for (size_t i = 0; i < settings->net.address_count; i++) {
		if (!mr_ip_addr_is_v4(&settings->addresses[i].addr) &&
		    settings->mtu < MIN_IPV6_MTU) {
			mr_log(MR_LOG_ERROR, "--mtu %u: IPv6 needs at least %d", settings->mtu,
			       MIN_IPV6_MTU);
			return -EINVAL;
		}
	}
	return 0;
}

/* If argv[*i] is --config, returns its file and moves *i to its last word. */
static const char *config_at(const struct command_line *line, int *i)
{
	if (strcmp(line->argv[*i], "--config") == 0 && *i + 1 < line->argc)
		return line->argv[++*i];
	return value_of(line->argv[*i], "--config");
}

/* Files are read before the rest of the line, so this only catches one that was not. */
static const char *check_config(void *arg, const char *value)
{
	const struct command_line *line = arg;

	for (int i = 1; i < line->argc; i++)
		if (config_at(line, &i) == value)
			return NULL;
	return "--config to be on the command line, and spelled in full";
}

static int read_files(struct mr_settings *settings, const struct command_line *line,
		      const struct mr_option *const *tables)
{
	int err = mr_options_check(tables);

	for (int i = 1; i < line->argc && !err; i++) {
		const char *path = config_at(line, &i);

		if (path)
			err = mr_config_file_read(path, tables, &settings->eal);
	}
	return err;
}

static int read_options(struct mr_settings *settings, const struct command_line *line,
			const struct mr_option *common, const struct mr_runtime_options *program)
{
	const struct mr_option *const tables[] = { common, program->options, NULL };
	int dashes = find_word(line->argc, line->argv, "--"), err;

	mr_eal_words_add(&settings->eal, line->argv[0]);
	if ((err = read_files(settings, line, tables)))
		return err;
	for (int i = 1; i < dashes; i++)
		if (!config_at(line, &i) && !mr_eal_words_add(&settings->eal, line->argv[i]))
			return -EINVAL;
	if (dashes == line->argc)
		return 0;
	return mr_options_parse(tables, line->argc - dashes, line->argv + dashes);
}

int mr_settings_read(struct mr_settings *settings, int argc, char **argv,
		     const struct mr_runtime_options *program)
{
	/* These two are looked for among EAL's arguments as well. */
	bool help = find_word(argc, argv, "--help") < argc || find_word(argc, argv, "-h") < argc;
	bool version = find_word(argc, argv, "--version") < argc;
	struct mr_net_options *net = &settings->net;
	struct command_line line = { argc, argv };
	uint32_t buffer_mb = 0;
	const struct mr_option common[] = {
		{ "addr", "ADDR/LEN[,dev=NAME][,vlan=ID]",
		  "an IPv4 or IPv6 address to serve; may repeat", .parse = parse_address,
		  .arg = settings },
		{ "gateway", "ADDR", "the default gateway; one for each family",
		  .parse = parse_gateway, .arg = settings },
		{ "route", "PREFIX/LEN,via=GATEWAY", "a route; may repeat", .parse = parse_route,
		  .arg = settings },
		{ "port", "N", "the TCP or UDP port to listen on", .number = &settings->port,
		  .min = 1, .max = UINT16_MAX },
		{ "mtu", "BYTES", "the links' MTU [1500]", .number = &settings->mtu,
		  .min = MR_MIN_MTU, .max = MR_MAX_MTU },
		{ "rx-ring", "N", "descriptors in each receive queue [by the driver]",
		  .number = &settings->rx_ring, .min = 64, .max = 32768 },
		{ "tx-ring", "N", "descriptors in each transmit queue [by the driver]",
		  .number = &settings->tx_ring, .min = 64, .max = 32768 },
		{ "no-offloads", NULL, "do checksums and segmentation in software",
		  .flag = &settings->no_offloads },
		{ "idle", "MODE", "without traffic, loops stay busy or sleep [busy]",
		  .parse = parse_idle, .arg = &settings->sleeps },
		{ "kernel-tap", "NAME", "a tap that gives the kernel what nothing here claims",
		  .text = &settings->kernel_tap },
		{ "kernel-tap-rate", "N", "frames a second that may go to that tap [20000]",
		  .number = &settings->kernel_tap_rate, .min = 1, .max = 1000000 },
		{ "max-conns", "N", "TCP connections [65536, or fewer if memory is short]",
		  .number = &net->max_conns, .min = 1, .max = 1 << 30 },
		{ "buffer-mb", "MIB", "each worker's limit for queued data [256]",
		  .number = &buffer_mb, .min = 1, .max = 1 << 20 },
		{ "tcp-rto-min", "MS", "the least retransmission timeout [200]",
		  .number = &net->tcp.rto_min_ms, .min = 1, .max = MS_PER_DAY },
		{ "tcp-congestion", "NAME", "cubic or newreno [cubic]", .parse = parse_congestion,
		  .arg = &net->tcp.congestion_control },
		{ "admit-on-worker", NULL, "admit flows on their workers, not on the master",
		  .flag = &settings->admit_on_worker },
		{ "drain", "SECONDS", "on stopping, how long open connections may go on",
		  .number = &settings->drain_seconds, .max = MS_PER_DAY / 1000 },
		{ "stats", NULL, "print rates every second", .flag = &settings->stats },
		{ "log-flows", NULL, "print a line for each new connection",
		  .flag = &net->log_flows },
		{ "config", "FILE", "an INI file of options, with EAL's under [eal]; may repeat",
		  .parse = check_config, .arg = &line },
		{ "help", NULL, "print this and exit", .flag = &help },
		{ "version", NULL, "print the version and exit", .flag = &version },
		{ 0 },
	};
	int err;

	memset(settings, 0, sizeof(*settings));
	net->addresses = settings->addresses;
	net->routes = settings->routes;
	net->tcp = program->tcp;
	settings->port = program->port;
	settings->mtu = RTE_ETHER_MTU;
	settings->drain_seconds = program->drain_seconds;
	if (!help && !version && (err = read_options(settings, &line, common, program)))
		return err;
	net->buffer_bytes = (size_t)buffer_mb << 20;

	settings->answered = help || version;
	if (help)
		print_help(common, program);
	else if (version)
		printf("%s (Millrace) %s, %s\n", program_invocation_short_name, MR_VERSION,
		       rte_version());
	return settings->answered ? 0 : check(settings);
}
