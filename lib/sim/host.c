#include "sim/host.h"

#include <millrace/log.h>
#include <millrace/loop.h>

#include "port/ethdev.h"
#include "sim/chance.h"
#include "sim/pool.h"

#define DEFAULT_MAX_CONNS 256
#define DEFAULT_BUFFERS 4096
#define TSO_MOST_PARTS 24
#define DEFAULT_RING_FRAMES 1024
#define DEFAULT_STALL_NS MR_NS_PER_MS
#define SHUTDOWN_CHECK_NS MR_NS_PER_MS
#define PENDING_TASKS 4095
#define MAX_TEXT_ADDRESSES 16

static uint32_t or_default(uint32_t value, uint32_t fallback)
{
	return value ? value : fallback;
}

static int parse_addresses(const char *text, struct mr_net_address *addresses, size_t *count)
{
	char word[MR_ADDRESS_TEXT_BYTES];
	int len;

	*count = 0;
	for (const char *at = text; sscanf(at, "%55s%n", word, &len) == 1; at += len, ++*count) {
		if (*count < MAX_TEXT_ADDRESSES &&
		    mr_ip_prefix_parse(&addresses[*count].addr, &addresses[*count].prefix_len,
				       word) == 0)
			continue;
		mr_log(MR_LOG_ERROR,
		       "simulated host's address %s: expected up to %d such as 192.0.2.2/24, with "
		       "spaces between",
		       word, MAX_TEXT_ADDRESSES);
		return -EINVAL;
	}
	return 0;
}

static int check(const struct mr_sim_host_options *options)
{
	if (options->loop_count > MR_MAX_LOOPS) {
		mr_log(MR_LOG_ERROR, "a simulated host cannot have %u loops; give at most %d",
		       options->loop_count, MR_MAX_LOOPS);
		return -EINVAL;
	}
	if (options->mtu && (options->mtu < MR_MIN_MTU || options->mtu > MR_MAX_MTU)) {
		mr_log(MR_LOG_ERROR, "a simulated host cannot have an MTU of %u; give %d to %d",
		       options->mtu, MR_MIN_MTU, MR_MAX_MTU);
		return -EINVAL;
	}
	return 0;
}

static int create_port(struct mr_sim_host *host, unsigned index,
		       const struct mr_sim_host_options *options)
{
	const uint64_t secret[2] = { mr_random_next(&host->random), mr_random_next(&host->random) };
	struct mr_sim_nic *nic = &host->nic;

	nic->port.queue_count = options->one_queue ? 1 : host->loop_count;
	nic->port.mtu = or_default(options->mtu, RTE_ETHER_MTU);
	nic->port.mac = (struct rte_ether_addr){ { 0x02, 0, 0, 0, (index + 1) >> 8, index + 1 } };
	nic->steering = host->steering = mr_steering_create(host->loop_count, secret);
	nic->port.fills_checksums = options->offloads;
	nic->port.tso_most_parts = options->offloads ? TSO_MOST_PARTS : 0;
	nic->pools = host->pools;
	nic->faults = &host->faults;
	nic->random = &host->random;
	nic->ring_frames = or_default(options->receive_ring_frames, DEFAULT_RING_FRAMES);
	nic->held_frames = options->held_frames;
	for (unsigned i = 0; i < host->loop_count; i++) {
		host->pools[i] =
			mr_sim_pool_create(or_default(options->buffers, DEFAULT_BUFFERS),
					   mr_ethdev_data_room(nic->port.mtu), &host->random,
					   &host->faults.allocation_failure);
		if (!host->pools[i])
			return -ENOMEM;
	}
	return host->steering ? mr_sim_nic_open(nic) : -ENOMEM;
}

static int create_net(struct mr_sim_host *host, const struct mr_sim_host_options *options)
{
	struct mr_net_address addresses[MAX_TEXT_ADDRESSES] = { 0 };
	struct mr_net_options net = options->net;
	struct mr_net_loop_setup loops[MR_MAX_LOOPS];
	const struct mr_net_setup setup = {
		.options = &net,
		.ports = { &host->nic.port },
		.port_count = 1,
		.steering = host->steering,
		.loops = loops,
		.loop_count = host->loop_count,
		.secret = { mr_random_next(&host->random), host->random.state },
	};

	net.max_conns = or_default(net.max_conns, DEFAULT_MAX_CONNS);
	if (options->addresses) {
		net.addresses = addresses;
		if (parse_addresses(options->addresses, addresses, &net.address_count))
			return -EINVAL;
	}
	/* What all the workers keep may come from one pool. */
	for (unsigned i = 0; i < host->loop_count; i++)
		loops[i] = (struct mr_net_loop_setup){
			.pool = host->pools[i],
			.keepable_mbufs = host->pools[i]->size / 2 / host->loop_count,
			.numa_node = SOCKET_ID_ANY,
			.lcore = i,
		};
	return mr_net_create(&host->net, &setup);
}

static int create_loop(struct mr_sim_host *host, unsigned host_index, unsigned index)
{
	char name[32];
	const struct mr_loop_options options = {
		.name = name,
		.io = mr_net_io(host->net, index),
		.placement = MR_LOOP_STEPPED,
		.max_pending_tasks = PENDING_TASKS,
	};

	snprintf(name, sizeof(name), "host%u-%u", host_index, index);

	int err = mr_loop_create(&host->loops[index], &options);

	if (!err)
		mr_net_attach(host->net, index, host->loops[index]);
	return err;
}

int mr_sim_host_open(struct mr_sim_host *host, unsigned index,
		     const struct mr_sim_host_options *options)
{
	int err = check(options);

	if (err)
		return err;
	host->loop_count = or_default(options->loop_count, 1);
	if ((err = create_port(host, index, options))) {
		mr_log(MR_LOG_ERROR, "no memory for simulated host %u; use fewer hosts or loops",
		       index);
		return err;
	}
	err = create_net(host, options);
	for (unsigned i = 0; i < host->loop_count && !err; i++)
		err = create_loop(host, index, i);
	return err;
}

/* A loop may post to the others until it has terminated, so none is freed before then. */
static void end_loops(struct mr_sim_host *host)
{
	for (unsigned i = host->loop_count; i--;) {
		mr_loop_shutdown(host->loops[i]);
		if (host->loops[host->loop_count - 1])
			mr_loop_turn(host->loops[i], 0);
	}
	for (unsigned i = 0; i < host->loop_count; i++)
		mr_loop_destroy(host->loops[i]);
}

int mr_sim_host_close(struct mr_sim_host *host, unsigned index)
{
	unsigned leaked = 0;
	int err = 0;

	end_loops(host);
	if (host->net && (err = mr_net_destroy(host->net)))
		mr_log(MR_LOG_ERROR, "simulated host %u leaked queue memory", index);
	mr_sim_nic_close(&host->nic);
	mr_sim_uplink_clear(&host->uplink);
	mr_steering_destroy(host->steering);
	for (unsigned i = 0; i < host->loop_count; i++)
		leaked += mr_sim_pool_destroy(host->pools[i]);
	if (leaked) {
		mr_log(MR_LOG_ERROR,
		       "simulated host %u leaked %u buffer(s); a handler must write, pass on or "
		       "free "
		       "each that it gets",
		       index, leaked);
		err = -EBUSY;
	}
	if (host->nic.rewritten || host->nic.oversized) {
		mr_log(MR_LOG_ERROR,
		       "simulated host %u changed %u frame(s) that its port held, and sent %u past "
		       "its MTU",
		       index, host->nic.rewritten, host->nic.oversized);
		err = -EFAULT;
	}
	return err;
}

bool mr_sim_host_turn(struct mr_sim_host *host, uint64_t now_ns)
{
	const struct mr_sim_faults *faults = &host->faults;
	/* Real loops run in no fixed order. */
	unsigned index = mr_random_below(&host->random, host->loop_count);
	bool worked = false;

	host->nic.active = false;
	for (unsigned left = host->loop_count; left; left--) {
		index = index ? index - 1 : host->loop_count - 1;
		if (host->stalled_until_ns[index] > now_ns ||
		    !mr_loop_turn(host->loops[index], now_ns))
			continue;
		worked = true;
		if (mr_sim_happens(&host->random, faults->stall))
			host->stalled_until_ns[index] =
				now_ns + mr_sim_up_to(&host->random, faults->stall_ns
									     ? faults->stall_ns
									     : DEFAULT_STALL_NS);
	}
	return worked || host->nic.active;
}

static uint64_t loop_next_ns(struct mr_loop *loop, uint64_t now_ns)
{
	struct mr_loop_io *io = mr_loop_io(loop);

	if (mr_loop_is_terminated(loop))
		return MR_NEVER;

	uint64_t next_ns = RTE_MIN(mr_loop_next_deadline_ns(loop), io->next_deadline_ns(io));

	return mr_loop_is_shutting_down(loop) ? RTE_MIN(next_ns, now_ns + SHUTDOWN_CHECK_NS)
					      : next_ns;
}

uint64_t mr_sim_host_next_ns(struct mr_sim_host *host, uint64_t now_ns)
{
	uint64_t next_ns = mr_sim_uplink_next_ns(&host->uplink);

	for (unsigned i = 0; i < host->loop_count; i++) {
		uint64_t loop_ns = host->stalled_until_ns[i];

		if (loop_ns <= now_ns)
			loop_ns = loop_next_ns(host->loops[i], now_ns);
		next_ns = RTE_MIN(next_ns, loop_ns);
	}
	return next_ns;
}
