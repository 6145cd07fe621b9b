/* The master's care of its ports while loops run: links, restarts, and whether RSS is right. */
#ifndef MR_RUNTIME_PORT_WATCH_H
#define MR_RUNTIME_PORT_WATCH_H

#include <millrace/task.h>

#include "runtime/host.h"

/* Brings one loop into line with the watch. */
struct mr_port_errand {
	struct mr_task task;
	struct mr_port_watch *watch;
	unsigned loop;
	uint32_t keepable_owed;
};

struct mr_port_watch {
	struct mr_host *host;
	uint64_t next_check_ns, next_restart_ns;
	uint64_t frames_before, misses_before;

	/* The master touches the rest only while no errand is out. */
	atomic_uint errands_out;
	uint32_t paused_ports;
	struct mr_port_errand errands[MR_MAX_LOOPS];
};

/* The watch must outlast the loops. */
void mr_port_watch_init(struct mr_port_watch *watch, struct mr_host *host);

/* The master's thread, every few milliseconds. It blocks for as long as a restart takes. */
void mr_port_watch_tick(struct mr_port_watch *watch, uint64_t now_ns);

#endif
