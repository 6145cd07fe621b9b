#include "plan.h"

#include <errno.h>
#include <stdlib.h>

#include <millrace/log.h>

#define SECONDS_PER_DAY (24 * 3600)
#define MAX_SIZE (1 << 20)
#define MAX_DATAGRAM 65507
/* A payload is a window on the noise, at one of this many places: few enough to stay in cache. */
#define PLACES 4093

struct plan plan = {
	.conns = 64,
	.size = 64,
	.seconds = 10,
	.timeout_ms = 1000,
	.connect_timeout_ms = 10000,
};

static const char *parse_target(void *arg, const char *value)
{
	struct mr_endpoint *to = arg;

	if (mr_endpoint_parse(to, value) || !to->port || mr_ip_addr_is_any(&to->addr))
		return "an address and a port, such as 192.0.2.2:7 or [2001:db8::2]:7";
	return NULL;
}

const struct mr_option plan_options[] = {
	{ "to", "ADDR:PORT", "the echo server to load", .parse = parse_target, .arg = &plan.to },
	{ "conns", "N", "connections, or UDP flows [64]", .number = &plan.conns, .min = 1,
	  .max = 1 << 24 },
	{ "size", "BYTES", "of each request [64]", .number = &plan.size, .min = 1,
	  .max = MAX_SIZE },
	{ "seconds", "N", "how long to measure [10]", .number = &plan.seconds, .min = 1,
	  .max = 30 * SECONDS_PER_DAY },
	{ "udp", NULL, "send datagrams", .flag = &plan.is_udp },
	{ "rate", "N", "requests a second in all, whether or not replies keep up",
	  .number = &plan.rate, .min = 1, .max = 1000000000 },
	{ "churn", NULL, "open a new connection for each request", .flag = &plan.churns },
	{ "timeout", "MS", "the wait for a datagram's reply, and for the last replies [1000]",
	  .number = &plan.timeout_ms, .min = 1, .max = SECONDS_PER_DAY * 1000 },
	{ "connect-timeout", "MS", "the wait for the server at the start [10000]",
	  .number = &plan.connect_timeout_ms, .min = 1, .max = SECONDS_PER_DAY * 1000 },
	{ "json", NULL, "print only the result on standard output, as JSON",
	  .flag = &plan.prints_json },
	{ 0 },
};

static const char *find_fault(void)
{
	if (!plan.to.port)
		return "no server to load; give --to ADDR:PORT";
	if (plan.churns && (plan.is_udp || plan.rate))
		return "--churn is a closed loop of TCP connections; leave out --udp and --rate";
	if (plan.is_udp && (plan.size < STAMP_BYTES || plan.size > MAX_DATAGRAM))
		return "--size must be from 8 to 65507 with --udp";
	return NULL;
}

int plan_complete(void *unused)
{
	const char *fault = find_fault();

	(void)unused;
	if (!fault && !(plan.noise = malloc(PLACES + plan.size)))
		fault = "no memory for the requests; lower --size";
	if (fault) {
		mr_log(MR_LOG_ERROR, "%s", fault);
		return -EINVAL;
	}

	unsigned short state[3] = { 0 };

	for (size_t i = 0; i < PLACES + plan.size; i++)
		plan.noise[i] = (uint32_t)jrand48(state) >> 24;
	return 0;
}

const uint8_t *plan_payload(uint32_t flow_id, uint64_t number)
{
	return plan.noise + (flow_id + number * 1021) % PLACES;
}

uint64_t plan_due_ns(uint32_t flow_id, uint64_t number)
{
	return (uint64_t)((double)(number * plan.conns + flow_id) * MR_NS_PER_SEC / plan.rate);
}
