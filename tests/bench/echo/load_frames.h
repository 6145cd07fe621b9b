/* The generator's sending. Every buffer already holds the fixed fields and the pattern. */
#ifndef MR_BENCH_LOAD_FRAMES_H
#define MR_BENCH_LOAD_FRAMES_H

#include "load.h"

extern struct rte_ether_addr server_mac;
extern struct rte_mbuf *tx[BURST];
extern unsigned tx_len;
extern uint32_t pattern_sum;

/* Once server_mac is known. */
void prepare_frames(void);

void flush_frames(void);

/* Fills in the next frame as far as its source port. Gives the sum of its pseudo-header and ports.
 */
static __rte_always_inline struct frame *begin_frame(uint32_t id, uint8_t protocol, uint32_t l4_len,
						     uint64_t *sum)
{
	struct rte_mbuf *m = tx[tx_len];
	struct frame *f = rte_pktmbuf_mtod(m, struct frame *);
	uint16_t port = PORTS | id;

	m->pkt_len = m->data_len = offsetof(struct frame, tcp) + l4_len;
	f->tcp.src_port = be16(port);
	*sum = ip_finish(&f->ip, address_of(id), protocol, l4_len) + port + SERVER_PORT;
	return f;
}

/* Writes the first word after the headers: a stamp or an option. */
static __rte_always_inline void end_frame(struct frame *f, size_t offset, uint32_t word)
{
	word = be32(word);
	memcpy((uint8_t *)f + offset, &word, sizeof(word));
	if (++tx_len == BURST)
		flush_frames();
}

#endif
