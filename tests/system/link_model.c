#include "link_model.h"

#include <err.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define NS_PER_MS 1e6

void direction_init(struct direction *way, const struct link_settings *settings, unsigned index)
{
	uint32_t seed = settings->seed;

	*way = (struct direction){ .settings = settings, .random = { index, seed, seed >> 16 } };
	STAILQ_INIT(&way->on_time);
	STAILQ_INIT(&way->late);
}

static bool happens(struct direction *way, double percent)
{
	return erand48(way->random) * 100 < percent;
}

/* False if the packet is not one that may be marked. */
static bool mark_congestion(struct frame *frame)
{
	struct ether_header *ethernet = (struct ether_header *)frame->bytes;
	struct iphdr ip;

	if (frame->len < ETHER_HDR_LEN + sizeof(ip) || ethernet->ether_type != htons(ETHERTYPE_IP))
		return false;
	memcpy(&ip, ethernet + 1, sizeof(ip));
	if (IPTOS_ECN(ip.tos) == IPTOS_ECN_NOT_ECT)
		return false;

	/* RFC 1624. */
	uint32_t sum = (uint16_t)~ntohs(ip.check) + IPTOS_ECN_CE - IPTOS_ECN(ip.tos);

	ip.tos |= IPTOS_ECN_CE;
	ip.check = htons(~(sum + (sum >> 16)));
	memcpy(ethernet + 1, &ip, sizeof(ip));
	return true;
}

/* False if the queue is full. */
static bool wait_for_the_wire(struct direction *way, size_t len, uint64_t now_ns)
{
	const struct link_settings *settings = way->settings;

	if (way->busy_until_ns < now_ns)
		way->busy_until_ns = now_ns;
	if (!settings->mbit)
		return true;
	if (way->busy_until_ns - now_ns > settings->queue_ms * NS_PER_MS)
		return false;
	way->busy_until_ns += (uint64_t)(len * 8e3 / settings->mbit);
	return true;
}

static void carry(struct direction *way, const uint8_t *bytes, size_t len)
{
	const struct link_settings *settings = way->settings;
	struct frame *frame = malloc(sizeof(*frame) + len);
	bool late = happens(way, settings->reorder);
	double delay_ms = settings->delay_ms + (late ? settings->reorder_ms : 0);
	struct frames *frames = late ? &way->late : &way->on_time;

	if (!frame)
		err(1, "cannot hold a frame");
	frame->due_ns = way->busy_until_ns + (uint64_t)(delay_ms * NS_PER_MS);
	frame->len = len;
	memcpy(frame->bytes, bytes, len);
	way->marked += happens(way, settings->mark) && mark_congestion(frame);
	way->reordered += late;
	if (len - ETHER_HDR_LEN > way->longest)
		way->longest = len - ETHER_HDR_LEN;
	STAILQ_INSERT_TAIL(frames, frame, next);
}

void direction_offer(struct direction *way, const uint8_t *bytes, size_t len, uint64_t now_ns)
{
	way->offered++;
	if (way->settings->mtu && len > way->settings->mtu + ETHER_HDR_LEN)
		way->too_long++;
	else if (happens(way, way->settings->loss))
		way->lost++;
	else if (!wait_for_the_wire(way, len, now_ns))
		way->overflowed++;
	else
		carry(way, bytes, len);
}

static uint64_t first_due_ns(const struct frames *frames)
{
	return STAILQ_EMPTY(frames) ? UINT64_MAX : STAILQ_FIRST(frames)->due_ns;
}

static struct frames *soonest(struct direction *way)
{
	return first_due_ns(&way->late) < first_due_ns(&way->on_time) ? &way->late : &way->on_time;
}

uint64_t direction_due_ns(struct direction *way)
{
	return first_due_ns(soonest(way));
}

struct frame *direction_take(struct direction *way)
{
	struct frames *frames = soonest(way);
	struct frame *frame = STAILQ_FIRST(frames);

	STAILQ_REMOVE_HEAD(frames, next);
	return frame;
}
