/*
 * Dresses a net_null port as a NIC with RSS and offloads, by standing in front of the ethdev
 * functions: distributions do not ship the headers that a driver needs. It keeps what it is told,
 * as registers would. mock_wire.h gives it traffic.
 */
#ifndef MR_TESTS_MOCK_NIC_H
#define MR_TESTS_MOCK_NIC_H

#include <stdatomic.h>

#include <rte_ethdev.h>

#define MOCK_MAX_QUEUES 32

struct mock_nic {
	const char *driver; /* NULL: the port is left as it is */
	uint16_t max_queues, table_entries;
	uint8_t key_len;
	uint16_t most_parts; /* of a chain; 0: any number */

	bool refuses_rss, resizes_table, needs_power_of_two_queues, lacks_vectors, cannot_set_mtu;
	bool ignores_configured_key, ignores_updated_key, ignores_table;
	bool hashes_with_another_key; /* while it reads back the one that it was given */
	bool gets_checksums_wrong; /* both ways */
	uint64_t rejected_flags; /* which it advertises all the same */
	uint16_t hidden_max_mtu, failing_resets;

	_Alignas(uint32_t) uint8_t key[UINT8_MAX]; /* rte_softrss reads it as words */
	uint16_t table[RTE_ETH_RSS_RETA_SIZE_512];
	struct rte_eth_conf conf;
	uint16_t queue_count;
	struct rte_mempool *pools[MOCK_MAX_QUEUES];
	rte_eth_dev_cb_fn on_reset;
	void *on_reset_arg;
	atomic_bool is_unplugged, is_hung;
};

/* By port. */
extern struct mock_nic mock_nics[RTE_MAX_ETHPORTS];

#endif
