#include "mock_nic.h"

#include <dlfcn.h>
#include <string.h>

#include "mock_wire.h"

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
	dev_info->rx_offload_capa = RTE_ETH_RX_OFFLOAD_CHECKSUM | RTE_ETH_RX_OFFLOAD_SCATTER;
	dev_info->tx_offload_capa = RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_TCP_CKSUM |
				    RTE_ETH_TX_OFFLOAD_TCP_TSO | RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
	dev_info->tx_desc_lim.nb_seg_max = nic->most_parts;
	return 0;
}

int rte_eth_dev_configure(uint16_t port_id, uint16_t nb_rx_queue, uint16_t nb_tx_queue,
			  const struct rte_eth_conf *eth_conf)
{
	__typeof__(rte_eth_dev_configure) *real = dlsym(RTLD_NEXT, __func__);
	const struct rte_eth_rss_conf *rss = &eth_conf->rx_adv_conf.rss_conf;
	struct mock_nic *nic = &mock_nics[port_id];
	struct rte_eth_conf for_null = { .rxmode.mtu = eth_conf->rxmode.mtu };

	if (!nic->driver)
		return real(port_id, nb_rx_queue, nb_tx_queue, eth_conf);
	if (nic->needs_power_of_two_queues && !rte_is_power_of_2(nb_rx_queue))
		return -EINVAL;
	if (eth_conf->rxmode.mq_mode == RTE_ETH_MQ_RX_RSS) {
		if (nic->refuses_rss || rss->rss_key_len != nic->key_len)
			return -EINVAL;
		if (rss->rss_key && !nic->ignores_configured_key)
			memcpy(nic->key, rss->rss_key, nic->key_len);
	}
	if (nic->resizes_table)
		nic->table_entries = rte_align32pow2(nb_rx_queue);
	nic->conf = *eth_conf;
	nic->queue_count = nb_rx_queue;
	return real(port_id, nb_rx_queue, nb_tx_queue, &for_null);
}

int rte_eth_rx_queue_setup(uint16_t port_id, uint16_t rx_queue_id, uint16_t nb_rx_desc,
			   unsigned int socket_id, const struct rte_eth_rxconf *rx_conf,
			   struct rte_mempool *mb_pool)
{
	__typeof__(rte_eth_rx_queue_setup) *real = dlsym(RTLD_NEXT, __func__);

	mock_nics[port_id].pools[rx_queue_id] = mb_pool;
	return real(port_id, rx_queue_id, nb_rx_desc, socket_id, rx_conf, mb_pool);
}

int rte_eth_dev_set_mtu(uint16_t port_id, uint16_t mtu)
{
	const struct mock_nic *nic = &mock_nics[port_id];

	if (nic->cannot_set_mtu)
		return -ENOTSUP;
	return nic->hidden_max_mtu && mtu > nic->hidden_max_mtu ? -EINVAL : 0;
}

int rte_eth_dev_start(uint16_t port_id)
{
	__typeof__(rte_eth_dev_start) *real = dlsym(RTLD_NEXT, __func__);
	struct mock_nic *nic = &mock_nics[port_id];

	if (!nic->driver)
		return real(port_id);
	if (!nic->queue_count || (nic->lacks_vectors && nic->conf.intr_conf.rxq))
		return -EIO;

	int err = real(port_id);

	mock_wire_start(port_id);
	return err;
}

int rte_eth_dev_stop(uint16_t port_id)
{
	__typeof__(rte_eth_dev_stop) *real = dlsym(RTLD_NEXT, __func__);

	if (mock_nics[port_id].driver)
		mock_wire_stop();
	return real(port_id);
}

/* Forgets all that it was told. */
int rte_eth_dev_reset(uint16_t port_id)
{
	struct mock_nic *nic = &mock_nics[port_id];

	if (nic->failing_resets) {
		nic->failing_resets--;
		return -EIO;
	}
	memset(nic->key, 0, sizeof(nic->key));
	memset(nic->table, 0, sizeof(nic->table));
	nic->queue_count = 0;
	nic->is_hung = false;
	return 0;
}

int rte_eth_dev_callback_register(uint16_t port_id, enum rte_eth_event_type event,
				  rte_eth_dev_cb_fn cb_fn, void *cb_arg)
{
	if (event == RTE_ETH_EVENT_INTR_RESET) {
		mock_nics[port_id].on_reset = cb_fn;
		mock_nics[port_id].on_reset_arg = cb_arg;
	}
	return 0;
}

int rte_eth_link_get_nowait(uint16_t port_id, struct rte_eth_link *link)
{
	*link = (struct rte_eth_link){ .link_status = !mock_nics[port_id].is_unplugged };
	return 0;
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

	if (nic->resizes_table)
		nic->table_entries = reta_size;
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
