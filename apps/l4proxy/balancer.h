/* Chooses upstreams, and knows which are down. All lcores share one, and use it only to connect. */
#ifndef L4PROXY_BALANCER_H
#define L4PROXY_BALANCER_H

#include <stdatomic.h>

#include <millrace/address.h>

#define MAX_UPSTREAMS 1024

enum policy { ROUND_ROBIN, LEAST_CONNECTIONS };

struct upstream {
	struct mr_endpoint endpoint;
	atomic_uint connections;
	_Atomic uint64_t retry_at_ns; /* 0 while it is up */
	atomic_bool has_refused; /* its last failure was a reset, so asking again costs no wait */
};

struct balancer {
	enum policy policy;
	uint32_t retry_ms;
	atomic_size_t turn;
	size_t count;
	struct upstream upstreams[MAX_UPSTREAMS];
};

/* One client's way through the upstreams. Zero it to begin. */
struct search {
	uint16_t first, steps;
};

/* The next upstream to try, or NULL when none is left. Give it back with balancer_release. */
struct upstream *balancer_next(struct balancer *balancer, struct search *search, uint64_t now_ns);
void balancer_release(struct upstream *upstream);

/* How a try went. */
void balancer_note_success(struct upstream *upstream);
void balancer_note_failure(const struct balancer *balancer, struct upstream *upstream, int error,
			   uint64_t now_ns);

#endif
