#include "tcp/close.h"

#include "tcp/backlog.h"
#include "tcp/emit.h"
#include "tcp/recovery.h"
#include "tcp/tcp.h"
#include "tcp/timer.h"

void mr_close_take_fin(struct mr_tcb *tcb)
{
	tcb->rcv_nxt++;
	tcb->flags |= MR_FIN_RECEIVED | MR_ACK_NOW;
	tcb->state = tcb->state == MR_ESTABLISHED  ? MR_CLOSE_WAIT
		     : tcb->state == MR_FIN_WAIT_1 ? MR_CLOSING
						   : MR_TIME_WAIT;
}

void mr_close_fin_acked(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	if (tcb->state == MR_FIN_WAIT_1) {
		tcb->state = MR_FIN_WAIT_2;
		mr_timer_plan_visit(host, tcb);
	} else {
		tcb->state = tcb->state == MR_CLOSING ? MR_TIME_WAIT : MR_CLOSED;
	}
}

void mr_tcp_shutdown(struct mr_tcb *tcb)
{
	tcb->flags |= MR_FIN_QUEUED;
	mr_tcp_flush(tcb);
	if (tcb->state == MR_ESTABLISHED)
		tcb->state = MR_FIN_WAIT_1;
	else if (tcb->state == MR_CLOSE_WAIT)
		tcb->state = MR_LAST_ACK;
}

void mr_tcp_close(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	if (tcb->state < MR_ESTABLISHED && !tcb->queue) {
		mr_tcp_abort(host, tcb, 0);
		return;
	}
	mr_tcp_shutdown(tcb);
	tcb->flags |= MR_READER_GONE;
	tcb->progress_at_ms = host->now_ms;
	if (tcb->backlog) {
		mr_backlog_free(host->store, tcb);
		if (!mr_tcb_has(tcb, MR_FIN_RECEIVED))
			tcb->flags |= MR_ACK_NOW;
	}
	/* Otherwise the FIN is about to start the retransmission timer. */
	if (tcb->queue || mr_tcb_fin_sent(tcb) || tcb->options->linger_ms < MR_TCP_MAX_RTO_MS)
		mr_timer_plan_visit(host, tcb);
}

void mr_tcp_release(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	mr_wheel_remove(&tcb->visit);
	if (tcb->recovery)
		mr_recovery_free(host, tcb);
	if (tcb->backlog)
		mr_backlog_free(host->store, tcb);
	mr_pieces_free(host->store, &tcb->queue);
	tcb->unsent = NULL;
	tcb->timer = MR_TIMER_NONE;
}

void mr_close_finish(struct mr_tcp_host *host, struct mr_tcb *tcb, int error)
{
	mr_tcp_release(host, tcb);
	tcb->state = MR_CLOSED;
	tcb->error = error;
}

void mr_tcp_abort(struct mr_tcp_host *host, struct mr_tcb *tcb, int error)
{
	bool peer_knows =
		tcb->state != MR_CLOSED && tcb->state != MR_SYN_SENT && tcb->state != MR_TIME_WAIT;
	uint32_t seq = mr_tcb_bare_seq(tcb);

	mr_close_finish(host, tcb, tcb->error ? tcb->error : error);
	if (!peer_knows)
		return;
	mr_count(host->counters, MR_TCP_RESETS_SENT);
	mr_emit_empty(host, tcb, seq, MR_RST);
}
