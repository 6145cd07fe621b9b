#include "exec/wait_set.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "exec/wait.h"

void mr_wait_set_init(struct mr_wait_set *set)
{
	*set = (struct mr_wait_set){ .epoll_fd = -1, .wake_fd = -1 };
}

int mr_wait_set_open(struct mr_wait_set *set)
{
	set->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return set->wake_fd < 0 ? -errno : mr_wait_set_rebuild(set);
}

void mr_wait_set_close(struct mr_wait_set *set)
{
	if (set->epoll_fd >= 0)
		close(set->epoll_fd);
	if (set->wake_fd >= 0)
		close(set->wake_fd);
	mr_wait_set_init(set);
}

static int enrol(int epoll_fd, int fd)
{
	struct epoll_event event = { .events = EPOLLIN };

	return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0 ? -errno : 0;
}

int mr_wait_set_add(struct mr_wait_set *set, int fd)
{
	int error;

	if (set->epoll_fd < 0)
		return -ENOTSUP;
	if (set->fd_count == MR_WAIT_SET_MAX_FDS)
		return -ENOSPC;
	error = enrol(set->epoll_fd, fd);
	if (!error)
		set->fds[set->fd_count++] = fd;
	return error;
}

int mr_wait_set_remove(struct mr_wait_set *set, int fd)
{
	for (unsigned i = 0; i < set->fd_count; i++) {
		if (set->fds[i] != fd)
			continue;
		set->fds[i] = set->fds[--set->fd_count];
		epoll_ctl(set->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
		return 0;
	}
	return -ENOENT;
}

int mr_wait_set_rebuild(struct mr_wait_set *set)
{
	int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	unsigned kept = 0;

	if (epoll_fd < 0)
		return -errno;
	for (unsigned i = 0; i < set->fd_count; i++)
		if (enrol(epoll_fd, set->fds[i]) == 0)
			set->fds[kept++] = set->fds[i];
	set->fd_count = kept;
	if (set->epoll_fd >= 0)
		close(set->epoll_fd);
	set->epoll_fd = epoll_fd;
	return 0;
}

/* ppoll, because epoll_wait counts only in milliseconds. */
bool mr_wait_set_wait(struct mr_wait_set *set, uint64_t timeout_ns)
{
	struct pollfd fds[] = { { set->wake_fd, POLLIN, 0 }, { set->epoll_fd, POLLIN, 0 } };
	struct timespec timeout = mr_timespec_of(timeout_ns);
	int ready = ppoll(fds, 2, timeout_ns == MR_NEVER ? NULL : &timeout, NULL);
	eventfd_t wakes;

	if (ready < 0)
		return errno != EINTR;
	return ready > 0 && !(fds[0].revents && eventfd_read(set->wake_fd, &wakes) == 0);
}

void mr_wait_set_wake(const struct mr_wait_set *set)
{
	eventfd_write(set->wake_fd, 1);
}
