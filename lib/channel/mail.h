/* Events and operations that wait their turn, with their buffers moved off the port's memory. */
#ifndef MR_CHANNEL_MAIL_H
#define MR_CHANNEL_MAIL_H

#include <millrace/channel.h>

enum mr_letter_kind {
	MR_LETTER_READ,
	MR_LETTER_READ_COMPLETE,
	MR_LETTER_EOF,
	MR_LETTER_ERROR,
	MR_LETTER_EVENT,
	MR_LETTER_OPEN, /* no handler can fire this, so delivering it does nothing */
	/* The rest are operations. */
	MR_LETTER_WRITE,
	MR_LETTER_FLUSH,
	MR_LETTER_SHUTDOWN_OUTPUT,
	MR_LETTER_CLOSE,
	MR_LETTER_ABORT,
};

struct mr_letter {
	enum mr_letter_kind kind;
	int error;
	struct mr_buf *buf;
	const void *event;
	struct mr_letter *next;
};

/* Zero is empty. */
struct mr_mail {
	struct mr_letter *first, *last;
	size_t cost_bytes;
};

/* A letter is charged for its own memory too, so that empty ones cannot pile up unseen. */
static inline size_t mr_letter_cost(const struct mr_letter *letter)
{
	return 128 + (letter->buf ? mr_buf_len(letter->buf) : 0);
}

static inline bool mr_letter_is_operation(const struct mr_letter *letter)
{
	return letter->kind >= MR_LETTER_WRITE;
}

/* A copy on the heap, or NULL. Takes the buffer, even on failure. */
struct mr_letter *mr_letter_new(struct mr_letter letter);

/* Takes letter, which came from mr_letter_new. */
void mr_mail_append(struct mr_mail *mail, struct mr_letter *letter);

/* Both of those. -ENOBUFS. */
int mr_mail_post(struct mr_mail *mail, struct mr_letter letter);

/* Gives the caller the first letter, and its buffer. False if there is none. */
bool mr_mail_take(struct mr_mail *mail, struct mr_letter *letter);

void mr_mail_clear(struct mr_mail *mail);

/* Takes the buffer. Fires the event, or does the operation, from ctx. */
void mr_letter_deliver(const struct mr_letter *letter, struct mr_ctx *ctx);

#endif
