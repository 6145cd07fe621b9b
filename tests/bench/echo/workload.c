#include "workload.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { RTT_STEP_NS = 10, RTT_STEPS = 100000 };

struct workload work;
struct line line;
struct counts count;
struct errors errors;
uint8_t pattern[MSS];

static const char *const mode_names[MODES] = { "echo", "bulk", "churn", "idle", "udp", "hold" };
static struct generator generator;
static uint32_t rtt[RTT_STEPS];

void fail(const char *why)
{
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, why);
	exit(2);
}

void workload_parse(int argc, char **argv)
{
	if (argc != 5)
		fail("give echo|bulk|churn|idle|udp|hold CONNS SIZE SECONDS");
	while (work.mode < MODES && strcmp(argv[1], mode_names[work.mode]) != 0)
		work.mode++;

	unsigned long conns = strtoul(argv[2], NULL, 10), size = strtoul(argv[3], NULL, 10);

	work.seconds = strtod(argv[4], NULL);
	if (work.mode == MODES || conns < 1 ||
	    conns > (work.mode == CHURN ? MAX_ON_WIRE : MAX_CONNS) || size < STAMP || size > MSS ||
	    !(work.seconds > 0))
		fail("CONNS is 1 to 16777216 (churn: to 512), SIZE 4 to 1460, SECONDS above 0");
	work.conns = conns;
	work.size = size;
	work.depth = size * (work.mode == BULK ? BULK_MESSAGES : 1);
	while (line.mask < work.conns - 1)
		line.mask = line.mask << 1 | 1;
	for (uint32_t i = STAMP; i < work.size; i++)
		pattern[i] = lrand48();
}

void workload_settle(void)
{
	work.settled++;
	if (work.started < work.conns)
		generator.open(work.started++);
}

void workload_note_echo(uint64_t now_ticks)
{
	static uint64_t last;
	double steps = (now_ticks - last) * (1e9 / RTT_STEP_NS) / generator.ticks_per_second;

	if (last)
		rtt[steps < RTT_STEPS ? (size_t)steps : RTT_STEPS - 1]++;
	last = now_ticks;
}

static void open_first(uint32_t most)
{
	while (work.started < work.conns && work.started < most)
		generator.open(work.started++);
}

static void wait_for_all_echoes(void)
{
	for (unsigned stuck = 0; work.settled < work.conns;) {
		uint32_t settled = work.settled;

		generator.poll_for(0.01);
		stuck = settled == work.settled ? stuck + 1 : 0;
		if (stuck == 1000) {
			fprintf(stderr, "%u of %u connections echoed\n", work.settled, work.conns);
			fail("no progress for 10 s");
		}
	}
}

/* Opens every connection and has one message echoed on it, which proves that it was accepted. */
static void open_all(void)
{
	open_first(MAX_OPENING);
	wait_for_all_echoes();
}

static void queue_all_shuffled(void)
{
	uint32_t *order = calloc(work.conns, sizeof(*order));

	if (!order)
		fail("no memory for the connections");
	for (uint32_t i = 0; i < work.conns; i++) {
		uint32_t j = lrand48() % (i + 1);

		order[i] = order[j];
		order[j] = i;
	}
	for (uint32_t i = 0; i < work.conns; i++)
		generator.enqueue(order[i]);
	free(order);
}

/* A second echo on each, once the last has opened, proves that the server holds them all. */
static void call_the_roll(void)
{
	work.settled = 0;
	queue_all_shuffled();
	wait_for_all_echoes();
}

static bool only_holds(void)
{
	return work.mode == IDLE || work.mode == HOLD;
}

/* Tells the caller that now is the time to read the server's memory use. */
static void hold(const char *mark)
{
	generator.poll_for(0.2);
	puts(mark);
	fflush(stdout);
	generator.poll_for(0.3);
}

/* For 0.5 s, and until every connection has had two turns (5 s at most). */
static void warm_up(void)
{
	work.phase = LOADING;
	for (int i = 0; i < 5 || (i < 50 && count.done < 2 * work.conns); i++)
		generator.poll_for(0.1);
}

static double rtt_percentile_us(double share)
{
	uint64_t total = 0, seen = 0;
	size_t i;

	for (i = 0; i < RTT_STEPS; i++)
		total += rtt[i];
	for (i = 0; i < RTT_STEPS - 1 && (seen += rtt[i]) < total * share; i++)
		;
	return i * RTT_STEP_NS / 1e3;
}

static int report(double seconds)
{
	uint64_t total = errors.payload + errors.checksum + errors.protocol + errors.resets;

	printf("{\"mode\":\"%s\",\"conns\":%u,\"size\":%u,\"per_second\":%.0f,\"gbit_s\":%.3f,"
	       "\"errors\":%" PRIu64,
	       mode_names[work.mode], work.conns, work.size, count.done / seconds,
	       count.done / seconds * work.size * 8e-9, total);
	if (total)
		printf(",\"error_kinds\":{\"payload\":%" PRIu64 ",\"checksum\":%" PRIu64
		       ",\"protocol\":%" PRIu64 ",\"resets\":%" PRIu64 "}",
		       errors.payload, errors.checksum, errors.protocol, errors.resets);
	if (count.flood_frames)
		printf(",\"flood_per_second\":%.0f", count.flood_frames / seconds);
	if (times_round_trips())
		printf(",\"p50_us\":%.2f,\"p99_us\":%.2f", rtt_percentile_us(0.5),
		       rtt_percentile_us(0.99));
	printf(",\"retransmits\":%" PRIu64 ",\"out_of_order\":%" PRIu64 ",\"stalls\":%" PRIu64
	       ",\"frames_each\":%.2f,\"idle_polls\":%.3f,\"idle_time\":%.3f}\n",
	       count.retransmits, count.out_of_order, count.stalls,
	       count.done ? (double)count.rx_frames / count.done : 0,
	       (double)count.idle_polls / count.polls,
	       count.idle_ticks / (seconds * generator.ticks_per_second));
	return total || (!only_holds() && !count.done);
}

int workload_run(const struct generator *chosen)
{
	generator = *chosen;
	if (work.mode == CHURN) {
		open_first(work.conns);
		warm_up();
	} else if (only_holds()) {
		hold("mark empty");
		open_all();
		work.phase = HOLDING;
		if (work.mode == HOLD)
			call_the_roll();
		hold("mark full");
	} else {
		open_all();
		queue_all_shuffled();
		warm_up();
	}
	count = (struct counts){ 0 };
	memset(rtt, 0, sizeof(rtt));
	return report(generator.poll_for(work.seconds));
}
