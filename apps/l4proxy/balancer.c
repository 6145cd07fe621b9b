#include "balancer.h"

#include <errno.h>
#include <string.h>

#include <millrace/log.h>

static bool is_usable(const struct upstream *upstream, uint64_t now_ns)
{
	return upstream->retry_at_ns <= now_ns;
}

/* An upstream that is down gets one client in each interval, so the others need not wait. */
static bool claim(const struct balancer *balancer, struct upstream *upstream, uint64_t now_ns)
{
	uint64_t due_ns = upstream->retry_at_ns;

	return !due_ns || (due_ns <= now_ns && atomic_compare_exchange_strong(
						       &upstream->retry_at_ns, &due_ns,
						       now_ns + balancer->retry_ms * MR_NS_PER_MS));
}

/* One that is down uses up its turn, or its neighbour would get a double share. */
static size_t next_in_turn(struct balancer *balancer, uint64_t now_ns)
{
	size_t index, skipped = 0;

	do
		index = balancer->turn++ % balancer->count;
	while (!is_usable(&balancer->upstreams[index], now_ns) && ++skipped < balancer->count);
	return index;
}

/* Equals take turns. */
static size_t least_loaded(struct balancer *balancer, uint64_t now_ns)
{
	size_t first = next_in_turn(balancer, now_ns), best = first;

	for (size_t step = 1; step < balancer->count; step++) {
		size_t index = (first + step) % balancer->count;

		if (is_usable(&balancer->upstreams[index], now_ns) &&
		    balancer->upstreams[index].connections < balancer->upstreams[best].connections)
			best = index;
	}
	return best;
}

/* The second lap is for those that refused: one that has just restarted beats having none. */
struct upstream *balancer_next(struct balancer *balancer, struct search *search, uint64_t now_ns)
{
	const size_t count = balancer->count;

	if (!count)
		return NULL;
	if (!search->steps)
		search->first = balancer->policy == ROUND_ROBIN ? next_in_turn(balancer, now_ns)
								: least_loaded(balancer, now_ns);
	while (search->steps < 2 * count) {
		size_t step = search->steps++;
		struct upstream *upstream = &balancer->upstreams[(search->first + step) % count];

		if (step < count ? claim(balancer, upstream, now_ns) : upstream->has_refused) {
			upstream->connections++;
			return upstream;
		}
	}
	return NULL;
}

void balancer_release(struct upstream *upstream)
{
	upstream->connections--;
}

void balancer_note_success(struct upstream *upstream)
{
	char text[MR_ADDRESS_TEXT_BYTES];

	if (upstream->retry_at_ns && atomic_exchange(&upstream->retry_at_ns, 0))
		mr_log(MR_LOG_INFO, "upstream %s is up again",
		       mr_endpoint_format(&upstream->endpoint, text));
}

void balancer_note_failure(const struct balancer *balancer, struct upstream *upstream, int error,
			   uint64_t now_ns)
{
	char text[MR_ADDRESS_TEXT_BYTES];

	upstream->has_refused = error == -ECONNREFUSED;
	if (!atomic_exchange(&upstream->retry_at_ns, now_ns + balancer->retry_ms * MR_NS_PER_MS))
		mr_log(MR_LOG_WARNING, "upstream %s is down: %s%s",
		       mr_endpoint_format(&upstream->endpoint, text), strerror(-error),
		       error == -ENETUNREACH ? "; give a --gateway or a --route to it" : "");
}
