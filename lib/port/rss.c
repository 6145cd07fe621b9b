/* Making a NIC's RSS agree with the steering function. */
#include "port/ethdev.h"

#include <stdlib.h>
#include <string.h>

#include <millrace/log.h>

#define GROUP RTE_ETH_RETA_GROUP_SIZE

/* A worker without a queue gets its frames from another worker rather than from the master. */
static uint16_t queue_for(const struct mr_ethdev *dev, const struct mr_steering *steering,
			  unsigned entry)
{
	return 1 + (mr_steering_owner_of_hash(steering, entry) - 1) % (dev->port.queue_count - 1U);
}

/* A driver that cannot read a setting back is believed, unless it also refused to write it. */
static bool program_key(const struct mr_ethdev *dev, const struct mr_steering *steering,
			uint8_t len)
{
	uint8_t key[MR_RSS_KEY_BYTES];
	struct rte_eth_rss_conf conf = { .rss_key = key,
					 .rss_key_len = len,
					 .rss_hf = dev->rss_types };

	/* gve ignores the key that it was configured with. */
	memcpy(key, mr_steering_key(steering), len);
	bool written = rte_eth_dev_rss_hash_update(dev->id, &conf) == 0;

	memset(key, 0, len);
	if (rte_eth_dev_rss_hash_conf_get(dev->id, &conf))
		return written;
	return memcmp(key, mr_steering_key(steering), len) == 0;
}

static bool table_reads_back(const struct mr_ethdev *dev, const struct mr_steering *steering,
			     struct rte_eth_rss_reta_entry64 *table, uint16_t entries)
{
	for (unsigned i = 0; i < entries; i++)
		table[i / GROUP].reta[i % GROUP] = 0;
	if (rte_eth_dev_rss_reta_query(dev->id, table, entries))
		return true;
	for (unsigned i = 0; i < entries; i++)
		if (table[i / GROUP].reta[i % GROUP] != queue_for(dev, steering, i))
			return false;
	return true;
}

static bool program_table(const struct mr_ethdev *dev, const struct mr_steering *steering,
			  uint16_t entries)
{
	struct rte_eth_rss_reta_entry64 *table = calloc(entries / GROUP + 1, sizeof(*table));

	if (!table)
		return false;
	for (unsigned i = 0; i < entries; i++) {
		table[i / GROUP].mask |= UINT64_C(1) << i % GROUP;
		table[i / GROUP].reta[i % GROUP] = queue_for(dev, steering, i);
	}

	bool taken = rte_eth_dev_rss_reta_update(dev->id, table, entries) == 0 &&
		     table_reads_back(dev, steering, table, entries);

	free(table);
	return taken;
}

/* The size of the table is only known once the port is configured. */
static bool fit_table(const struct mr_ethdev *dev, struct mr_steering *steering,
		      struct rte_eth_dev_info *info)
{
	return dev->rss_types && rte_eth_dev_info_get(dev->id, info) == 0 &&
	       mr_steering_fit_table(steering, info->reta_size);
}

/* Returns what keeps the port from steering, or NULL. */
static const char *program(const struct mr_ethdev *dev, struct mr_steering *steering,
			   unsigned loop_count)
{
	struct rte_eth_dev_info info;

	if (!dev->rss_types)
		return "has no RSS";
	if (!fit_table(dev, steering, &info))
		return "has no usable RSS table";

	/* The table comes last, since gve resets it with the key. It spares the master regardless.
	 */
	bool keyed = info.hash_key_size >= 40 && program_key(dev, steering, info.hash_key_size);

	if (!program_table(dev, steering, info.reta_size))
		return "ignores the RSS table";
	if (!keyed)
		return "ignores the RSS key";
	if (!(dev->rss_types & RTE_ETH_RSS_NONFRAG_IPV4_TCP))
		return "does not hash TCP ports";
	if (dev->port.queue_count < loop_count)
		return "has fewer queues than there are lcores";
	return NULL;
}

bool mr_ethdev_steer(struct mr_ethdev *devs, unsigned count, struct mr_steering *steering,
		     unsigned loop_count)
{
	struct rte_eth_dev_info info;
	bool all_steer = true;

	if (loop_count == 1)
		return true;
	/* The smallest table decides, so all are measured before any is written. */
	for (unsigned i = 0; i < count; i++)
		fit_table(&devs[i], steering, &info);
	for (unsigned i = 0; i < count; i++) {
		const char *obstacle = program(&devs[i], steering, loop_count);

		if (!obstacle)
			continue;
		mr_log(MR_LOG_INFO, "port %s %s, so flows are steered in software", devs[i].name,
		       obstacle);
		all_steer = false;
	}
	return all_steer;
}
