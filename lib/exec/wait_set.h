/* The descriptors that can end a loop's sleep: its own wake-up, and those that it watches. */
#ifndef MR_EXEC_WAIT_SET_H
#define MR_EXEC_WAIT_SET_H

#include <millrace/clock.h>

enum { MR_WAIT_SET_MAX_FDS = 64 };

struct mr_wait_set {
	int epoll_fd, wake_fd;
	unsigned fd_count;
	int fds[MR_WAIT_SET_MAX_FDS];
};

/* Leaves set closed. Only an open set can wait. */
void mr_wait_set_init(struct mr_wait_set *set);
int mr_wait_set_open(struct mr_wait_set *set);
void mr_wait_set_close(struct mr_wait_set *set);

int mr_wait_set_add(struct mr_wait_set *set, int fd);
int mr_wait_set_remove(struct mr_wait_set *set, int fd);

/* Moves to a new epoll instance, leaving behind descriptors that have been closed. */
int mr_wait_set_rebuild(struct mr_wait_set *set);

/* Returns false if the time passed, a signal came or it was woken: true for any other cause. */
bool mr_wait_set_wait(struct mr_wait_set *set, uint64_t timeout_ns);

/* Any thread. */
void mr_wait_set_wake(const struct mr_wait_set *set);

#endif
