#include "runtime/report.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Workers print too, so each line is written under the stream's lock. */
static void begin_line(void)
{
	flockfile(stdout);
}

static void end_line(void)
{
	putchar('\n');
	fflush(stdout);
	funlockfile(stdout);
}

void mr_report_ready(const struct mr_host *host, const struct mr_host_setup *setup, uint16_t port)
{
	char text[MR_ADDRESS_TEXT_BYTES];

	begin_line();
	printf("ready:");
	for (size_t i = 0; i < setup->options->address_count; i++) {
		const struct mr_net_address *address = &setup->options->addresses[i];

		printf(" %s/%u on %s,", mr_ip_addr_format(&address->addr, text),
		       address->prefix_len, host->ports[address->port].name);
	}
	if (port)
		printf(" port %u,", port);
	printf(" %u lcore%s", setup->loop_count, setup->loop_count == 1 ? "" : "s");
	end_line();
}

static struct mr_counters read_totals(const struct mr_net *net)
{
	struct mr_counters totals = { 0 }, one;

	for (unsigned loop = 0; loop < mr_net_loop_count(net); loop++) {
		mr_net_read_counters(net, loop, &one);
		for (unsigned i = 0; i < MR_COUNTER_COUNT; i++)
			totals.values[i] += one.values[i];
	}
	return totals;
}

void mr_report_rates(const struct mr_net *net, struct mr_rates *last, uint64_t now_ns)
{
	const struct mr_counters totals = read_totals(net);
	double seconds = (double)(now_ns - last->at_ns) / MR_NS_PER_SEC;
	double rate[MR_COUNTER_COUNT], drops = 0;

	for (unsigned i = 0; i < MR_COUNTER_COUNT; i++) {
		rate[i] = (double)(totals.values[i] - last->totals.values[i]) / seconds;
		if (strncmp(mr_counter_name(i), "drop_", strlen("drop_")) == 0)
			drops += rate[i];
	}
	*last = (struct mr_rates){ totals, now_ns };

	begin_line();
	printf("stats: rx %.0f pps %.1f Mbit/s, tx %.0f pps %.1f Mbit/s, %" PRIu64
	       " conns, %.0f new/s, %.0f retransmits/s, %.0f drops/s",
	       rate[MR_RX_FRAMES], rate[MR_RX_BYTES] * 8e-6, rate[MR_TX_FRAMES],
	       rate[MR_TX_BYTES] * 8e-6, mr_net_open_conns(net),
	       rate[MR_TCP_ACCEPTED] + rate[MR_TCP_CONNECTED], rate[MR_TCP_RETRANSMITS], drops);
	end_line();
}

static const char *role_of(unsigned loop, unsigned loop_count)
{
	if (loop_count == 1)
		return "master+worker";
	return loop == MR_MASTER ? "master" : "worker";
}

void mr_report_counters(const struct mr_net *net, const unsigned *lcores)
{
	unsigned loop_count = mr_net_loop_count(net);
	struct mr_counters counters;

	for (unsigned loop = 0; loop < loop_count; loop++) {
		mr_net_read_counters(net, loop, &counters);
		begin_line();
		printf("lcore %u (%s):", lcores[loop], role_of(loop, loop_count));
		for (unsigned i = 0; i < MR_COUNTER_COUNT; i++)
			if (counters.values[i])
				printf(" %s=%" PRIu64, mr_counter_name(i), counters.values[i]);
		end_line();
	}
}

void mr_report_buffers(struct mr_buffer_census census)
{
	begin_line();
	if (census.missing)
		printf("buffers: %u of %u leaked", census.missing, census.total);
	else
		printf("buffers: all %u returned", census.total);
	end_line();
}
