/*
 * Copies of the frames that one loop receives and sends, for another thread to read. While it is
 * attached, a capture stands between the loop and its ports; otherwise nothing does.
 */
#ifndef MR_STACK_CAPTURE_H
#define MR_STACK_CAPTURE_H

#include "stack/stack.h"

/* More than any frame, even one that the NIC is to segment. */
#define MR_CAPTURE_MAX_BYTES 131072

struct bpf_program;
struct mr_capture;

struct mr_captured {
	uint64_t unix_ns;
	uint32_t len, kept_len;
	uint8_t bytes[];
};

/* Any thread. Borrows filter. NULL if memory is short. Destroy it only while it is detached. */
struct mr_capture *mr_capture_create(struct mr_stack *stack, const struct bpf_program *filter,
				     uint32_t snap_bytes);
void mr_capture_destroy(struct mr_capture *capture);

/* The loop's thread, or any once the loop has terminated. One capture at a time. */
void mr_capture_attach(struct mr_capture *capture);
void mr_capture_detach(struct mr_capture *capture);

/* Any thread. Later copies should wait, or an answer could be shown before what it answers. */
uint64_t mr_capture_complete_until_ns(const struct mr_capture *capture);

/* The one reading thread. The oldest copy, or NULL; it is borrowed until mr_capture_advance. */
const struct mr_captured *mr_capture_peek(const struct mr_capture *capture);
void mr_capture_advance(struct mr_capture *capture);

/* Any thread. Frames that passed the filter when there was no room for a copy. */
uint64_t mr_capture_missed(const struct mr_capture *capture);

#endif
