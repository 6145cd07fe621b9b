/*
 * An emulated link between two taps: `near` in the caller's network namespace, and `far` in a new
 * one, which is /proc/PID/ns/net. The taps offer no offloads, so frames are lost singly.
 *
 * usage: link [NAME=NUMBER]...   with the names of struct link_settings
 * It prints `ready`, runs until standard input ends, and prints what it did as JSON.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "../bench/echo/clock.h"
#include "link_model.h"

enum { NEAR, FAR, SIDES };
enum { TAG_AT = 12, TAG_LEN = 4, BATCH = 32 };

static struct link_settings settings = { .queue_ms = 50, .reorder_ms = 2, .seed = 1 };
static struct direction from[SIDES];
static int taps[SIDES];
static unsigned long delivered, wrong_tag;
static uint64_t lateness_ns;

static void parse(const char *word)
{
	static const struct {
		const char *prefix;
		double *value;
	} names[] = {
		{ "mbit=", &settings.mbit },	     { "queue_ms=", &settings.queue_ms },
		{ "delay_ms=", &settings.delay_ms }, { "loss=", &settings.loss },
		{ "reorder=", &settings.reorder },   { "reorder_ms=", &settings.reorder_ms },
		{ "mark=", &settings.mark },	     { "mtu=", &settings.mtu },
		{ "vlan=", &settings.vlan },	     { "seed=", &settings.seed },
	};

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++) {
		size_t len = strlen(names[i].prefix);
		char *end;

		if (strncmp(word, names[i].prefix, len) != 0)
			continue;
		*names[i].value = strtod(word + len, &end);
		if (end != word + len && !*end && *names[i].value >= 0)
			return;
	}
	errx(2, "%s: give NAME=NUMBER, with a name from link_model.h", word);
}

static int make_tap(const char *name)
{
	struct ifreq request = { .ifr_flags = IFF_TAP | IFF_NO_PI };
	int fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK);

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
	if (fd < 0 || ioctl(fd, TUNSETIFF, &request) < 0)
		err(1, "cannot make the tap %s", name);
	return fd;
}

/* Adds or removes the VLAN tag. Returns the new length, or 0 if the tag is not the link's. */
static size_t retag(int side, uint8_t *bytes, size_t len)
{
	unsigned vlan = settings.vlan;
	const uint8_t tag[TAG_LEN] = { 0x81, 0x00, vlan >> 8, vlan & 0xff };
	uint8_t *at = bytes + TAG_AT;

	if (side == FAR) {
		memmove(at + TAG_LEN, at, len - TAG_AT);
		memcpy(at, tag, TAG_LEN);
		return len + TAG_LEN;
	}
	if (len < TAG_AT + TAG_LEN || memcmp(at, tag, TAG_LEN) != 0) {
		wrong_tag++;
		return 0;
	}
	memmove(at, at + TAG_LEN, len - TAG_AT - TAG_LEN);
	return len - TAG_LEN;
}

static void receive(int side)
{
	static uint8_t bytes[UINT16_MAX + TAG_LEN];

	for (int i = 0; i < BATCH; i++) {
		ssize_t len = read(taps[side], bytes, UINT16_MAX);

		if (len < TAG_AT)
			return;
		if (settings.vlan)
			len = retag(side, bytes, len);
		if (len)
			direction_offer(&from[side], bytes, len, now_ns());
	}
}

static void deliver(int side)
{
	for (int i = 0; i < BATCH; i++) {
		uint64_t now = now_ns();

		if (direction_due_ns(&from[side]) > now)
			return;

		struct frame *frame = direction_take(&from[side]);

		/* A tap that is down refuses it. */
		if (write(taps[!side], frame->bytes, frame->len) > 0) {
			delivered++;
			lateness_ns += now - frame->due_ns;
		}
		free(frame);
	}
}

/* Sleeps until there is something to do, and does it. False once standard input has ended. */
static bool turn(void)
{
	struct pollfd fds[] = { { .fd = taps[NEAR], .events = POLLIN },
				{ .fd = taps[FAR], .events = POLLIN },
				{ .fd = STDIN_FILENO, .events = POLLIN } };
	uint64_t near = direction_due_ns(&from[NEAR]), far = direction_due_ns(&from[FAR]);
	uint64_t due = near < far ? near : far, now = now_ns(), wait = due > now ? due - now : 0;
	struct timespec timeout = { wait / 1000000000, wait % 1000000000 };

	ppoll(fds, SIDES + 1, &timeout, NULL);
	for (int side = 0; side < SIDES; side++) {
		if (fds[side].revents)
			receive(side);
		deliver(side);
	}
	return !fds[SIDES].revents;
}

static void report(const char *name, struct direction *way)
{
	printf("\"%s\":{\"offered\":%lu,\"lost\":%lu,\"overflowed\":%lu,\"too_long\":%lu,"
	       "\"reordered\":%lu,\"marked\":%lu,\"longest\":%lu},",
	       name, way->offered, way->lost, way->overflowed, way->too_long, way->reordered,
	       way->marked, way->longest);
	while (direction_due_ns(way) != UINT64_MAX)
		free(direction_take(way));
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		parse(argv[i]);
	for (int side = 0; side < SIDES; side++)
		direction_init(&from[side], &settings, side);
	/* The default slack, 50 us each way, would add a tenth to a round trip of 1 ms. */
	prctl(PR_SET_TIMERSLACK, 1000);

	taps[NEAR] = make_tap("near");
	if (unshare(CLONE_NEWNET) < 0)
		err(1, "cannot make a network namespace");
	taps[FAR] = make_tap("far");
	puts("ready");
	fflush(stdout);

	while (turn())
		;
	putchar('{');
	report("from_near", &from[NEAR]);
	report("from_far", &from[FAR]);
	printf("\"wrong_tag\":%lu,\"mean_lateness_us\":%.0f}\n", wrong_tag,
	       delivered ? lateness_ns / 1e3 / delivered : 0);
	return 0;
}
