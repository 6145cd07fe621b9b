/* What the command line asks for. Nothing changes it once the load has begun. */
#ifndef L4LOAD_PLAN_H
#define L4LOAD_PLAN_H

#include <millrace/runtime.h>

/* A datagram begins with its number. */
#define STAMP_BYTES sizeof(uint64_t)

struct plan {
	struct mr_endpoint to;
	uint32_t conns, size, seconds;
	uint32_t rate; /* requests a second over all flows; 0: a closed loop */
	uint32_t timeout_ms, connect_timeout_ms;
	bool is_udp, churns, prints_json;
	uint8_t *noise;
};

extern struct plan plan;
extern const struct mr_option plan_options[];

/* The runtime's check. Logs what is wrong. */
int plan_complete(void *unused);

/* The bytes of a flow's request. Neighbouring requests and flows differ, so mix-ups show. */
const uint8_t *plan_payload(uint32_t flow_id, uint64_t number);

/* At a fixed rate: how long after the start a flow's request is due. */
uint64_t plan_due_ns(uint32_t flow_id, uint64_t number);

#endif
