/*
 * The kernel baseline: a TCP and UDP echo server on 127.0.0.1 port 7, on one thread. It spins
 * rather than sleeps, as its rivals do, makes one read and one write per event, takes datagrams in
 * batches, and holds no memory for a connection unless a write came up short.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "sockets.h"
#include "workload.h"

enum { DATAGRAM_BURST = 64, DATAGRAM_BYTES = 2048, UDP_QUEUE_BYTES = 4 << 20 };

/* An event's tag is its descriptor, or while a write is unfinished, the address of this. */
struct unsent {
	int fd;
	size_t start, end;
	char bytes[];
};

static const uint64_t TAG_IS_UNSENT = UINT64_C(1) << 63;
static int poller;

static void accept_all(int listener)
{
	int fd;

	while ((fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK)) >= 0)
		watch(poller, EPOLL_CTL_ADD, fd, EPOLLIN, fd);
	if (errno != EAGAIN && errno != ECONNABORTED)
		must(-1, "accept4");
}

/* Reading stops until the rest has gone. */
static void keep_unsent(int fd, const char *bytes, size_t size)
{
	struct unsent *rest = malloc(sizeof(*rest) + size);

	if (!rest) {
		close(fd);
		return;
	}
	*rest = (struct unsent){ .fd = fd, .end = size };
	memcpy(rest->bytes, bytes, size);
	watch(poller, EPOLL_CTL_MOD, fd, EPOLLOUT, (uintptr_t)rest | TAG_IS_UNSENT);
}

/* Returns how much was taken, or -1 once the connection has been closed. */
static ssize_t send_some(int fd, const char *bytes, size_t size)
{
	ssize_t sent = send(fd, bytes, size, MSG_NOSIGNAL);

	if (sent < 0 && errno == EAGAIN)
		return 0;
	if (sent < 0)
		close(fd);
	return sent;
}

static void send_unsent(struct unsent *rest)
{
	ssize_t sent = send_some(rest->fd, rest->bytes + rest->start, rest->end - rest->start);

	if (sent >= 0) {
		rest->start += sent;
		if (rest->start < rest->end)
			return;
		watch(poller, EPOLL_CTL_MOD, rest->fd, EPOLLIN, rest->fd);
	}
	free(rest);
}

static void echo_stream(int fd)
{
	static char bytes[READ_BYTES];
	ssize_t size = recv(fd, bytes, sizeof(bytes), 0);

	if (size <= 0) {
		if (size == 0 || errno != EAGAIN)
			close(fd);
		return;
	}

	ssize_t sent = send_some(fd, bytes, size);

	if (sent >= 0 && sent < size)
		keep_unsent(fd, bytes + sent, size - sent);
}

static void echo_datagrams(int fd)
{
	static char bytes[DATAGRAM_BURST][DATAGRAM_BYTES];
	struct sockaddr_in peers[DATAGRAM_BURST];
	struct iovec pieces[DATAGRAM_BURST];
	struct mmsghdr messages[DATAGRAM_BURST];

	for (int i = 0; i < DATAGRAM_BURST; i++) {
		pieces[i] = (struct iovec){ bytes[i], DATAGRAM_BYTES };
		messages[i].msg_hdr = (struct msghdr){ .msg_name = &peers[i],
						       .msg_namelen = sizeof(peers[i]),
						       .msg_iov = &pieces[i],
						       .msg_iovlen = 1 };
	}

	int n = recvmmsg(fd, messages, DATAGRAM_BURST, 0, NULL);

	for (int i = 0; i < n; i++)
		pieces[i].iov_len = messages[i].msg_len;
	if (n > 0)
		sendmmsg(fd, messages, n, 0);
}

int main(void)
{
	const int queue_bytes = UDP_QUEUE_BYTES;
	int listener = bound_socket(SOCK_STREAM, INADDR_LOOPBACK, SERVER_PORT);
	int udp = bound_socket(SOCK_DGRAM, INADDR_LOOPBACK, SERVER_PORT);

	/* The default queue holds fewer datagrams than the client keeps outstanding. */
	if (setsockopt(udp, SOL_SOCKET, SO_RCVBUFFORCE, &queue_bytes, sizeof(queue_bytes)) < 0)
		setsockopt(udp, SOL_SOCKET, SO_RCVBUF, &queue_bytes, sizeof(queue_bytes));
	must(listen(listener, SOMAXCONN), "listen");
	poller = start_polling();
	watch(poller, EPOLL_CTL_ADD, listener, EPOLLIN, listener);
	watch(poller, EPOLL_CTL_ADD, udp, EPOLLIN, udp);
	puts("ready");
	fflush(stdout);

	for (;;) {
		struct epoll_event events[EVENT_BURST];
		int n = epoll_wait(poller, events, EVENT_BURST, 0);

		for (int i = 0; i < n; i++) {
			uint64_t tag = events[i].data.u64;

			if (tag & TAG_IS_UNSENT)
				send_unsent((struct unsent *)(uintptr_t)(tag & ~TAG_IS_UNSENT));
			else if ((int)tag == listener)
				accept_all(listener);
			else if ((int)tag == udp)
				echo_datagrams(udp);
			else
				echo_stream((int)tag);
		}
	}
}
