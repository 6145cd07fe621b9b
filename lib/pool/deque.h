/* A work-stealing deque (Chase and Lev): its owner works at the bottom, thieves at the top. */
#ifndef MR_POOL_DEQUE_H
#define MR_POOL_DEQUE_H

#include <millrace/fork_join.h>

#include "exec/task_queue.h"

enum { MR_DEQUE_SLOTS = 8192 };

struct mr_deque {
	MR_OWN_LINES _Atomic int64_t top;
	MR_OWN_LINES _Atomic int64_t bottom;
	/* Under its pool's lock. */
	bool has_owner;
	_Atomic(struct mr_subtask *) slots[MR_DEQUE_SLOTS];
};

static inline _Atomic(struct mr_subtask *) *mr_deque_slot(struct mr_deque *deque, int64_t index)
{
	return &deque->slots[(uint64_t)index % MR_DEQUE_SLOTS];
}

static inline int64_t mr_deque_count(const struct mr_deque *deque)
{
	int64_t top = atomic_load(&deque->top);

	return atomic_load(&deque->bottom) - top;
}

/* Owner. The deque is not full. If it was empty, this is also a full barrier. */
static inline void mr_deque_push(struct mr_deque *deque, struct mr_subtask *subtask, bool was_empty)
{
	int64_t bottom = atomic_load_explicit(&deque->bottom, memory_order_relaxed);

	atomic_store_explicit(mr_deque_slot(deque, bottom), subtask, memory_order_relaxed);
	if (was_empty)
		atomic_store(&deque->bottom, bottom + 1);
	else
		atomic_store_explicit(&deque->bottom, bottom + 1, memory_order_release);
}

/* Owner. The newest subtask, or NULL. */
static inline struct mr_subtask *mr_deque_pop(struct mr_deque *deque)
{
	int64_t bottom = atomic_load_explicit(&deque->bottom, memory_order_relaxed) - 1;
	bool is_ours;
	int64_t top;

	/* Claim first and look second, while a thief looks first: one of the two sees the other. */
	atomic_store(&deque->bottom, bottom);
	top = atomic_load(&deque->top);
	is_ours = top < bottom;
	if (unlikely(!is_ours)) {
		is_ours =
			top == bottom && atomic_compare_exchange_strong(&deque->top, &top, top + 1);
		atomic_store_explicit(&deque->bottom, bottom + 1, memory_order_release);
	}
	return is_ours ? atomic_load_explicit(mr_deque_slot(deque, bottom), memory_order_relaxed)
		       : NULL;
}

/* Any thread. The oldest subtask, or NULL if there is none or another thread got it. */
static inline struct mr_subtask *mr_deque_steal(struct mr_deque *deque)
{
	int64_t top = atomic_load(&deque->top);
	struct mr_subtask *subtask;

	if (top >= atomic_load(&deque->bottom))
		return NULL;
	subtask = atomic_load_explicit(mr_deque_slot(deque, top), memory_order_relaxed);
	return atomic_compare_exchange_strong(&deque->top, &top, top + 1) ? subtask : NULL;
}

#endif
