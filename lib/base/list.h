/* A circular, doubly linked list whose links live inside the listed objects. */
#ifndef MR_BASE_LIST_H
#define MR_BASE_LIST_H

#include <stdbool.h>

#include <millrace/base.h>

/* Both a list's head and an element's link. */
struct mr_list {
	struct mr_list *next, *prev;
};

static inline void mr_list_init(struct mr_list *list)
{
	list->next = list->prev = list;
}

static inline bool mr_list_is_empty(const struct mr_list *list)
{
	return list->next == list;
}

static inline void mr_list_insert_before(struct mr_list *place, struct mr_list *link)
{
	link->next = place;
	link->prev = place->prev;
	place->prev->next = link;
	place->prev = link;
}

static inline void mr_list_append(struct mr_list *list, struct mr_list *link)
{
	mr_list_insert_before(list, link);
}

/* Leaves link as an empty list, so removing it again does no harm. */
static inline void mr_list_remove(struct mr_list *link)
{
	link->prev->next = link->next;
	link->next->prev = link->prev;
	mr_list_init(link);
}

#endif
