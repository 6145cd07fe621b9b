/*
 * Dresses a net_null port as a NIC with RSS, by standing in front of the ethdev functions that
 * configure it. It keeps what it is told, as registers would, and carries no traffic.
 */
#ifndef MR_TESTS_MOCK_NIC_H
#define MR_TESTS_MOCK_NIC_H

#include <rte_ethdev.h>

struct mock_nic {
	const char *driver; /* NULL: the port is left as it is */
	uint16_t max_queues, table_entries;
	uint8_t key_len;
	bool refuses_rss;
	bool ignores_configured_key, ignores_updated_key, ignores_table;

	_Alignas(uint32_t) uint8_t key[UINT8_MAX]; /* rte_softrss reads it as words */
	uint16_t table[RTE_ETH_RSS_RETA_SIZE_512];
};

/* By port. */
extern struct mock_nic mock_nics[RTE_MAX_ETHPORTS];

#endif
