#include "mock_frames.h"

#include <stdlib.h>
#include <unistd.h>

#include <rte_tcp.h>
#include <rte_thash.h>

#include "support/packets.h"

#define LINK_LEN RTE_ETHER_HDR_LEN
#define TCP_CHECKSUM 16

/* Where an untagged, unfragmented TCP or UDP packet keeps its parts. */
struct layout {
	size_t addresses, addresses_len, transport, transport_len;
	uint8_t protocol;
};

void mock_require(bool condition, const char *what)
{
	if (condition)
		return;
	fprintf(stderr, "the mock NIC requires %s\n", what);
	abort();
}

static bool lay_out(struct layout *at, const uint8_t *frame, size_t len)
{
	const uint8_t *ip = frame + LINK_LEN;
	uint64_t type = len >= LINK_LEN + 28 ? test_get(frame + 12, 2) : 0;

	if (type == RTE_ETHER_TYPE_IPV4 && ip[0] == 0x45 && !(test_get(ip + 6, 2) & 0x3fff))
		*at = (struct layout){ LINK_LEN + 12, 8, LINK_LEN + 20,
				       (uint16_t)(test_get(ip + 2, 2) - 20), ip[9] };
	else if (type == RTE_ETHER_TYPE_IPV6)
		*at = (struct layout){ LINK_LEN + 8, 32, LINK_LEN + 40, test_get(ip + 4, 2),
				       ip[6] };
	else
		return false;
	return (at->protocol == IPPROTO_TCP || at->protocol == IPPROTO_UDP) &&
	       at->transport_len >= 8 && at->transport + at->transport_len <= len;
}

uint16_t mock_queue_of(const struct mock_nic *nic, const uint8_t *frame, size_t len)
{
	static const uint32_t own_key[] = { 0x2545f491, 0x4f6cdd1d, 0x9e3779b9, 0x7f4a7c15,
					    0xbf58476d, 0x1ce4e5b9, 0x94d049bb, 0x133111eb,
					    0xd6e8feb8, 0x6659fd93 };
	uint32_t tuple[9], words = 0;
	struct layout at;

	if (nic->conf.rxmode.mq_mode != RTE_ETH_MQ_RX_RSS || !lay_out(&at, frame, len))
		return 0;
	for (size_t i = 0; i < at.addresses_len; i += 4)
		tuple[words++] = test_get(frame + at.addresses + i, 4);
	tuple[words++] = test_get(frame + at.transport, 4);

	const uint8_t *key = nic->hashes_with_another_key ? (const uint8_t *)own_key : nic->key;

	return nic->table[rte_softrss(tuple, words, key) % nic->table_entries];
}

static uint16_t checksum_of(const uint8_t *bytes, size_t len, uint32_t sum)
{
	sum += rte_be_to_cpu_16(rte_raw_cksum(bytes, len));
	while (sum >> 16)
		sum = (sum >> 16) + (sum & 0xffff);
	return ~sum;
}

uint64_t mock_verdict_on(const struct mock_nic *nic, const uint8_t *frame, size_t len)
{
	struct layout at;

	if (nic->gets_checksums_wrong || !lay_out(&at, frame, len))
		return RTE_MBUF_F_RX_L4_CKSUM_GOOD;

	uint16_t pseudo_sum = ~checksum_of(frame + at.addresses, at.addresses_len,
					   at.protocol + at.transport_len);

	return checksum_of(frame + at.transport, at.transport_len, pseudo_sum)
		       ? RTE_MBUF_F_RX_L4_CKSUM_BAD
		       : RTE_MBUF_F_RX_L4_CKSUM_GOOD;
}

/* The field's own content is the seed, so a wrong seed gives a wrong checksum. */
static void seal_and_write(const struct mock_nic *nic, const struct rte_mbuf *m, uint8_t *frame,
			   size_t len, int fd)
{
	uint8_t *ip = frame + m->l2_len, *tcp = ip + m->l3_len;
	size_t tcp_len = frame + len - tcp;
	size_t unseeded = m->ol_flags & RTE_MBUF_F_TX_TCP_SEG ? tcp_len : 0;

	if (m->ol_flags & RTE_MBUF_F_TX_IP_CKSUM)
		test_put(ip + 10, 2, checksum_of(ip, m->l3_len, 0));
	if ((m->ol_flags & RTE_MBUF_F_TX_L4_MASK) && !nic->gets_checksums_wrong)
		test_put(tcp + TCP_CHECKSUM, 2, checksum_of(tcp, tcp_len, unseeded));
	mock_require(len <= nic->conf.rxmode.mtu + LINK_LEN + RTE_VLAN_HLEN,
		     "frames within the MTU");
	mock_require(write(fd, frame, len) >= 0 || errno == EIO, "a wire");
}

static void segment(const struct mock_nic *nic, const struct rte_mbuf *m, const uint8_t *whole,
		    int fd)
{
	size_t headers = m->l2_len + m->l3_len + m->l4_len, payload = m->pkt_len - headers;
	uint8_t frame[MOCK_LONGEST_FRAME], *ip = frame + m->l2_len, *tcp = ip + m->l3_len;

	for (size_t done = 0; done < payload; done += m->tso_segsz) {
		size_t len = RTE_MIN(payload - done, (size_t)m->tso_segsz);

		memcpy(frame, whole, headers);
		memcpy(frame + headers, whole + headers + done, len);
		if (m->ol_flags & RTE_MBUF_F_TX_IPV4)
			test_put(ip + 2, 2, m->l3_len + m->l4_len + len);
		else
			test_put(ip + 4, 2, m->l4_len + len);
		test_put(tcp + 4, 4, test_get(tcp + 4, 4) + done);
		if (done + len < payload)
			tcp[13] &= ~(RTE_TCP_FIN_FLAG | RTE_TCP_PSH_FLAG);
		seal_and_write(nic, m, frame, headers + len, fd);
	}
}

void mock_send(const struct mock_nic *nic, const struct rte_mbuf *m, int fd)
{
	uint64_t allowed = nic->conf.txmode.offloads;
	uint8_t whole[MOCK_LONGEST_FRAME];
	size_t len = 0, parts = 0;

	for (const struct rte_mbuf *part = m; part; part = part->next, parts++) {
		mock_require(part->data_len && len + part->data_len <= sizeof(whole), "sane parts");
		memcpy(whole + len, rte_pktmbuf_mtod(part, void *), part->data_len);
		len += part->data_len;
	}
	mock_require(len == m->pkt_len && parts == m->nb_segs, "a chain as long as it says");
	mock_require(parts == 1 || (allowed & RTE_ETH_TX_OFFLOAD_MULTI_SEGS), "MULTI_SEGS");
	mock_require(!nic->most_parts || parts <= nic->most_parts, "fewer parts");
	mock_require(!(m->ol_flags & RTE_MBUF_F_TX_L4_MASK) ||
			     (allowed & RTE_ETH_TX_OFFLOAD_TCP_CKSUM),
		     "the checksum offload to be on");
	if (!(m->ol_flags & RTE_MBUF_F_TX_TCP_SEG)) {
		seal_and_write(nic, m, whole, len, fd);
		return;
	}
	mock_require(allowed & RTE_ETH_TX_OFFLOAD_TCP_TSO, "segmentation to be on");
	segment(nic, m, whole, fd);
}
