#include "world.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <rte_common.h>

/* A prime, so that bytes moved by any usual size do not match. */
#define PATTERN_PERIOD 262139

const uint8_t *pattern_at(uint64_t position)
{
	static uint8_t bytes[PATTERN_PERIOD + PATTERN_RUN_BYTES];
	static bool filled;
	struct mr_random random = { 0 };

	for (size_t i = 0; !filled && i < sizeof(bytes); i++)
		bytes[i] = i < PATTERN_PERIOD ? mr_random_next(&random) : bytes[i - PATTERN_PERIOD];
	filled = true;
	return bytes + position % PATTERN_PERIOD;
}

bool pattern_matches(const struct mr_buf *buf, uint64_t position)
{
	for (; buf; position += mr_buf_part_len(buf), buf = mr_buf_next_part(buf))
		if (memcmp(mr_buf_data(buf), pattern_at(position), mr_buf_part_len(buf)) != 0)
			return false;
	return true;
}

uint64_t any_scale(struct world *world, uint64_t low, uint64_t high)
{
	double fraction = mr_random_below(&world->random, 1 << 20) / (double)(1 << 20);
	uint64_t value = (double)low * pow((double)(high + 1) / (double)low, fraction);

	return RTE_MIN(value, high);
}

static double seconds_in(const struct world *world)
{
	return (double)(mr_sim_now_ns(world->sim) - world->start_ns) / MR_NS_PER_SEC;
}

void world_fail(struct world *world, const char *format, ...)
{
	char *failure = world->result->failure;
	va_list args;

	if (world_has_failed(world))
		return;

	int len = world->sim ? sprintf(failure, "at %.6f s: ", seconds_in(world)) : 0;

	va_start(args, format);
	vsnprintf(failure + len, sizeof(world->result->failure) - len, format, args);
	va_end(args);
}

void world_note(struct world *world, const char *format, ...)
{
	va_list args;

	if (!world->options->verbose)
		return;
	printf("%11.6f  ", seconds_in(world));
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
}

static struct mr_net_address address_of(unsigned host, bool v4, uint16_t vlan)
{
	struct mr_net_address address = { .vlan = vlan };

	mr_ip_prefix_parse(&address.addr, &address.prefix_len,
			   v4 ? "192.0.2.0/24" : "2001:db8::/64");
	address.addr.bytes[15] = host + 1;
	return address;
}

/* A value one time in `count`, and otherwise zero, which asks for the default. */
static uint64_t sometimes(struct world *world, uint32_t count, uint64_t low, uint64_t high)
{
	return one_in(world, count) ? any_scale(world, low, high) : 0;
}

static void limit_datagrams(struct world *world, uint32_t bytes)
{
	world->largest_datagram = RTE_MIN(world->largest_datagram, bytes);
}

static struct mr_tcp_options draw_tcp_options(struct world *world)
{
	/* Keepalive is how an end finds out that a reset to it was lost. */
	struct mr_tcp_options tcp = { .keepalive_idle_ms = 20000, .keepalive_interval_ms = 10000 };

	tcp.rto_min_ms = sometimes(world, 4, 5, 200);
	tcp.receive_window_max_bytes = sometimes(world, 4, 4096, 1 << 20);
	tcp.high_watermark_bytes = sometimes(world, 4, 512, 1 << 20);
	tcp.congestion_control = one_in(world, 3) ? MR_CC_NEWRENO : MR_CC_CUBIC;
	tcp.nagle = one_in(world, 8);
	return tcp;
}

static bool add_host(struct world *world, uint16_t mtu, uint16_t vlan)
{
	unsigned index = world->host_count;
	const struct mr_net_address addresses[] = { address_of(index, true, vlan),
						    address_of(index, false, vlan) };
	struct mr_sim_host_options host = {
		.net = { addresses + !world->has_v4, world->has_v4 + world->has_v6,
			 .tcp = draw_tcp_options(world) },
		.mtu = mtu,
	};

	host.loop_count = 1 + mr_random_below(&world->random, 4);
	host.one_queue = one_in(world, 2);
	host.offloads = one_in(world, 3);
	host.net.buffer_bytes = sometimes(world, 5, 1 << 20, 4 << 20);
	host.buffers = sometimes(world, 5, 512, 2048);
	host.receive_ring_frames = sometimes(world, 5, 16, 256);
	host.held_frames = sometimes(world, 2, 1, 64);
	if (host.receive_ring_frames)
		limit_datagrams(world, host.receive_ring_frames * 256);
	world_note(world,
		   "host %u: %u loops, %s, mtu %u, vlan %u, buffer_bytes %zu, buffers %u, ring %u, "
		   "held "
		   "%u, rto_min %u, window %u, watermark %u, cc %d, nagle %d",
		   index, host.loop_count, host.one_queue ? "one queue" : "RSS", mtu, vlan,
		   host.net.buffer_bytes, host.buffers, host.receive_ring_frames, host.held_frames,
		   host.net.tcp.rto_min_ms, host.net.tcp.receive_window_max_bytes,
		   host.net.tcp.high_watermark_bytes, host.net.tcp.congestion_control,
		   host.net.tcp.nagle);
	if (mr_sim_add_host(world->sim, &host, &world->hosts[index])) {
		world_fail(world, "host %u could not be made", index);
		return false;
	}
	world->host_count++;
	return true;
}

static void draw_calm_link(struct world *world, unsigned host)
{
	struct mr_sim_link *link = &world->calm_links[host];

	link->bits_per_second =
		one_in(world, 8) ? 0 : any_scale(world, 1000000, 10 * MR_NS_PER_SEC);
	link->delay_ns = any_scale(world, 5 * MR_NS_PER_US, 150 * MR_NS_PER_MS);
	link->queue_bytes = any_scale(world, 12000, 250000);
	link->ecn_mark_bytes = one_in(world, 4) ? link->queue_bytes / 4 : 0;
	link->mtu = sometimes(world, 6, world->has_v6 ? 1280 : 600, 1499);
	link->mtu_black_hole = link->mtu && one_in(world, 3);
	limit_datagrams(world, link->mtu_black_hole ? link->mtu - 48U : link->queue_bytes / 2);
	world_note(world, "link %u: %" PRIu64 " bit/s, %" PRIu64 " ns, queue %u, mtu %u%s", host,
		   link->bits_per_second, link->delay_ns, link->queue_bytes, link->mtu,
		   link->mtu_black_hole ? " (black hole)" : "");
}

bool world_build(struct world *world)
{
	struct mr_sim_options options = { .seed = world->options->seed,
					  .pcap_path = world->options->pcap_path };

	/* Clocks that count microseconds or milliseconds in 32 bits then wrap during the run. */
	if (one_in(world, 4)) {
		options.start_ns = (one_in(world, 2) ? MR_NS_PER_US : MR_NS_PER_MS) << 32;
		options.start_ns -= any_scale(world, MR_NS_PER_MS, 10 * MR_NS_PER_SEC);
	}
	if (mr_sim_create(&world->sim, &options)) {
		world_fail(world, "the simulation could not be made");
		return false;
	}
	world->start_ns = options.start_ns;
	world->has_v4 = !one_in(world, 3);
	world->has_v6 = !world->has_v4 || one_in(world, 2);
	world->largest_datagram = 65507;

	unsigned hosts = one_in(world, 3) ? 3 + one_in(world, 2) : 2;
	uint16_t mtu = sometimes(world, 6, 1280, 9000), vlan = sometimes(world, 8, 1, 4094);

	for (unsigned host = 0; host < hosts; host++) {
		if (!add_host(world, mtu, vlan))
			return false;
		draw_calm_link(world, host);
	}
	world_end_storm(world);
	return true;
}

static double some_chance(struct world *world, uint32_t count, unsigned most_per_mille)
{
	return (double)sometimes(world, count, 1, most_per_mille) / 1000;
}

void world_start_storm(struct world *world)
{
	for (unsigned host = 0; host < world->host_count; host++) {
		struct mr_sim_link link = world->calm_links[host];
		struct mr_sim_faults faults = { 0 };

		link.loss = some_chance(world, 2, 300);
		link.duplication = some_chance(world, 4, 300);
		link.corruption = some_chance(world, 4, 100);
		link.reordering = some_chance(world, 3, 500);
		link.reorder_ns = sometimes(world, 2, MR_NS_PER_US, 500 * MR_NS_PER_MS);
		link.partitioned = one_in(world, 12);
		faults.allocation_failure = some_chance(world, 5, 200);
		faults.full_transmit_ring = some_chance(world, 5, 800);
		faults.stall = some_chance(world, 5, 100);
		faults.stall_ns = any_scale(world, 10 * MR_NS_PER_US, 50 * MR_NS_PER_MS);
		mr_sim_set_link(world->sim, world->hosts[host], &link);
		mr_sim_set_faults(world->sim, world->hosts[host], &faults);
		world_note(world,
			   "storm %u: loss %g, duplication %g, corruption %g, reordering %g, "
			   "partition "
			   "%d, allocation %g, full ring %g, stall %g",
			   host, link.loss, link.duplication, link.corruption, link.reordering,
			   link.partitioned, faults.allocation_failure, faults.full_transmit_ring,
			   faults.stall);
	}
}

void world_end_storm(struct world *world)
{
	mr_sim_set_faults(world->sim, NULL, &(struct mr_sim_faults){ 0 });
	for (unsigned host = 0; host < world->host_count; host++)
		mr_sim_set_link(world->sim, world->hosts[host], &world->calm_links[host]);
	world_note(world, "calm");
}

struct route world_pick_route(struct world *world)
{
	struct route route = { .from = mr_random_below(&world->random, world->host_count) };
	struct mr_net *from = world->hosts[route.from];
	unsigned others = mr_random_below(&world->random, world->host_count - 1);
	unsigned worker = mr_random_below(&world->random, mr_net_worker_count(from));
	bool v4 = world->has_v4 && (!world->has_v6 || one_in(world, 2));

	route.to = (route.from + 1 + others) % world->host_count;
	route.loop = mr_net_loop(from, mr_net_loop_count(from) - 1 - worker);
	route.remote = (struct mr_endpoint){ address_of(route.to, v4, 0).addr, SERVICE_PORT };
	return route;
}

void world_listen(struct world *world, unsigned host, const struct mr_listen_options *options)
{
	int err = mr_listen(world->hosts[host], options, NULL);

	if (err)
		world_fail(world, "host %u cannot listen: %s", host, strerror(-err));
}

struct appointment {
	struct mr_timer *timer;
	uint64_t delay_ns;
};

static void start_timer(void *arg)
{
	const struct appointment *appointment = arg;

	mr_timer_start(mr_loop_current(), appointment->timer, appointment->delay_ns);
}

void world_schedule(struct world *world, struct mr_loop *loop, struct mr_timer *timer,
		    uint64_t delay_ns)
{
	if (mr_sim_call(world->sim, loop, start_timer, &(struct appointment){ timer, delay_ns }))
		world_fail(world, "%s refused a task", mr_loop_name(loop));
}
