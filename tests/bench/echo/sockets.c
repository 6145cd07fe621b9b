#include "sockets.h"

#include <err.h>
#include <netinet/tcp.h>
#include <sys/resource.h>

int must(int result, const char *call)
{
	if (result < 0)
		err(2, "%s", call);
	return result;
}

int start_polling(void)
{
	struct rlimit files;

	must(getrlimit(RLIMIT_NOFILE, &files), "getrlimit");
	files.rlim_cur = files.rlim_max;
	must(setrlimit(RLIMIT_NOFILE, &files), "setrlimit");
	return must(epoll_create1(0), "epoll_create1");
}

void watch(int poller, int operation, int fd, uint32_t events, uint64_t tag)
{
	struct epoll_event event = { .events = events, .data.u64 = tag };

	must(epoll_ctl(poller, operation, fd, &event), "epoll_ctl");
}

struct sockaddr_in address_of(uint32_t addr, uint16_t port)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_port = htons(port),
				     .sin_addr.s_addr = htonl(addr) };
}

int bound_socket(int type, uint32_t addr, uint16_t port)
{
	const struct sockaddr_in local = address_of(addr, port);
	const int on = 1;
	int fd = must(socket(AF_INET, type | SOCK_NONBLOCK, 0), "socket");

	if (type == SOCK_STREAM) {
		must(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)), "SO_REUSEADDR");
		must(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)), "TCP_NODELAY");
	}
	must(bind(fd, (const struct sockaddr *)&local, sizeof(local)), "bind");
	return fd;
}
