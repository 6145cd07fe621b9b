#include "runtime/host.h"

#include <sys/random.h>

#include <rte_malloc.h>

#include <millrace/log.h>

#include "stack/kernel_tap.h"

#define POOL_CACHE_MBUFS 256
/* For the other loops, which free the frames that were passed to them and never take any. */
#define OTHERS_CACHE_MBUFS 32
/* On their way between loops, in reassembly, waiting for a neighbour, or in a handler's hands. */
#define PASSING_MBUFS 1024
#define MOST_KEEPABLE_MBUFS 8192

static int draw_secret(uint64_t secret[2])
{
	ssize_t got;

	do
		got = getrandom(secret, 2 * sizeof(*secret), 0);
	while (got < 0 && errno == EINTR);
	if (got >= 0)
		return 0;

	int err = -errno;

	mr_log(MR_LOG_ERROR, "getrandom failed (%s); allow that system call", strerror(-err));
	return err;
}

static int configure_ports(struct mr_host *host, const struct mr_host_setup *setup)
{
	uint64_t secret[2];
	int err = draw_secret(secret);

	if (err)
		return err;
	host->steering = mr_steering_create(setup->loop_count, secret);
	if (!host->steering) {
		mr_log(MR_LOG_ERROR, "no memory for the steering table; raise the process's limit");
		return -ENOMEM;
	}
	for (unsigned i = 0; i < setup->port_count && !err; i++)
		err = mr_ethdev_configure(&host->ports[host->port_count++], setup->port_ids[i],
					  setup->loop_count, &setup->device, host->steering);
	return err;
}

/* A cache overshoots its size by half. */
static unsigned most_cached(unsigned size)
{
	return size * 3 / 2;
}

/* What the other loops may be left holding for good, once this one has passed them frames. */
static unsigned stranded_mbufs(const struct mr_host *host, unsigned loop, unsigned loop_count)
{
	/* With no RSS everything comes to the master. With few queues, to those that have one. */
	bool feeds_all = loop == MR_MASTER;

	for (unsigned i = 0; i < host->port_count; i++) {
		unsigned queues = host->ports[i].port.queue_count;

		feeds_all |= loop < queues && queues < loop_count;
	}
	return (loop_count - 1) * (most_cached(OTHERS_CACHE_MBUFS) + feeds_all * MR_SPARE_FRAMES);
}

/* What a loop needs when every ring is full, so that its ports can still receive. */
static unsigned reserved_mbufs(const struct mr_host *host)
{
	unsigned count = PASSING_MBUFS + MR_SPARE_FRAMES + most_cached(POOL_CACHE_MBUFS);

	for (unsigned i = 0; i < host->port_count; i++) {
		const struct mr_ethdev *dev = &host->ports[i];
		/* Each member of a bond has rings of its own. */
		unsigned devices = RTE_MAX(dev->bond.member_count, 1U);

		count += devices * (dev->rx_descriptors + dev->tx_descriptors) + MR_TX_QUEUE_FRAMES;
	}
	return count;
}

static size_t mbuf_bytes(uint16_t mtu)
{
	return rte_mempool_calc_obj_size(sizeof(struct rte_mbuf) + MR_MBUF_PRIVATE_BYTES +
						 mr_ethdev_data_room(mtu),
					 0, NULL);
}

/* Hugepages are mapped on demand, so only trying tells. Other memory is fixed, and is shared out.
 */
static unsigned affordable_keepable(const struct mr_host_setup *setup, unsigned reserved)
{
	struct rte_malloc_socket_stats heap;
	size_t free_bytes = 0;

	if (rte_eal_has_hugepages())
		return MOST_KEEPABLE_MBUFS;
	for (unsigned i = 0; i < rte_socket_count(); i++)
		if (rte_malloc_get_socket_stats(rte_socket_id_by_idx(i), &heap) == 0)
			free_bytes += heap.heap_freesz_bytes;

	size_t each = free_bytes / 4 / setup->loop_count / mbuf_bytes(setup->device.mtu);

	return each > reserved ? RTE_MIN(each - reserved, (size_t)MOST_KEEPABLE_MBUFS) : 0;
}

static void free_pools(struct mr_host *host)
{
	while (host->pool_count)
		rte_mempool_free(host->pools[--host->pool_count]);
}

static void shrink_others_caches(struct rte_mempool *pool, const struct mr_host_setup *setup,
				 unsigned owner)
{
	for (unsigned i = 0; i < setup->loop_count; i++) {
		struct rte_mempool_cache *cache = rte_mempool_default_cache(pool, setup->lcores[i]);

		if (!cache || setup->lcores[i] == setup->lcores[owner])
			continue;
		cache->size = OTHERS_CACHE_MBUFS;
		cache->flushthresh = most_cached(OTHERS_CACHE_MBUFS);
	}
}

static bool try_pools(struct mr_host *host, const struct mr_host_setup *setup, unsigned mbufs)
{
	for (unsigned i = 0; i < setup->loop_count; i++) {
		char name[RTE_MEMPOOL_NAMESIZE];

		snprintf(name, sizeof(name), "mr_%u_%u", setup->port_ids[0], i);
		host->pools[i] = rte_pktmbuf_pool_create(
			name, mbufs + stranded_mbufs(host, i, setup->loop_count), POOL_CACHE_MBUFS,
			MR_MBUF_PRIVATE_BYTES, mr_ethdev_data_room(setup->device.mtu),
			(int)rte_lcore_to_socket_id(setup->lcores[i]));
		if (!host->pools[i]) {
			free_pools(host);
			return false;
		}
		host->pool_count++;
		shrink_others_caches(host->pools[i], setup, i);
	}
	return true;
}

static int create_pools(struct mr_host *host, const struct mr_host_setup *setup, unsigned *keepable)
{
	unsigned reserved = reserved_mbufs(host);

	for (*keepable = affordable_keepable(setup, reserved);; *keepable /= 4) {
		if (try_pools(host, setup, reserved + *keepable))
			return 0;
		if (!*keepable)
			break;
	}

	size_t mbufs = 0;

	for (unsigned i = 0; i < setup->loop_count; i++)
		mbufs += reserved + stranded_mbufs(host, i, setup->loop_count);

	size_t needed_mb = (mbufs * mbuf_bytes(setup->device.mtu) >> 20) + 1;

	mr_log(MR_LOG_ERROR,
	       "too little memory: packet buffers for %u lcore(s) need %zu MiB; %s %zu, or use "
	       "fewer "
	       "lcores",
	       setup->loop_count, needed_mb,
	       rte_eal_has_hugepages() ? "raise the MiB of hugepages on their NUMA nodes to"
				       : "pass -m",
	       needed_mb * 4 + 64);
	return -ENOMEM;
}

static int create_net(struct mr_host *host, const struct mr_host_setup *setup, unsigned keepable)
{
	struct mr_net_loop_setup loops[MR_MAX_LOOPS];
	struct mr_net_setup net = {
		.options = setup->options,
		.port_count = host->port_count,
		.steering = host->steering,
		.loops = loops,
		.loop_count = setup->loop_count,
	};
	int err = draw_secret(net.secret);

	for (unsigned i = 0; i < host->port_count; i++)
		net.ports[i] = &host->ports[i].port;
	for (unsigned i = 0; i < setup->loop_count; i++)
		loops[i] = (struct mr_net_loop_setup){
			.pool = host->pools[i],
			.keepable_mbufs = keepable,
			.numa_node = (int)rte_lcore_to_socket_id(setup->lcores[i]),
			.lcore = setup->lcores[i],
		};
	return err ? err : mr_net_create(&host->net, &net);
}

static void check_placement(const struct mr_ethdev *dev, const struct mr_host_setup *setup)
{
	int node = rte_eth_dev_socket_id(dev->id);
	unsigned far_count = 0;

	if (node < 0 || dev->quirks.software)
		return;
	for (unsigned i = 0; i < setup->loop_count; i++)
		far_count += rte_lcore_to_socket_id(setup->lcores[i]) != (unsigned)node;
	if (far_count)
		mr_log(MR_LOG_WARNING,
		       "port %s is on NUMA node %d and %u of the lcores are not, which slows them; "
		       "choose CPUs from /sys/devices/system/node/node%d/cpulist with -l",
		       dev->name, node, far_count, node);
}

int mr_host_open(struct mr_host *host, const struct mr_host_setup *setup)
{
	int err;

	*host = (struct mr_host){ 0 };
	if ((err = configure_ports(host, setup)) ||
	    (err = create_pools(host, setup, &host->keepable)))
		return err;
	for (unsigned i = 0; i < host->port_count; i++) {
		check_placement(&host->ports[i], setup);
		if ((err = mr_ethdev_start(&host->ports[i], host->pools)))
			return err;
	}
	host->nics_steer =
		mr_ethdev_steer(host->ports, host->port_count, host->steering, setup->loop_count);
	err = create_net(host, setup,
			 host->nics_steer ? host->keepable : mr_host_keepable_when_passing(host));
	if (err || !setup->kernel_tap)
		return err;
	return mr_kernel_tap_open(host->net, setup->kernel_tap,
				  setup->kernel_tap_rate ? setup->kernel_tap_rate
							 : MR_KERNEL_TAP_DEFAULT_RATE);
}

int mr_host_close(struct mr_host *host)
{
	int err = host->net ? mr_net_destroy(host->net) : 0;

	host->net = NULL;
	while (host->port_count)
		mr_ethdev_close(&host->ports[--host->port_count]);
	return err;
}

struct mr_buffer_census mr_host_free(struct mr_host *host)
{
	struct mr_buffer_census census = { 0 };

	for (unsigned i = 0; i < host->pool_count; i++) {
		census.total += host->pools[i]->size;
		census.missing += rte_mempool_in_use_count(host->pools[i]);
	}
	free_pools(host);
	mr_steering_destroy(host->steering);
	host->steering = NULL;
	return census;
}
