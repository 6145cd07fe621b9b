/* Joins each client to an upstream, on the client's own lcore. */
#ifndef L4PROXY_RELAY_H
#define L4PROXY_RELAY_H

#include <millrace/tls.h>

#include "balancer.h"

struct proxy {
	struct balancer balancer;
	struct mr_tls *tls; /* NULL: clients speak plain TCP */
	uint32_t connect_timeout_ms;
	bool sends_proxy_header;
	_Atomic uint64_t quiet_until_ns; /* for warnings that clients can provoke */
};

/* The listener's handler. Its arg is the proxy. */
extern const struct mr_handler relay_client;

#endif
