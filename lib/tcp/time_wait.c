#include "tcp/time_wait.h"

#include "tcp/emit.h"

struct mr_time_wait mr_time_wait_of(const struct mr_tcp_host *host, const struct mr_tcb *tcb)
{
	return (struct mr_time_wait){
		.key = tcb->key,
		.snd_nxt = tcb->snd_nxt,
		.rcv_nxt = tcb->rcv_nxt,
		.ts_recent = tcb->ts_recent,
		.ts_offset = tcb->ts_offset,
		.began_at_ms = host->now_ms,
		.challenged_at_ms = tcb->challenged_at_ms,
		.uses_timestamps = mr_tcb_has(tcb, MR_USE_TIMESTAMPS),
	};
}

/* RFC 6191, section 2. */
static bool is_new_syn(const struct mr_time_wait *wait, const struct mr_segment *segment)
{
	if ((segment->flags & (MR_SYN | MR_ACK)) != MR_SYN)
		return false;
	if (segment->has_timestamps && !wait->uses_timestamps)
		return true;
	if (segment->has_timestamps && segment->ts_value != wait->ts_recent)
		return mr_after(segment->ts_value, wait->ts_recent);
	return !mr_before(segment->seq, wait->rcv_nxt);
}

static void answer(struct mr_tcp_host *host, struct mr_time_wait *wait, bool is_challenge)
{
	struct mr_tcb tcb = {
		.key = wait->key,
		.state = MR_TIME_WAIT,
		.flags = wait->uses_timestamps ? MR_USE_TIMESTAMPS : 0,
		.snd_una = wait->snd_nxt,
		.snd_nxt = wait->snd_nxt,
		.rcv_nxt = wait->rcv_nxt,
		.ts_recent = wait->ts_recent,
		.ts_offset = wait->ts_offset,
		.challenged_at_ms = wait->challenged_at_ms,
	};

	if (is_challenge)
		mr_emit_challenge_ack(host, &tcb);
	else
		mr_emit_ack(host, &tcb);
	wait->challenged_at_ms = tcb.challenged_at_ms;
}

enum mr_time_wait_verdict mr_time_wait_input(struct mr_tcp_host *host, struct mr_time_wait *wait,
					     const struct mr_segment *segment)
{
	uint32_t end = mr_segment_end(segment);

	/* As in Linux, an exact reset ends it: that is how a client whose SYN we refused gets in.
	 */
	if (segment->flags & MR_RST)
		return segment->seq == wait->rcv_nxt ? MR_WAIT_ENDS : MR_WAIT_ON;
	if (is_new_syn(wait, segment))
		return MR_WAIT_REOPENS;
	if (end == wait->rcv_nxt && end == segment->seq)
		return MR_WAIT_ON;

	bool repeats_fin = (segment->flags & (MR_SYN | MR_FIN)) == MR_FIN && end == wait->rcv_nxt;

	answer(host, wait, segment->flags & MR_SYN || end == segment->seq);
	return repeats_fin ? MR_WAIT_AGAIN : MR_WAIT_ON;
}
