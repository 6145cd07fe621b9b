#include "ip/errors.h"
#include "ip/output.h"

static bool is_v6(const struct rte_mbuf *m)
{
	return *rte_pktmbuf_mtod(m, uint8_t *) >> 4 == 6;
}

static struct rte_mbuf *pop(struct mr_waiting *waiting, struct mr_waiting_queue *queue)
{
	uint16_t place = queue->first;
	struct rte_mbuf *m = waiting->packets[place];

	queue->first = waiting->next[place];
	if (!queue->first)
		mr_list_remove(&queue->age);
	queue->mbufs -= m->nb_segs;
	waiting->mbufs -= m->nb_segs;
	waiting->next[place] = waiting->first_free;
	waiting->first_free = place;
	return m;
}

static void push(struct mr_waiting *waiting, struct mr_waiting_queue *queue, struct rte_mbuf *m)
{
	uint16_t place = waiting->first_free ? waiting->first_free : ++waiting->places_used;

	waiting->first_free = waiting->next[place];
	waiting->next[place] = 0;
	waiting->packets[place] = m;
	if (queue->first) {
		waiting->next[queue->last] = place;
	} else {
		queue->first = place;
		mr_list_append(&waiting->queues, &queue->age);
	}
	queue->last = place;
	queue->mbufs += m->nb_segs;
	waiting->mbufs += m->nb_segs;
}

void mr_waiting_add(struct mr_ip *ip, struct mr_waiting_queue *queue, struct rte_mbuf *m)
{
	struct mr_waiting *waiting = &ip->waiting;

	if (m->nb_segs > MR_MAX_WAITING_EACH) {
		mr_ip_drop(ip, m, MR_DROP_NO_NEIGHBOUR);
		return;
	}
	while (queue->mbufs + m->nb_segs > MR_MAX_WAITING_EACH)
		mr_ip_drop(ip, pop(waiting, queue), MR_DROP_NO_NEIGHBOUR);
	while (waiting->mbufs + m->nb_segs > MR_MAX_WAITING) {
		struct mr_waiting_queue *oldest =
			MR_CONTAINER_OF(waiting->queues.next, struct mr_waiting_queue, age);

		mr_ip_drop(ip, pop(waiting, oldest), MR_DROP_NO_NEIGHBOUR);
	}
	push(waiting, queue, m);
}

void mr_waiting_release(struct mr_ip *ip, struct mr_waiting_queue *queue,
			const struct mr_ethernet *ethernet, struct mr_tx_queue *tx)
{
	while (queue->first) {
		struct rte_mbuf *m = pop(&ip->waiting, queue);

		mr_output_frame(ip, tx, ethernet, mr_ether_type(is_v6(m)), m);
	}
}

void mr_waiting_drop(struct mr_ip *ip, struct mr_waiting_queue *queue)
{
	while (queue->first) {
		mr_count(ip->counters, MR_DROP_NO_NEIGHBOUR);
		rte_pktmbuf_free(pop(&ip->waiting, queue));
	}
}

unsigned mr_waiting_take(struct mr_ip *ip, struct mr_waiting_queue *queue,
			 struct rte_mbuf *packets[MR_MAX_WAITING_EACH])
{
	unsigned count = 0;

	while (queue->first)
		packets[count++] = pop(&ip->waiting, queue);
	return count;
}

void mr_waiting_fail(struct mr_ip *ip, struct rte_mbuf **packets, unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		struct rte_mbuf *m = packets[i];
		struct mr_ip_error error = { .error = -EHOSTUNREACH };
		uint8_t copy[MR_IPV6_LEN + MR_IPV6_FRAGMENT_LEN + MR_QUOTED_TRANSPORT_LEN];
		uint32_t len = RTE_MIN(m->pkt_len, sizeof(copy));
		bool of_a_flow = mr_error_read_quote(ip, &error, NULL, is_v6(m),
						     rte_pktmbuf_read(m, 0, len, copy), len);

		mr_ip_drop(ip, m, MR_DROP_NO_NEIGHBOUR);
		if (of_a_flow)
			mr_error_report(ip, &error);
	}
}
