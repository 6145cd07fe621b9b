#include "stack/tcp_channel.h"

#include <errno.h>
#include <stdio.h>

#include "stack/accept.h"
#include "stack/listener.h"

static inline int note_write(struct mr_stack *stack, struct mr_conn *conn, int error)
{
	if (unlikely(mr_tcp_is_over_high_mark(&stack->tcp, &conn->tcb))) {
		conn->pipeline.flags |= MR_PIPELINE_UNWRITABLE;
		mr_pipeline_mark(&conn->pipeline);
	}
	return error;
}

static __attribute__((flatten)) int write_buf(struct mr_pipeline *pipeline, struct mr_buf *buf)
{
	struct mr_stack *stack = mr_stack_of(pipeline);
	struct mr_conn *conn = mr_conn_of(pipeline);

	return note_write(stack, conn, mr_tcp_write(&stack->tcp, &conn->tcb, mr_mbuf_of(buf)));
}

static int write_bytes(struct mr_pipeline *pipeline, const void *bytes, size_t len)
{
	struct mr_stack *stack = mr_stack_of(pipeline);
	struct mr_conn *conn = mr_conn_of(pipeline);

	return note_write(stack, conn, mr_tcp_write_bytes(&stack->tcp, &conn->tcb, bytes, len));
}

static void flush(struct mr_pipeline *pipeline)
{
	mr_tcp_flush(&mr_conn_of(pipeline)->tcb);
}

static void shutdown_output(struct mr_pipeline *pipeline)
{
	mr_tcp_shutdown(&mr_conn_of(pipeline)->tcb);
}

static void close_conn(struct mr_pipeline *pipeline, bool is_abort)
{
	struct mr_tcp_host *host = &mr_stack_of(pipeline)->tcp;

	if (is_abort)
		mr_tcp_abort(host, &mr_conn_of(pipeline)->tcb, 0);
	else
		mr_tcp_close(host, &mr_conn_of(pipeline)->tcb);
}

static struct mr_endpoint endpoint(const struct mr_pipeline *pipeline, bool is_local)
{
	return mr_key_endpoint(mr_stack_of(pipeline), &mr_conn_of(pipeline)->key, is_local);
}

static void log_flow(const struct mr_stack *stack, const struct mr_conn *conn)
{
	struct mr_endpoint remote = mr_key_remote(&conn->key);
	char text[MR_ADDRESS_TEXT_BYTES];

	printf("flow tcp %s on lcore %u\n", mr_endpoint_format(&remote, text), stack->lcore);
	fflush(stdout);
}

/* Once TCP is connected and the flow admitted, in whichever order. */
static __rte_noinline void open_if_ready(struct mr_stack *stack, struct mr_conn *conn)
{
	const struct mr_listener *listener = mr_conn_profile(conn)->listener;

	if (conn->tcb.state < MR_ESTABLISHED || mr_conn_has(conn, MR_CONN_ASKING))
		return;
	if (listener) {
		mr_accept_handshake_over(stack, conn);
		if (listener->is_closed || stack->is_closing ||
		    mr_pipeline_start(&conn->pipeline, listener->options.handler,
				      listener->options.arg) < 0) {
			mr_tcp_abort(&stack->tcp, &conn->tcb, 0);
			return;
		}
	}
	mr_count(&stack->counters, listener ? MR_TCP_ACCEPTED : MR_TCP_CONNECTED);
	if (unlikely(stack->net->log_flows))
		log_flow(stack, conn);
	mr_pipeline_open(&conn->pipeline);
}

void mr_tcp_channel_wait(struct mr_stack *stack, const struct mr_time_wait *wait)
{
	if (mr_flows_add_wait(&stack->flows, wait))
		mr_count(&stack->counters, MR_TCP_TIME_WAIT_EVICTED);
}

/* Gives up the key at once, for the next segment may reuse it. Unread data stays. */
static __rte_noinline void retire(struct mr_stack *stack, struct mr_conn *conn)
{
	struct mr_tcb *tcb = &conn->tcb;

	if (tcb->state != MR_TIME_WAIT) {
		mr_flows_unlist(&stack->flows, conn);
		return;
	}
	mr_tcp_output(&stack->tcp, tcb);

	struct mr_time_wait wait = mr_time_wait_of(&stack->tcp, tcb);

	tcb->state = MR_CLOSED;
	mr_flows_unlist(&stack->flows, conn);
	mr_tcp_channel_wait(stack, &wait);
}

inline void mr_tcp_channel_input(struct mr_stack *stack, struct mr_conn *conn,
				 struct mr_segment *segment, struct rte_mbuf *m)
{
	struct mr_pipeline *pipeline = &conn->pipeline;

	if (mr_tcp_input(&stack->tcp, &conn->tcb, segment, mr_pipeline_is_reading(pipeline)))
		mr_pipeline_read(pipeline, mr_buf_of_payload(m, segment->data, segment->len));
	else
		mr_frame_free(&stack->frames, m);
	if (unlikely(!mr_pipeline_has(pipeline, MR_PIPELINE_OPENED)))
		open_if_ready(stack, conn);
	if (unlikely(conn->tcb.state == MR_CLOSED || conn->tcb.state == MR_TIME_WAIT))
		retire(stack, conn);
	mr_pipeline_mark(pipeline);
}

static bool has_unread(const struct mr_conn *conn)
{
	return mr_pipeline_is_reading(&conn->pipeline) && mr_tcp_unread_bytes(&conn->tcb);
}

/* Delivers a burst of what has waited. False if memory was short; a timer then brings us back. */
static bool read_backlog(struct mr_stack *stack, struct mr_conn *conn)
{
	struct mr_pipeline *pipeline = &conn->pipeline;
	bool was_unwritable = mr_pipeline_has(pipeline, MR_PIPELINE_UNWRITABLE);

	for (unsigned i = 0; i < MR_BURST && has_unread(conn); i++) {
		struct rte_mbuf *m = mr_tcp_read(&stack->tcp, &conn->tcb);

		if (!m)
			return false;
		mr_pipeline_read(pipeline, mr_buf_of(m));
		/* Let the handler hear of it, and pause, before it is given more. */
		if (!was_unwritable && mr_pipeline_has(pipeline, MR_PIPELINE_UNWRITABLE))
			break;
	}
	return true;
}

static bool has_untold_eof(const struct mr_conn *conn)
{
	return mr_tcb_has(&conn->tcb, MR_FIN_RECEIVED) && !conn->tcb.error &&
	       !mr_pipeline_has(&conn->pipeline, MR_PIPELINE_TOLD_EOF | MR_PIPELINE_CLOSING);
}

static bool is_eof_due(const struct mr_conn *conn)
{
	return has_untold_eof(conn) && mr_pipeline_is_reading(&conn->pipeline) &&
	       !mr_tcp_unread_bytes(&conn->tcb);
}

static void end_channel(struct mr_stack *stack, struct mr_conn *conn)
{
	if (!mr_pipeline_is_live(&conn->pipeline))
		return;
	if (mr_pipeline_has(&conn->pipeline, MR_PIPELINE_OPENED))
		mr_count(&stack->counters, MR_TCP_CLOSED);
	mr_pipeline_end(&conn->pipeline, -conn->tcb.error);
}

static void free_conn(struct mr_stack *stack, struct mr_conn *conn)
{
	struct mr_profile *profile = mr_conn_profile(conn);

	mr_tcp_release(&stack->tcp, &conn->tcb);
	stack->orphans -= mr_conn_has(conn, MR_CONN_ORPHAN);
	if (profile->listener)
		mr_accept_release(stack, conn);
	if (mr_conn_has(conn, MR_CONN_OWNS_PROFILE))
		mr_spare_blocks_put(&stack->spare_blocks, profile, sizeof(*profile));
	mr_flows_free(&stack->flows, conn);
}

static void make_orphan(struct mr_stack *stack, struct mr_conn *conn)
{
	end_channel(stack, conn);
	conn->pipeline.transport_flags |= MR_CONN_ORPHAN;
	/* Peers that never close may hold half of the table, and no more. */
	if (++stack->orphans > stack->flows.capacity / 2)
		mr_tcp_abort(&stack->tcp, &conn->tcb, 0);
}

/* Returns whether the connection has been freed. */
static bool end_if_over(struct mr_stack *stack, struct mr_conn *conn)
{
	const struct mr_pipeline *pipeline = &conn->pipeline;

	if (conn->tcb.state == MR_FIN_WAIT_2 && mr_pipeline_has(pipeline, MR_PIPELINE_CLOSING) &&
	    !mr_conn_has(conn, MR_CONN_ORPHAN))
		make_orphan(stack, conn);
	if (conn->tcb.state != MR_CLOSED)
		return false;
	retire(stack, conn);
	if (mr_conn_has(conn, MR_CONN_ASKING) ||
	    (mr_pipeline_has(pipeline, MR_PIPELINE_OPENED) && has_untold_eof(conn)))
		return false;
	end_channel(stack, conn);
	free_conn(stack, conn);
	return true;
}

/* Whether the events before output have anything to do beyond completing reads. */
static inline bool is_plain(const struct mr_conn *conn)
{
	return conn->tcb.state == MR_ESTABLISHED && !conn->tcb.backlog &&
	       (conn->pipeline.flags & (MR_PIPELINE_OPENED | MR_PIPELINE_UNWRITABLE |
					MR_PIPELINE_HAS_REMOVED)) == MR_PIPELINE_OPENED;
}

/* Returns whether reading can go on at once. */
static __rte_noinline bool tell_input(struct mr_stack *stack, struct mr_conn *conn)
{
	if (!mr_pipeline_has(&conn->pipeline, MR_PIPELINE_OPENED))
		open_if_ready(stack, conn);

	bool can_read = read_backlog(stack, conn);

	mr_pipeline_complete_reads(&conn->pipeline);
	if (is_eof_due(conn))
		mr_pipeline_eof(&conn->pipeline);
	return can_read;
}

static __rte_noinline enum mr_settled tell_outcome(struct mr_stack *stack, struct mr_conn *conn,
						   bool has_more, bool can_read)
{
	struct mr_pipeline *pipeline = &conn->pipeline;

	if (end_if_over(stack, conn))
		return MR_SETTLED_AND_GONE;
	/* Whatever a handler does on hearing these is seen to in another round. */
	if (mr_pipeline_has(pipeline, MR_PIPELINE_UNWRITABLE))
		has_more |= mr_pipeline_tell_writability(
			pipeline, mr_tcp_is_under_low_mark(&stack->tcp, &conn->tcb));
	has_more |= mr_pipeline_reap(pipeline);
	return has_more || (can_read && has_unread(conn)) || is_eof_due(conn) ? MR_SETTLE_AGAIN
									      : MR_SETTLED;
}

static __attribute__((flatten)) enum mr_settled settle(struct mr_pipeline *pipeline)
{
	struct mr_stack *stack = mr_stack_of(pipeline);
	struct mr_conn *conn = mr_conn_of(pipeline);
	bool can_read = true;

	if (likely(is_plain(conn)))
		mr_pipeline_complete_reads(pipeline);
	else
		can_read = tell_input(stack, conn);

	bool has_more = mr_tcp_output(&stack->tcp, &conn->tcb);

	if (likely(is_plain(conn)))
		return has_more ? MR_SETTLE_AGAIN : MR_SETTLED;
	return tell_outcome(stack, conn, has_more, can_read);
}

void mr_tcp_channel_init_transport(struct mr_stack *stack)
{
	stack->tcp_transport = (struct mr_transport){
		.channels = &stack->channels,
		.write = write_buf,
		.write_bytes = write_bytes,
		.flush = flush,
		.shutdown_output = shutdown_output,
		.close = close_conn,
		.settle = settle,
		.endpoint = endpoint,
	};
}

static int new_profile(struct mr_stack *stack, const struct mr_tcp_options *options,
		       struct mr_listener *listener, struct mr_profile **profile)
{
	struct mr_profile wanted = { *options, listener };

	if (mr_tcp_complete_options(&wanted.tcp, &stack->net->tcp) < 0)
		return -EINVAL;
	*profile = mr_spare_blocks_take(&stack->spare_blocks, sizeof(wanted));
	if (!*profile)
		return -ENOMEM;
	**profile = wanted;
	return 0;
}

int mr_tcp_channel_connect(struct mr_stack *stack, const struct mr_connect_options *options,
			   const struct mr_flow_key *key, struct mr_time_wait *wait,
			   struct mr_conn **conn)
{
	struct mr_profile *profile;
	int error = new_profile(stack, &options->tcp, NULL, &profile);

	if (error)
		return error;
	if (wait)
		mr_flows_end_wait(&stack->flows, wait);
	*conn = mr_flows_add(&stack->flows, &stack->tcp_transport, key,
			     mr_flow_hash(&stack->flows.table, key));
	(*conn)->pipeline.transport_flags = MR_CONN_OWNS_PROFILE;
	mr_tcp_init(&stack->tcp, &(*conn)->tcb, key, &profile->tcp);
	error = mr_pipeline_start(&(*conn)->pipeline, options->handler, options->arg);
	if (error) {
		free_conn(stack, *conn);
		return error;
	}
	if (wait)
		mr_tcp_start_after(&(*conn)->tcb, wait->snd_nxt);
	mr_tcp_connect(&stack->tcp, &(*conn)->tcb);
	return 0;
}

int mr_tcp_set_options(struct mr_ctx *ctx, const struct mr_tcp_options *options)
{
	if (ctx->pipeline->transport->settle != settle)
		return -ENOTSOCK;

	struct mr_stack *stack = mr_stack_of(ctx->pipeline);
	struct mr_conn *conn = mr_conn_of(ctx->pipeline);
	struct mr_profile *old = mr_conn_profile(conn), *profile;
	int error = new_profile(stack, options, old->listener, &profile);

	if (error)
		return error;
	mr_tcp_use_options(&stack->tcp, &conn->tcb, &profile->tcp);
	if (mr_conn_has(conn, MR_CONN_OWNS_PROFILE))
		mr_spare_blocks_put(&stack->spare_blocks, old, sizeof(*old));
	conn->pipeline.transport_flags |= MR_CONN_OWNS_PROFILE;
	mr_pipeline_mark(&conn->pipeline);
	return 0;
}

int mr_tcp_get_info(const struct mr_ctx *ctx, struct mr_tcp_info *info)
{
	if (ctx->pipeline->transport->settle != settle)
		return -ENOTSOCK;
	mr_tcp_describe(&mr_conn_of(ctx->pipeline)->tcb, info);
	return 0;
}
