/* A token bucket, for replies that an attacker can provoke. */
#ifndef MR_BASE_RATE_LIMIT_H
#define MR_BASE_RATE_LIMIT_H

#include <millrace/base.h>

/* Zero is a full bucket. */
struct mr_rate_limit {
	uint64_t full_at_ns;
};

static inline bool mr_rate_limit_take(struct mr_rate_limit *limit, uint64_t now_ns,
				      uint32_t per_second, uint32_t burst)
{
	uint64_t cost_ns = MR_NS_PER_SEC / per_second;
	uint64_t full_at_ns = (limit->full_at_ns > now_ns ? limit->full_at_ns : now_ns) + cost_ns;

	if (full_at_ns - now_ns > cost_ns * burst)
		return false;
	limit->full_at_ns = full_at_ns;
	return true;
}

#endif
