/* The life of one loop's IP layer, and its timers. */
#include <rte_malloc.h>

#include <millrace/log.h>

#include "ip/claims.h"
#include "ip/membership.h"

static void (*const timer_functions[MR_TIMER_COUNT])(struct mr_ip *ip) = {
	[MR_TIMER_REPORTS] = mr_membership_run,	   [MR_TIMER_CLAIMS] = mr_claims_run,
	[MR_TIMER_GROUPS] = mr_groups_run,	   [MR_TIMER_NEIGHBOURS] = mr_neighbours_run,
	[MR_TIMER_REASSEMBLY] = mr_reassembly_run, [MR_TIMER_PATH_MTU] = mr_path_mtus_run,
};

static void seed(struct mr_ip *ip, const uint64_t secret[2])
{
	const struct mr_ip_addr none = { 0 };
	uint64_t draw = (uint64_t)ip->loop << 32;

	ip->secret = (struct mr_secret){ { secret[0], secret[1] } };
	ip->random.state = mr_ip_secret_hash(ip, MR_HASH_SEED, &none, &none, draw);
	for (size_t i = 0; i < RTE_DIM(ip->table_key); i++)
		ip->table_key[i] = mr_ip_secret_hash(ip, MR_HASH_SEED, &none, &none, ++draw);
}

static int init(struct mr_ip *ip, const struct mr_ip_setup *setup)
{
	ip->counters = setup->counters;
	ip->frames = setup->frames;
	ip->loop = setup->loop;
	ip->loop_count = setup->loop_count;
	ip->hooks = setup->hooks;
	ip->deadline_ns = MR_NEVER;
	for (unsigned i = 0; i < MR_TIMER_COUNT; i++)
		ip->timers_ns[i] = MR_NEVER;
	mr_list_init(&ip->waiting.queues);
	mr_list_init(&ip->reassembly.oldest_first);
	seed(ip, setup->secret);

	int error = mr_addresses_init(&ip->addresses, setup);

	if (!error)
		error = mr_routes_init(&ip->routes, &ip->addresses, setup->options);
	if (!error)
		error = mr_neighbours_init(&ip->neighbours);
	if (error)
		return error;
	mr_path_mtus_reset(ip);
	if (mr_ip_is_master(ip))
		mr_claims_start(ip);
	return 0;
}

int mr_ip_create(struct mr_ip **ip, const struct mr_ip_setup *setup)
{
	if (setup->loop_count > MR_IP_MAX_LOOPS) {
		mr_log(MR_LOG_ERROR, "%u loops are too many; use at most %d lcores",
		       setup->loop_count, MR_IP_MAX_LOOPS);
		return -EINVAL;
	}
	*ip = rte_zmalloc_socket("mr_ip", sizeof(**ip), RTE_CACHE_LINE_SIZE, setup->numa_node);

	int error = *ip ? init(*ip, setup) : -ENOMEM;

	if (error == -ENOMEM)
		mr_log(MR_LOG_ERROR,
		       "no memory for the IP tables of loop %u; give EAL more with -m",
		       setup->loop);
	if (error) {
		mr_ip_destroy(*ip);
		*ip = NULL;
	}
	return error;
}

void mr_ip_destroy(struct mr_ip *ip)
{
	if (!ip)
		return;
	mr_neighbours_free(ip);
	mr_reassembly_free(ip);
	mr_path_mtus_reset(ip);
	mr_groups_free(&ip->groups);
	mr_routes_free(&ip->routes);
	mr_addresses_free(&ip->addresses);
	rte_free(ip);
}

static __rte_noinline void run_timers(struct mr_ip *ip)
{
	for (unsigned i = 0; i < MR_TIMER_COUNT; i++) {
		if (ip->timers_ns[i] > ip->now_ns)
			continue;
		ip->timers_ns[i] = MR_NEVER;
		timer_functions[i](ip);
	}
	ip->deadline_ns = MR_NEVER;
	for (unsigned i = 0; i < MR_TIMER_COUNT; i++)
		ip->deadline_ns = RTE_MIN(ip->deadline_ns, ip->timers_ns[i]);
}

void mr_ip_advance(struct mr_ip *ip, uint64_t now_ns)
{
	ip->now_ns = now_ns;
	if (unlikely(now_ns >= ip->deadline_ns))
		run_timers(ip);
}

uint64_t mr_ip_next_deadline_ns(const struct mr_ip *ip)
{
	return ip->deadline_ns;
}
