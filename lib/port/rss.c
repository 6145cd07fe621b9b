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
					 .rss_hf = mr_ethdev_rss_types(dev) };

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
static bool describe_rss(const struct mr_ethdev *dev, struct rte_eth_dev_info *info)
{
	if (!mr_ethdev_rss_types(dev) || rte_eth_dev_info_get(dev->id, info))
		return false;
	/* With one entry for each queue, the workers could not share them evenly. */
	if (dev->quirks.shrinks_its_table)
		info->reta_size = RTE_MAX(info->reta_size, dev->first_table_entries);
	return true;
}

static bool fit_table(const struct mr_ethdev *dev, struct mr_steering *steering)
{
	struct rte_eth_dev_info info;

	return describe_rss(dev, &info) && mr_steering_fit_table(steering, info.reta_size);
}

/* Returns what keeps the port from steering, or NULL. */
static const char *program(const struct mr_ethdev *dev, const struct mr_steering *steering)
{
	struct rte_eth_dev_info info;

	if (!describe_rss(dev, &info))
		return "has no RSS";

	/* The table comes last: gve resets it with the key, and mlx5 applies the key only with it.
	 */
	bool keyed = info.hash_key_size >= 40 && program_key(dev, steering, info.hash_key_size);

	if (!info.reta_size || !program_table(dev, steering, info.reta_size))
		return "ignores the RSS table";
	if (!keyed)
		return "ignores the RSS key";
	if (!(mr_ethdev_rss_types(dev) & RTE_ETH_RSS_NONFRAG_IPV4_TCP))
		return "does not hash TCP ports";
	return NULL;
}

static const char *find_obstacle(const struct mr_ethdev *dev, struct mr_steering *steering,
				 unsigned loop_count)
{
	bool fits = fit_table(dev, steering);
	/* Even a table that does not fit can spare the master. */
	const char *obstacle = program(dev, steering);

	if (mr_ethdev_rss_types(dev) && !fits)
		return "has no usable RSS table";
	if (!obstacle && dev->port.queue_count < loop_count)
		return "has fewer queues than there are lcores";
	return obstacle;
}

void mr_ethdev_steer_again(const struct mr_ethdev *dev, const struct mr_steering *steering)
{
	program(dev, steering);
}

bool mr_ethdev_steer(struct mr_ethdev *devs, unsigned count, struct mr_steering *steering,
		     unsigned loop_count)
{
	bool all_steer = true;

	if (loop_count == 1)
		return true;
	/* The smallest table decides, so all are measured before any is written. */
	for (unsigned i = 0; i < count; i++)
		fit_table(&devs[i], steering);
	for (unsigned i = 0; i < count; i++) {
		const char *obstacle = find_obstacle(&devs[i], steering, loop_count);

		if (!obstacle)
			continue;
		mr_log(MR_LOG_INFO, "port %s %s, so flows are steered in software", devs[i].name,
		       obstacle);
		all_steer = false;
	}
	return all_steer;
}
