#include "channel/mail.h"

#include <errno.h>
#include <stdlib.h>

#include "channel/pipeline.h"

struct mr_letter *mr_letter_new(struct mr_letter letter)
{
	if (letter.buf && !(letter.buf = mr_buf_keep(letter.buf)))
		return NULL;

	struct mr_letter *copy = malloc(sizeof(*copy));

	if (copy)
		*copy = letter;
	else
		mr_buf_free(letter.buf);
	return copy;
}

void mr_mail_append(struct mr_mail *mail, struct mr_letter *letter)
{
	letter->next = NULL;
	*(mail->first ? &mail->last->next : &mail->first) = letter;
	mail->last = letter;
	mail->cost_bytes += mr_letter_cost(letter);
}

int mr_mail_post(struct mr_mail *mail, struct mr_letter letter)
{
	struct mr_letter *copy = mr_letter_new(letter);

	if (!copy)
		return -ENOBUFS;
	mr_mail_append(mail, copy);
	return 0;
}

bool mr_mail_take(struct mr_mail *mail, struct mr_letter *letter)
{
	struct mr_letter *first = mail->first;

	if (!first)
		return false;
	*letter = *first;
	mail->first = first->next;
	mail->cost_bytes -= mr_letter_cost(first);
	free(first);
	return true;
}

void mr_mail_clear(struct mr_mail *mail)
{
	struct mr_letter letter;

	while (mr_mail_take(mail, &letter))
		mr_buf_free(letter.buf);
}

void mr_letter_deliver(const struct mr_letter *letter, struct mr_ctx *ctx)
{
	static void (*const plain[])(struct mr_ctx *) = {
		[MR_LETTER_READ_COMPLETE] = mr_fire_read_complete,
		[MR_LETTER_EOF] = mr_fire_eof,
		[MR_LETTER_FLUSH] = mr_flush,
		[MR_LETTER_SHUTDOWN_OUTPUT] = mr_shutdown_output,
		[MR_LETTER_CLOSE] = mr_close,
		[MR_LETTER_ABORT] = mr_abort,
	};

	if (letter->kind == MR_LETTER_WRITE)
		mr_ctx_check_write(ctx, mr_write(ctx, letter->buf));
	else if (letter->kind == MR_LETTER_READ)
		mr_fire_read(ctx, letter->buf);
	else if (letter->kind == MR_LETTER_ERROR)
		mr_fire_error(ctx, letter->error);
	else if (letter->kind == MR_LETTER_EVENT)
		mr_fire_event(ctx, letter->event);
	else if (plain[letter->kind])
		plain[letter->kind](ctx);
}
