/* The part of a group that a loop also has, as a group of one. */
#ifndef MR_EXEC_GROUP_H
#define MR_EXEC_GROUP_H

#include <stdatomic.h>

#include <millrace/group.h>

struct mr_group {
	struct mr_executor executor;
	struct mr_loop **loops;
	size_t size;
	_Atomic uint64_t turns;
	struct mr_future *termination;
};

/* Borrows loops and termination. */
void mr_group_init(struct mr_group *group, struct mr_loop **loops, size_t size,
		   struct mr_future *termination);

#endif
