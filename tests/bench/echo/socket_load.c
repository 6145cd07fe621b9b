/*
 * The workloads of load.c through kernel sockets, against an echo server at 127.0.0.1 port 7.
 * Here a "frame" is a read. Arguments, output and exit status are load.c's, without EAL.
 */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "clock.h"
#include "sockets.h"
#include "workload.h"

#define FIRST_ADDR (INADDR_LOOPBACK + ADDR_STEP)
#define RESEND_NS 256e6

struct client {
	int fd;
	uint32_t id;
	uint32_t snd_nxt; /* bytes put in line to be sent */
	uint32_t unsent; /* of those, what the socket has not yet taken */
	uint32_t echo_seq, echo_pos; /* the message now coming back, and how much of it has come */
	bool queued, awaits_room, closing;
	bool heard; /* since the last sweep */
};

static struct client *clients;
static int poller;

static void enqueue(uint32_t id)
{
	struct client *c = &clients[id & line.mask];

	if (!c->queued) {
		c->queued = true;
		line.slots[line.tail++ & line.mask] = id & line.mask;
	}
}

/* Only stamps are written: the pattern between them stays in place. */
static uint8_t outgoing[BULK_MESSAGES * MSS];

static void send_unsent(struct client *c)
{
	uint32_t messages = (c->unsent + work.size - 1) / work.size, span = messages * work.size;

	for (uint32_t at = 0; at < span; at += work.size) {
		uint32_t stamp = htonl(stamp_of(c->id, c->snd_nxt - span + at));

		memcpy(outgoing + at, &stamp, STAMP);
	}

	ssize_t sent = send(c->fd, outgoing + span - c->unsent, c->unsent, MSG_NOSIGNAL);

	if (sent >= 0 || errno != EAGAIN)
		c->unsent -= must((int)sent, "send");
	if (c->awaits_room != (c->unsent > 0)) {
		c->awaits_room = c->unsent > 0;
		watch(poller, EPOLL_CTL_MOD, c->fd, EPOLLIN | (c->awaits_room ? EPOLLOUT : 0),
		      c->id);
	}
}

static void send_messages(struct client *c, uint32_t messages)
{
	c->snd_nxt += messages * work.size;
	c->unsent += messages * work.size;
	line.on_wire += messages;
	send_unsent(c);
}

static void open_client(uint32_t id)
{
	const struct sockaddr_in server = address_of(INADDR_LOOPBACK, SERVER_PORT);
	int fd = bound_socket(work.mode == UDP ? SOCK_DGRAM : SOCK_STREAM,
			      FIRST_ADDR + (id >> PORT_BITS) * ADDR_STEP, PORTS | id % PORTS);
	struct client *c = &clients[id & line.mask];

	*c = (struct client){ .fd = fd, .id = id, .heard = true };
	if (connect(fd, (const struct sockaddr *)&server, sizeof(server)) < 0 &&
	    errno != EINPROGRESS)
		must(-1, "connect");
	watch(poller, EPOLL_CTL_ADD, fd, EPOLLIN, id);
	send_messages(c, 1);
}

static void message_returned(struct client *c)
{
	c->echo_seq += work.size;
	c->echo_pos = 0;
	line.on_wire--;
	if (work.mode == CHURN) {
		c->closing = true;
		must(shutdown(c->fd, SHUT_WR), "shutdown");
	} else if (work.phase == LOADING) {
		count.done++;
		if (times_round_trips())
			workload_note_echo(now_ns());
		enqueue(c->id);
	} else {
		workload_settle();
	}
}

static void take_bytes(struct client *c, const uint8_t *data, uint32_t len)
{
	bool deep = ++count.rx_frames % DEEP_EVERY == 0;

	c->heard = true;
	while (len) {
		uint32_t n = len < work.size - c->echo_pos ? len : work.size - c->echo_pos;

		if (c->echo_seq == c->snd_nxt ||
		    piece_is_wrong(data, c->echo_pos, n, stamp_of(c->id, c->echo_seq), deep)) {
			errors.payload++;
			return;
		}
		data += n;
		len -= n;
		c->echo_pos += n;
		if (c->echo_pos == work.size)
			message_returned(c);
	}
}

static void receive(struct client *c)
{
	static uint8_t bytes[READ_BYTES];
	ssize_t len = recv(c->fd, bytes, sizeof(bytes), 0);

	if (len < 0 && errno == EAGAIN)
		return;
	if (must((int)len, "recv")) {
		take_bytes(c, bytes, len);
		return;
	}
	if (!c->closing)
		fail("the server closed a connection");
	count.done++;
	close(c->fd);
	open_client(successor_of(c->id));
}

static void serve_line(void)
{
	while (someone_may_send()) {
		struct client *c = &clients[line.slots[line.head++ & line.mask]];

		c->queued = false;
		send_messages(c, (work.depth - (c->snd_nxt - c->echo_seq)) / work.size);
	}
}

/* A datagram is lost if the server's queue is full. */
static void resend_lost_datagrams(void)
{
	for (struct client *c = clients; c < clients + work.started; c++) {
		if (!c->heard && c->echo_seq != c->snd_nxt) {
			count.retransmits++;
			c->unsent = work.size;
			send_unsent(c);
		}
		c->heard = c->echo_seq == c->snd_nxt;
	}
}

static int poll_once(void)
{
	struct epoll_event events[EVENT_BURST];
	int n = epoll_wait(poller, events, EVENT_BURST, 0);

	for (int i = 0; i < n; i++) {
		struct client *c = &clients[events[i].data.u64 & line.mask];

		if (events[i].events & EPOLLOUT)
			send_unsent(c);
		if (events[i].events & ~EPOLLOUT)
			receive(c);
	}
	serve_line();
	return n;
}

static double poll_for(double seconds)
{
	static double next_sweep;
	double start = now_ns(), now = start;

	while (now < start + seconds * 1e9) {
		double then = now;
		int events = poll_once();

		if (work.mode == UDP && now >= next_sweep) {
			next_sweep = now + RESEND_NS;
			resend_lost_datagrams();
		}
		now = now_ns();
		count.polls++;
		count.idle_polls += !events;
		count.idle_ticks += events ? 0 : now - then;
	}
	return (now - start) / 1e9;
}

int main(int argc, char **argv)
{
	workload_parse(argc, argv);
	clients = calloc(line.mask + 1, sizeof(*clients));
	line.slots = calloc(line.mask + 1, sizeof(*line.slots));
	if (!clients || !line.slots)
		fail("no memory for the connections");
	for (size_t i = 0; i < BULK_MESSAGES; i++)
		memcpy(outgoing + i * work.size, pattern, work.size);
	poller = start_polling();
	return workload_run(&(struct generator){ .open = open_client,
						 .poll_for = poll_for,
						 .enqueue = enqueue,
						 .ticks_per_second = 1e9 });
}
