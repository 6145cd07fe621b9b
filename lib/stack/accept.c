#include "stack/accept.h"

#include "stack/admission.h"
#include "stack/tcp_channel.h"

#define COOKIE_LIFE_NS (128 * MR_NS_PER_SEC)

static void refuse(struct mr_stack *stack, const struct mr_flow_key *key,
		   const struct mr_segment *segment, enum mr_counter reason)
{
	mr_count(&stack->counters, reason);
	mr_tcp_refuse(&stack->tcp, key, segment);
}

static bool is_refusing(const struct mr_stack *stack)
{
	return stack->is_closing || mr_flows_is_full(&stack->flows) ||
	       atomic_load_explicit(&stack->net->is_refusing, memory_order_relaxed);
}

static struct mr_conn *add_conn(struct mr_stack *stack, struct mr_listener *listener,
				const struct mr_flow_key *key, uint32_t hash)
{
	struct mr_conn *conn = mr_flows_add(&stack->flows, &stack->tcp_transport, key, hash);

	mr_tcp_init(&stack->tcp, &conn->tcb, key, &listener->profile.tcp);
	mr_listener_share(listener, stack)->users++;
	conn->pipeline.transport_flags = MR_CONN_ASKING;
	return conn;
}

/* Unproven handshakes get a quarter of any limit, so that a flood cannot shut real clients out. */
static bool has_room_for_handshake(struct mr_stack *stack, struct mr_listener *listener)
{
	const struct mr_listen_options *options = &listener->options;
	uint64_t workers = mr_net_worker_count(stack->net);
	uint32_t half_open = mr_listener_share(listener, stack)->half_open;

	return half_open < options->backlog && workers * half_open * 4 < options->max_conns &&
	       workers * stack->half_open * 4 < stack->net->max_conns &&
	       mr_admission_has_room(stack, false);
}

static void take_syn(struct mr_stack *stack, struct mr_listener *listener,
		     const struct mr_flow_key *key, uint32_t hash, const struct mr_segment *syn,
		     const uint32_t *earlier_end)
{
	if (is_refusing(stack)) {
		refuse(stack, key, syn, MR_FLOWS_REFUSED);
		return;
	}
	if (!has_room_for_handshake(stack, listener)) {
		stack->cookies_valid_until_ns = stack->tcp.now_ns + COOKIE_LIFE_NS;
		mr_tcp_send_cookie(&stack->tcp, key, &listener->profile.tcp, syn);
		return;
	}

	struct mr_conn *conn = add_conn(stack, listener, key, hash);

	conn->pipeline.transport_flags |= MR_CONN_HALF_OPEN;
	mr_listener_share(listener, stack)->half_open++;
	stack->half_open++;
	if (earlier_end)
		mr_tcp_start_after(&conn->tcb, *earlier_end);
	mr_tcp_take_syn(&stack->tcp, &conn->tcb, syn);
	mr_admission_ask(stack, conn, listener);
}

static bool may_return_cookie(const struct mr_stack *stack, const struct mr_segment *segment)
{
	return stack->tcp.now_ns < stack->cookies_valid_until_ns &&
	       (segment->flags & (MR_SYN | MR_ACK | MR_RST)) == MR_ACK;
}

/*
 * One that does not fit gets no reset: it may be a real client's later segment, and the first,
 * which was lost, will come again.
 */
static bool read_cookie(struct mr_stack *stack, const struct mr_flow_key *key,
			const struct mr_segment *ack, struct mr_segment *syn)
{
	if (mr_tcp_read_cookie(&stack->tcp, key, ack, syn))
		return true;
	mr_count(&stack->counters, MR_DROP_TCP_NO_CONNECTION);
	return false;
}

bool mr_accept_screen_half_open(struct mr_stack *stack, struct mr_conn *conn,
				const struct mr_segment *segment)
{
	struct mr_segment syn;

	if (!may_return_cookie(stack, segment) || segment->ack == conn->tcb.snd_nxt ||
	    conn->tcb.state == MR_CLOSED)
		return true;
	if (!read_cookie(stack, &conn->key, segment, &syn))
		return false;
	mr_tcp_resume_from_cookie(&stack->tcp, &conn->tcb, &syn, segment);
	mr_accept_handshake_over(stack, conn);
	return true;
}

static struct mr_conn *take_cookie(struct mr_stack *stack, struct mr_listener *listener,
				   const struct mr_flow_key *key, uint32_t hash,
				   const struct mr_segment *ack)
{
	struct mr_segment syn;

	if (!read_cookie(stack, key, ack, &syn))
		return NULL;
	if (is_refusing(stack)) {
		refuse(stack, key, ack, MR_FLOWS_REFUSED);
		return NULL;
	}
	if (!mr_admission_has_room(stack, true)) {
		mr_count(&stack->counters, MR_DROP_TCP_PENDING);
		return NULL;
	}

	struct mr_conn *conn = add_conn(stack, listener, key, hash);

	mr_tcp_resume_from_cookie(&stack->tcp, &conn->tcb, &syn, ack);
	mr_admission_ask(stack, conn, listener);
	return conn;
}

/* Returns whether the segment is a SYN that may take the record's place. */
static bool take_in_time_wait(struct mr_stack *stack, struct mr_time_wait *wait,
			      const struct mr_segment *segment)
{
	enum mr_time_wait_verdict verdict = mr_time_wait_input(&stack->tcp, wait, segment);
	struct mr_time_wait renewed = *wait;

	if (verdict == MR_WAIT_ON)
		return false;
	mr_flows_end_wait(&stack->flows, wait);
	if (verdict == MR_WAIT_AGAIN) {
		renewed.began_at_ms = stack->tcp.now_ms;
		mr_tcp_channel_wait(stack, &renewed);
	}
	return verdict == MR_WAIT_REOPENS;
}

struct mr_conn *mr_accept_segment(struct mr_stack *stack, const struct mr_flow_key *key,
				  uint32_t hash, const struct mr_segment *segment,
				  struct mr_time_wait *wait)
{
	if (wait && !take_in_time_wait(stack, wait, segment))
		return NULL;

	struct mr_listener *listener = mr_listener_find(stack->net, key, NULL);
	uint8_t kind = segment->flags & (MR_SYN | MR_ACK | MR_RST);

	if (listener && kind == MR_SYN && !(segment->flags & MR_FIN))
		take_syn(stack, listener, key, hash, segment, wait ? &wait->snd_nxt : NULL);
	else if (listener && may_return_cookie(stack, segment))
		return take_cookie(stack, listener, key, hash, segment);
	else if (listener && !(kind & MR_ACK))
		mr_count(&stack->counters, MR_DROP_TCP_NO_CONNECTION);
	else
		refuse(stack, key, segment, MR_DROP_TCP_NO_CONNECTION);
	return NULL;
}

void mr_accept_answer(struct mr_stack *stack, struct mr_conn *conn, bool is_admitted)
{
	conn->pipeline.transport_flags &= ~MR_CONN_ASKING;
	if (is_admitted)
		conn->pipeline.transport_flags |= MR_CONN_ADMITTED;
	if (is_admitted && conn->tcb.state == MR_LISTEN) {
		mr_tcp_accept(&stack->tcp, &conn->tcb);
		return;
	}
	if (!is_admitted)
		mr_tcp_abort(&stack->tcp, &conn->tcb, 0);
	mr_pipeline_mark(&conn->pipeline);
}

void mr_accept_handshake_over(struct mr_stack *stack, struct mr_conn *conn)
{
	if (!mr_conn_has(conn, MR_CONN_HALF_OPEN))
		return;
	conn->pipeline.transport_flags &= ~MR_CONN_HALF_OPEN;
	mr_listener_share(mr_conn_profile(conn)->listener, stack)->half_open--;
	stack->half_open--;
}

void mr_accept_release(struct mr_stack *stack, struct mr_conn *conn)
{
	struct mr_listener *listener = mr_conn_profile(conn)->listener;

	mr_accept_handshake_over(stack, conn);
	if (mr_conn_has(conn, MR_CONN_ADMITTED))
		mr_admission_release(stack, listener);
	mr_listener_release(mr_listener_share(listener, stack));
}
