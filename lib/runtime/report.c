#include "runtime/report.h"

#include <inttypes.h>
#include <string.h>

#include "exec/load.h"

/* Workers print too, so each line is written under the stream's lock. */
static void begin_line(FILE *out)
{
	flockfile(out);
}

static void end_line(FILE *out)
{
	fputc('\n', out);
	fflush(out);
	funlockfile(out);
}

void mr_report_ready(FILE *out, const struct mr_host *host, const struct mr_host_setup *setup,
		     uint16_t port)
{
	char text[MR_ADDRESS_TEXT_BYTES];

	begin_line(out);
	fprintf(out, "ready:");
	for (size_t i = 0; i < setup->options->address_count; i++) {
		const struct mr_net_address *address = &setup->options->addresses[i];

		fprintf(out, " %s/%u on %s,", mr_ip_addr_format(&address->addr, text),
			address->prefix_len, host->ports[address->port].name);
	}
	if (port)
		fprintf(out, " port %u,", port);
	fprintf(out, " %u lcore%s", setup->loop_count, setup->loop_count == 1 ? "" : "s");
	end_line(out);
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

static uint64_t busy_ns_of(const struct mr_net *net, unsigned loop)
{
	return mr_gauge_get(&mr_loop_load(mr_net_loop(net, loop))->busy_ns);
}

/* The most that any loop has worked since the last call. */
static uint64_t take_busiest_ns(const struct mr_net *net, struct mr_rates *last)
{
	uint64_t most_ns = 0;

	for (unsigned loop = 0; loop < mr_net_loop_count(net); loop++) {
		uint64_t busy_ns = busy_ns_of(net, loop);

		if (busy_ns - last->busy_ns[loop] > most_ns)
			most_ns = busy_ns - last->busy_ns[loop];
		last->busy_ns[loop] = busy_ns;
	}
	return most_ns;
}

void mr_report_rates(FILE *out, const struct mr_net *net, struct mr_rates *last, uint64_t now_ns)
{
	const struct mr_counters totals = read_totals(net);
	double seconds = (double)(now_ns - last->at_ns) / MR_NS_PER_SEC;
	double rate[MR_COUNTER_COUNT], drops = 0;

	for (unsigned i = 0; i < MR_COUNTER_COUNT; i++) {
		rate[i] = (double)(totals.values[i] - last->totals.values[i]) / seconds;
		if (strncmp(mr_counter_name(i), "drop_", strlen("drop_")) == 0)
			drops += rate[i];
	}
	last->totals = totals;
	last->at_ns = now_ns;

	begin_line(out);
	fprintf(out,
		"stats: rx %.0f pps %.1f Mbit/s, tx %.0f pps %.1f Mbit/s, %" PRIu64
		" conns, %.0f new/s, %.0f retransmits/s, %.0f drops/s",
		rate[MR_RX_FRAMES], rate[MR_RX_BYTES] * 8e-6, rate[MR_TX_FRAMES],
		rate[MR_TX_BYTES] * 8e-6, mr_net_open_conns(net),
		rate[MR_TCP_ACCEPTED] + rate[MR_TCP_CONNECTED], rate[MR_TCP_RETRANSMITS], drops);
	fprintf(out, ", busiest lcore %.1f%%",
		(double)take_busiest_ns(net, last) / MR_NS_PER_SEC / seconds * 100);
	end_line(out);
}

const char *mr_report_role(unsigned loop, unsigned loop_count)
{
	if (loop_count == 1)
		return "master+worker";
	return loop == MR_MASTER ? "master" : "worker";
}

void mr_report_counters(FILE *out, const struct mr_net *net, const unsigned *lcores)
{
	unsigned loop_count = mr_net_loop_count(net);
	struct mr_counters counters;

	for (unsigned loop = 0; loop < loop_count; loop++) {
		mr_net_read_counters(net, loop, &counters);
		begin_line(out);
		fprintf(out, "lcore %u (%s):", lcores[loop], mr_report_role(loop, loop_count));
		for (unsigned i = 0; i < MR_COUNTER_COUNT; i++)
			if (counters.values[i])
				fprintf(out, " %s=%" PRIu64, mr_counter_name(i),
					counters.values[i]);
		fprintf(out, " busy_ns=%" PRIu64, busy_ns_of(net, loop));
		end_line(out);
	}
}

void mr_report_buffers(FILE *out, struct mr_buffer_census census)
{
	begin_line(out);
	if (census.missing)
		fprintf(out, "buffers: %u of %u leaked", census.missing, census.total);
	else
		fprintf(out, "buffers: all %u returned", census.total);
	end_line(out);
}
