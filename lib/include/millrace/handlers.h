/*
 * Ready-made handlers: timeouts, idle events, a hex logger, a rate limit, and a way off the loop.
 *
 * Each function is for the channel's thread, copies its options, and places the handler as
 * mr_handler_add does. They fail as it does, or with -EINVAL. All but the logger need a loop, and
 * give -ENOTSUP beside a handler that is bound to a pool.
 */
#ifndef MILLRACE_HANDLERS_H
#define MILLRACE_HANDLERS_H

#include <millrace/channel.h>

MR_BEGIN_DECLS

struct mr_executor;
struct mr_group;

/* Zero means never. Time for which reads are paused does not count as time without a read. */
struct mr_timeouts {
	uint64_t idle_ns; /* with neither a read nor a write: closes */
	uint64_t read_ns; /* without a read: closes */
	uint64_t write_ns; /* unwritable, or closing, throughout: aborts */
};

/* Fires -ETIMEDOUT first. Placed after a framer, it times whole frames, which a drip cannot fool.
 */
int mr_timeouts_add(struct mr_ctx *ctx, enum mr_place place, const struct mr_timeouts *timeouts,
		    struct mr_ctx **added);

/* Compare an event with the addresses of these. */
struct mr_idle_event {
	const char *name;
};

extern const struct mr_idle_event mr_all_idle, mr_read_idle, mr_write_idle;

/* Zero means never. */
struct mr_idle_times {
	uint64_t all_ns, read_ns, write_ns;
};

/* Fires an event each time that so long has passed without traffic, a read, or a write. */
int mr_idle_events_add(struct mr_ctx *ctx, enum mr_place place, const struct mr_idle_times *times,
		       struct mr_ctx **added);

/* Logs every event and operation, with up to max_bytes (0: 256) of each buffer. Copies name. */
int mr_hex_logger_add(struct mr_ctx *ctx, enum mr_place place, const char *name, size_t max_bytes,
		      struct mr_ctx **added);

/* For one channel. A rate of zero is no limit. */
struct mr_rates {
	uint64_t read_bytes_per_second, write_bytes_per_second;
	uint64_t burst_bytes; /* that may pass at once after a lull; 0: a tenth of a second's */
};

/*
 * Slows reads by pausing them. Writes wait their turn, and so does a close behind them; more than
 * 64 KiB waiting makes the channel unwritable, and past 64 MiB they give -ENOBUFS.
 */
int mr_rate_limit_add(struct mr_ctx *ctx, enum mr_place place, const struct mr_rates *rates);

struct mr_off_loop {
	const struct mr_handler *handler;
	void *arg;
	/* Set one. A group gives each channel its next loop, where timers and mr_offload work. */
	struct mr_executor *executor;
	struct mr_group *group;
	/* Waiting in one direction, past which reads pause or writers are told; 0: 256 KiB. */
	size_t window_bytes;
	/* Events cross too. Set it only if they outlive the channel, as the idle events do. */
	bool carries_events;
};

/*
 * Adds a handler that runs elsewhere, one callback at a time and in order, and so may block. It
 * uses its ctx as usual, and handlers that it adds run there too. Borrows the executor or group,
 * the handler and arg until the handler's on_closed. If the executor will take no more tasks, the
 * channel is aborted with its error, and on_closed runs on the channel's loop.
 */
int mr_off_loop_add(struct mr_ctx *ctx, enum mr_place place, const struct mr_off_loop *options);

MR_END_DECLS

#endif
