#include "stack/udp.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>

#include <rte_udp.h>

#include "stack/kernel_tap.h"
#include "stack/transmit.h"
#include "wire/checksum.h"

#define HEADER_BYTES sizeof(struct rte_udp_hdr)
#define IPV4_HEADER_BYTES 20
/* The fragments of the longest datagram, at the smallest MTU that links really have. */
#define MOST_FRAGMENTS 128

static inline uint64_t sum_of(const struct rte_mbuf *m, const uint8_t *from, size_t len)
{
	if (likely(m->nb_segs == 1))
		return mr_sum(from, len);
	return mr_sum_chain(m, from - rte_pktmbuf_mtod(m, const uint8_t *), len);
}

/* Points a bound port's key at the datagram's peer. */
static int aim(struct mr_stack *stack, struct mr_udp_flow *udp, struct rte_mbuf *m)
{
	const struct mr_datagram *datagram = mr_datagram_of(m);

	if (unlikely(!datagram || !datagram->peer.port))
		return -EDESTADDRREQ;

	const struct mr_ip_addr *remote = &datagram->peer.addr;
	int local = udp->listener->local >= 0 ? udp->listener->local : datagram->local;

	if (unlikely(local < 0))
		local = mr_ip_choose_local(stack->ip, remote);
	if (unlikely(local != udp->key.local || !mr_ip_addr_equal(remote, &udp->key.remote))) {
		if (local < 0 || mr_ip_addr_is_v4(remote) !=
					 mr_ip_addr_is_v4(mr_ip_local_addr(stack->ip, local)))
			return -ENETUNREACH;
		udp->key.remote = *remote;
		udp->key.local = local;
		udp->path = (struct mr_path){ 0 };
	}
	udp->key.remote_port = rte_cpu_to_be_16(datagram->peer.port);
	return 0;
}

static int prepare(struct mr_stack *stack, struct mr_conn *conn, struct rte_mbuf *m)
{
	if (unlikely(mr_pipeline_has(&conn->pipeline, MR_PIPELINE_CLOSING)))
		return -EPIPE;

	int error = conn->udp.listener ? aim(stack, &conn->udp, m) : 0;

	if (unlikely(error))
		return error;
	if (unlikely(m->pkt_len >
		     UINT16_MAX - HEADER_BYTES -
			     (mr_ip_addr_is_v4(&conn->key.remote) ? IPV4_HEADER_BYTES : 0)))
		return -EMSGSIZE;
	/* There is no queue but the port's, so a long run of writes must go as it is written. */
	if (unlikely(mr_transmit_waiting(stack) >= 2 * MR_BURST)) {
		mr_transmit(stack);
		if (mr_transmit_waiting(stack) > MR_TX_QUEUE_FRAMES - MOST_FRAGMENTS) {
			mr_count(&stack->counters, MR_DROP_TX_FULL);
			return -ENOBUFS;
		}
	}
	return 0;
}

/* Takes m. Returns it with headroom that may be written, or NULL. */
static struct rte_mbuf *with_headroom(struct mr_stack *stack, struct rte_mbuf *m)
{
	if (likely(mr_frame_is_private(m) && m->data_off >= MR_IP_HEADROOM + HEADER_BYTES))
		return m;

	struct rte_mbuf *head = mr_frame_new(&stack->frames);

	if (head && rte_pktmbuf_chain(head, m) == 0)
		return head;
	rte_pktmbuf_free(head);
	mr_stack_drop(stack, m, MR_DROP_NO_BUFFER);
	return NULL;
}

static int write_buf(struct mr_pipeline *pipeline, struct mr_buf *buf)
{
	struct mr_stack *stack = mr_stack_of(pipeline);
	struct mr_udp_flow *udp = &mr_conn_of(pipeline)->udp;
	struct rte_mbuf *m = mr_mbuf_of(buf);
	int error = prepare(stack, mr_conn_of(pipeline), m);

	if (unlikely(error)) {
		rte_pktmbuf_free(m);
		return error;
	}
	m = with_headroom(stack, m);
	if (unlikely(!m))
		return -ENOBUFS;

	uint16_t len = m->pkt_len + HEADER_BYTES;
	struct rte_udp_hdr header = { udp->key.local_port, udp->key.remote_port,
				      rte_cpu_to_be_16(len), 0 };
	uint16_t checksum = mr_checksum(
		mr_ip_pseudo_sum(stack->ip, &udp->key, len) + header.src_port + header.dst_port +
		header.dgram_len + sum_of(m, rte_pktmbuf_mtod(m, const uint8_t *), m->pkt_len));

	/* Zero would mean that there is none: RFC 768. */
	header.dgram_cksum = checksum ? checksum : UINT16_MAX;
	m->packet_type = 0;
	memcpy(rte_pktmbuf_prepend(m, HEADER_BYTES), &header, HEADER_BYTES);
	error = mr_ip_send(stack->ip, &udp->key, &udp->path, m, MR_NOT_ECT);
	if (likely(!error))
		mr_count(&stack->counters, MR_UDP_SENT);
	return error;
}

/* Datagrams are not queued, so settling is all that these need. */
static void do_nothing(struct mr_pipeline *pipeline __rte_unused)
{
}

static void close_channel(struct mr_pipeline *pipeline __rte_unused, bool is_abort __rte_unused)
{
}

static void unbind(struct mr_stack *stack, struct mr_conn *conn)
{
	struct mr_listener_share *share = mr_listener_share(conn->udp.listener, stack);

	share->udp = NULL;
	mr_list_remove(&conn->udp.link);
	free(conn);
	mr_listener_release(share);
}

static enum mr_settled settle(struct mr_pipeline *pipeline)
{
	struct mr_stack *stack = mr_stack_of(pipeline);
	struct mr_conn *conn = mr_conn_of(pipeline);
	int error = conn->udp.error;

	if (unlikely(!mr_pipeline_has(pipeline, MR_PIPELINE_OPENED)))
		mr_pipeline_open(pipeline);
	mr_pipeline_complete_reads(pipeline);
	conn->udp.error = 0;
	if (unlikely(error))
		mr_pipeline_error(pipeline, error);
	mr_pipeline_reap(pipeline);
	if (likely(!mr_pipeline_has(pipeline, MR_PIPELINE_CLOSING)))
		return conn->udp.error ? MR_SETTLE_AGAIN : MR_SETTLED;

	mr_pipeline_end(pipeline, 0);
	if (conn->udp.listener)
		unbind(stack, conn);
	else
		mr_flows_free(&stack->flows, conn);
	return MR_SETTLED_AND_GONE;
}

static struct mr_endpoint endpoint(const struct mr_pipeline *pipeline, bool is_local)
{
	const struct mr_udp_flow *udp = &mr_conn_of(pipeline)->udp;

	if (!udp->listener)
		return mr_key_endpoint(mr_stack_of(pipeline), &udp->key, is_local);
	return is_local ? udp->listener->options.local : (struct mr_endpoint){ 0 };
}

void mr_udp_init_transport(struct mr_stack *stack)
{
	stack->udp_transport = (struct mr_transport){
		.channels = &stack->channels,
		.write = write_buf,
		.flush = do_nothing,
		.shutdown_output = do_nothing,
		.close = close_channel,
		.settle = settle,
		.endpoint = endpoint,
	};
}

void mr_udp_bind(struct mr_stack *stack, struct mr_listener_share *share)
{
	const struct mr_listen_options *options = &share->listener->options;

	if (share->udp || share->listener->is_closed || stack->is_closing)
		return;

	struct mr_conn *conn = aligned_alloc(_Alignof(struct mr_conn), sizeof(*conn));

	if (!conn)
		return;
	mr_pipeline_init(&conn->pipeline, &stack->udp_transport);
	if (mr_pipeline_start(&conn->pipeline, options->handler, options->arg) < 0) {
		free(conn);
		return;
	}
	conn->udp = (struct mr_udp_flow){ .listener = share->listener };
	conn->key.local_port = rte_cpu_to_be_16(options->local.port);
	conn->key.protocol = IPPROTO_UDP;
	mr_list_append(&stack->bound_udp, &conn->udp.link);
	share->udp = conn;
	share->users++;
	mr_pipeline_open(&conn->pipeline);
}

int mr_udp_connect(struct mr_stack *stack, const struct mr_connect_options *options,
		   const struct mr_flow_key *key, struct mr_conn **conn)
{
	*conn = mr_flows_add(&stack->flows, &stack->udp_transport, key,
			     mr_flow_hash(&stack->flows.table, key));
	(*conn)->udp = (struct mr_udp_flow){ .key = *key };

	int error = mr_pipeline_start(&(*conn)->pipeline, options->handler, options->arg);

	if (error)
		mr_flows_free(&stack->flows, *conn);
	else
		mr_pipeline_mark(&(*conn)->pipeline);
	return error;
}

/* Returns the datagram's length with its header, or 0 after dropping it. */
static uint16_t check(struct mr_stack *stack, const struct mr_packet *packet)
{
	const struct rte_udp_hdr *header = (const struct rte_udp_hdr *)packet->transport;
	uint16_t len = rte_be_to_cpu_16(header->dgram_len);

	if (unlikely(len < HEADER_BYTES || len > packet->transport_len)) {
		mr_stack_drop(stack, packet->m, MR_DROP_UDP_HEADER);
		return 0;
	}

	/* The pseudo-header has UDP's own length, which may be less than IP's. */
	uint64_t pseudo_sum = packet->pseudo_sum + header->dgram_len +
			      (uint16_t)~rte_cpu_to_be_16(packet->transport_len);
	bool is_good = header->dgram_cksum
			       ? mr_frame_is_verified(packet->m) ||
					 !mr_checksum(pseudo_sum +
						      sum_of(packet->m, packet->transport, len))
			       : mr_ip_addr_is_v4(&packet->key.remote);

	if (likely(is_good))
		return len;
	mr_stack_drop(stack, packet->m, MR_DROP_UDP_CHECKSUM);
	return 0;
}

static struct mr_conn *bound_channel(struct mr_stack *stack, const struct mr_packet *packet)
{
	struct mr_ip_addr group;

	if (unlikely(packet->to_many))
		group = mr_ip_destination(packet);

	struct mr_listener *listener =
		mr_listener_find(stack->net, &packet->key, packet->to_many ? &group : NULL);

	if (unlikely(!listener))
		return NULL;

	struct mr_listener_share *share = mr_listener_share(listener, stack);

	if (unlikely(!share->udp))
		mr_udp_bind(stack, share);
	return share->udp;
}

/* A reassembled packet may go on past the end of its datagram. */
static __rte_noinline void narrow_chain(struct rte_mbuf *m, const uint8_t *payload, uint16_t len)
{
	struct rte_mbuf *last = m;

	rte_pktmbuf_adj(m, payload - rte_pktmbuf_mtod(m, const uint8_t *));
	m->pkt_len = len;
	for (m->nb_segs = 1; len > last->data_len; m->nb_segs++) {
		len -= last->data_len;
		last = last->next;
	}
	last->data_len = len;
	rte_pktmbuf_free(last->next);
	last->next = NULL;
}

static struct mr_buf *payload_of(const struct mr_packet *packet, uint16_t len)
{
	struct rte_mbuf *m = packet->m;
	const uint8_t *payload = packet->transport + HEADER_BYTES;

	if (likely(m->nb_segs == 1))
		mr_buf_of_payload(m, payload, len - HEADER_BYTES);
	else
		narrow_chain(m, payload, len - HEADER_BYTES);
	*mr_datagram_attach(m) =
		(struct mr_datagram){ mr_key_remote(&packet->key), packet->key.local };
	return mr_buf_of(m);
}

void mr_udp_input(struct mr_stack *stack, struct mr_conn *conn, struct mr_packet *packet)
{
	uint16_t len = check(stack, packet);

	if (unlikely(!len))
		return;
	if (!conn || packet->to_many)
		conn = bound_channel(stack, packet);
	if (unlikely(!conn) && mr_kernel_tap_show(stack, packet->m)) {
		mr_frame_free(&stack->frames, packet->m);
	} else if (unlikely(!conn)) {
		mr_count(&stack->counters, MR_DROP_UDP_NO_LISTENER);
		mr_ip_refuse_port(stack->ip, packet);
	} else if (unlikely(!mr_pipeline_is_reading(&conn->pipeline))) {
		mr_stack_drop(stack, packet->m, MR_DROP_UDP_PAUSED);
	} else {
		mr_count(&stack->counters, MR_UDP_RECEIVED);
		mr_pipeline_mark(&conn->pipeline);
		mr_pipeline_read(&conn->pipeline, payload_of(packet, len));
	}
}

bool mr_udp_take_error(struct mr_stack *stack, struct mr_conn *conn,
		       const struct mr_ip_error *error)
{
	if (!conn)
		return mr_listener_find(stack->net, &error->key, NULL);
	conn->udp.error = error->error;
	mr_pipeline_mark(&conn->pipeline);
	return true;
}
