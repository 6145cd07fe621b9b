#include "mock_nic.h"

#include <dlfcn.h>
#include <string.h>

#define GROUP RTE_ETH_RETA_GROUP_SIZE

struct mock_nic mock_nics[RTE_MAX_ETHPORTS];

int rte_eth_dev_info_get(uint16_t port_id, struct rte_eth_dev_info *dev_info)
{
	__typeof__(rte_eth_dev_info_get) *real = dlsym(RTLD_NEXT, __func__);
	const struct mock_nic *nic = &mock_nics[port_id];
	int err = real(port_id, dev_info);

	if (err || !nic->driver)
		return err;
	dev_info->driver_name = nic->driver;
	dev_info->max_rx_queues = dev_info->max_tx_queues = nic->max_queues;
	dev_info->hash_key_size = nic->key_len;
	dev_info->reta_size = nic->table_entries;
	return 0;
}

int rte_eth_dev_configure(uint16_t port_id, uint16_t nb_rx_queue, uint16_t nb_tx_queue,
			  const struct rte_eth_conf *eth_conf)
{
	__typeof__(rte_eth_dev_configure) *real = dlsym(RTLD_NEXT, __func__);
	const struct rte_eth_rss_conf *rss = &eth_conf->rx_adv_conf.rss_conf;
	struct mock_nic *nic = &mock_nics[port_id];

	if (eth_conf->rxmode.mq_mode == RTE_ETH_MQ_RX_RSS) {
		if (nic->refuses_rss || rss->rss_key_len != nic->key_len)
			return -EINVAL;
		if (!nic->ignores_configured_key)
			memcpy(nic->key, rss->rss_key, nic->key_len);
	}
	return real(port_id, nb_rx_queue, nb_tx_queue, eth_conf);
}

int rte_eth_dev_rss_hash_update(uint16_t port_id, struct rte_eth_rss_conf *rss_conf)
{
	struct mock_nic *nic = &mock_nics[port_id];

	if (rss_conf->rss_key_len != nic->key_len)
		return -EINVAL;
	if (!nic->ignores_updated_key)
		memcpy(nic->key, rss_conf->rss_key, nic->key_len);
	/* As gve does. */
	memset(nic->table, 0, sizeof(nic->table));
	return 0;
}

int rte_eth_dev_rss_hash_conf_get(uint16_t port_id, struct rte_eth_rss_conf *rss_conf)
{
	memcpy(rss_conf->rss_key, mock_nics[port_id].key, mock_nics[port_id].key_len);
	return 0;
}

int rte_eth_dev_rss_reta_update(uint16_t port_id, struct rte_eth_rss_reta_entry64 *reta_conf,
				uint16_t reta_size)
{
	struct mock_nic *nic = &mock_nics[port_id];

	if (reta_size != nic->table_entries)
		return -EINVAL;
	for (unsigned i = 0; i < reta_size && !nic->ignores_table; i++)
		if (reta_conf[i / GROUP].mask >> i % GROUP & 1)
			nic->table[i] = reta_conf[i / GROUP].reta[i % GROUP];
	return 0;
}

int rte_eth_dev_rss_reta_query(uint16_t port_id, struct rte_eth_rss_reta_entry64 *reta_conf,
			       uint16_t reta_size)
{
	for (unsigned i = 0; i < reta_size; i++)
		if (reta_conf[i / GROUP].mask >> i % GROUP & 1)
			reta_conf[i / GROUP].reta[i % GROUP] = mock_nics[port_id].table[i];
	return 0;
}
