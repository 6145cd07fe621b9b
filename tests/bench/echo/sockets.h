/* What the kernel baseline's server and client share. */
#ifndef MR_BENCH_SOCKETS_H
#define MR_BENCH_SOCKETS_H

#include <netinet/in.h>
#include <stdint.h>
#include <sys/epoll.h>

enum { EVENT_BURST = 256, READ_BYTES = 65536 };

/* Returns result, or if it is negative, names the call and its errno and exits. */
int must(int result, const char *call);

/* Takes all the descriptors that the hard limit allows, and returns an epoll descriptor. */
int start_polling(void);

void watch(int poller, int operation, int fd, uint32_t events, uint64_t tag);

struct sockaddr_in address_of(uint32_t addr, uint16_t port);

/* A non-blocking socket, without Nagle's delay, bound to this address in host order. */
int bound_socket(int type, uint32_t addr, uint16_t port);

#endif
