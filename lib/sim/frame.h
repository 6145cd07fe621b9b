/* A frame outside any host: on the link, or waiting in a receive ring. */
#ifndef MR_SIM_FRAME_H
#define MR_SIM_FRAME_H

#include <stdlib.h>
#include <string.h>

#include <rte_ether.h>

#include "base/list.h"

struct mr_sim_frame {
	struct mr_list link;
	uint64_t due_ns;
	const void *sender; /* which does not hear its own broadcast */
	uint32_t len;
	uint8_t bytes[];
};

/* Its bytes are copied if given, and otherwise zeros. Free it with free. NULL if out of memory. */
static inline struct mr_sim_frame *mr_sim_frame_new(const void *bytes, size_t len)
{
	struct mr_sim_frame *frame = malloc(sizeof(*frame) + len);

	if (!frame)
		return NULL;
	*frame = (struct mr_sim_frame){ .len = len };
	if (bytes)
		memcpy(frame->bytes, bytes, len);
	else
		memset(frame->bytes, 0, len);
	return frame;
}

static inline struct mr_sim_frame *mr_sim_frame_of(struct mr_list *link)
{
	return MR_CONTAINER_OF(link, struct mr_sim_frame, link);
}

/* The list's first frame, now the caller's, or NULL. */
static inline struct mr_sim_frame *mr_sim_frame_pop(struct mr_list *list)
{
	struct mr_list *first = list->next;

	if (first == list)
		return NULL;
	list->next = first->next;
	list->next->prev = list;
	return mr_sim_frame_of(first);
}

#endif
