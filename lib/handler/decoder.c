/*
 * What every framer shares: gathering bytes until there is a frame, and stopping when told to.
 * Whatever is held is on the heap, and grows with what has arrived, not with what is claimed.
 */
#include <millrace/framers.h>

#include <errno.h>

#include "buf/heap.h"
#include "channel/mail.h"
#include "channel/pipeline.h"

/* Growing in long steps spares a large frame most of the copying that doubling would cost. */
#define GROWTH_FACTOR 16
#define LEAST_PEEK_BYTES ((size_t)128)

struct decoding {
	int (*find_cut)(void *state, const uint8_t *bytes, size_t len, struct mr_cut *cut);
	void *state;
	size_t max_bytes;
	bool has_stopped;
	/* The start of the next frame, or NULL, and what is known of it. */
	struct mr_heap_part *held;
	struct mr_cut cut;
	/* Reads that wait while a later handler pauses, and how much of the first has been used. */
	struct mr_mail waiting;
	size_t used_of_first;
};

struct input {
	const uint8_t *bytes;
	size_t len;
};

static void consume(struct input *input, size_t len)
{
	input->bytes += len;
	input->len -= len;
}

static inline int ask(struct decoding *decoding, const uint8_t *bytes, size_t len)
{
	struct mr_cut *cut = &decoding->cut;

	len = RTE_MIN(len, decoding->max_bytes);

	int error = decoding->find_cut(decoding->state, bytes, len, cut);

	if (unlikely(error < 0))
		return error;
	cut->seen = len;
	if (unlikely(cut->size ? cut->size > decoding->max_bytes : len == decoding->max_bytes))
		return -EMSGSIZE;
	if (unlikely(cut->size &&
		     (cut->skip_front > cut->size || cut->skip_back > cut->size - cut->skip_front)))
		return -EBADMSG;
	return 0;
}

static int hold(struct decoding *decoding, const uint8_t *bytes, size_t len)
{
	struct mr_heap_part *old = decoding->held;

	if (!old || mr_heap_tailroom(old) < len) {
		size_t needed = len + (old ? old->len : 0);
		size_t most = decoding->cut.size ? decoding->cut.size : decoding->max_bytes;
		struct mr_heap_part *larger =
			mr_heap_new(RTE_MAX(needed, RTE_MIN(most, GROWTH_FACTOR * needed)));

		if (!larger)
			return -ENOBUFS;
		if (old)
			mr_heap_append(larger, old->data, old->len);
		mr_heap_free(old);
		decoding->held = larger;
	}
	return mr_heap_append(decoding->held, bytes, len);
}

static inline size_t frame_len(const struct mr_cut *cut)
{
	return cut->size - cut->skip_front - cut->skip_back;
}

static inline int pass_copy(struct mr_ctx *ctx, const struct mr_cut *cut, const uint8_t *bytes)
{
	if (unlikely(cut->is_dropped))
		return 0;

	struct mr_buf *frame = mr_buf_from(bytes + cut->skip_front, frame_len(cut));

	if (unlikely(!frame))
		return -ENOBUFS;
	mr_fire_read(ctx, frame);
	return 0;
}

static inline int step_in_place(struct mr_ctx *ctx, struct decoding *decoding, struct input *input)
{
	const struct input before = *input;

	decoding->cut = (struct mr_cut){ 0 };

	int error = ask(decoding, input->bytes, input->len);

	if (unlikely(error))
		return error;
	if (!decoding->cut.size || decoding->cut.size > input->len) {
		consume(input, input->len);
		return hold(decoding, before.bytes, before.len);
	}
	consume(input, decoding->cut.size);
	return pass_copy(ctx, &decoding->cut, before.bytes);
}

static int pass_held(struct mr_ctx *ctx, struct decoding *decoding)
{
	struct mr_heap_part *held = decoding->held;
	const struct mr_cut cut = decoding->cut;
	const uint8_t *bytes = held->data;

	decoding->cut = (struct mr_cut){ 0 };
	/* A decoder that looks ahead can end a frame short of what is held. */
	if (held->len > cut.size) {
		mr_heap_narrow(held, cut.size, held->len - cut.size);
		return pass_copy(ctx, &cut, bytes);
	}
	decoding->held = NULL;
	mr_heap_narrow(held, cut.skip_front, frame_len(&cut));
	if (cut.is_dropped)
		mr_heap_free(held);
	else
		mr_fire_read(ctx, mr_buf_of_heap(held));
	return 0;
}

static bool has_unseen(const struct decoding *decoding)
{
	return decoding->held && !decoding->cut.size && decoding->cut.seen < decoding->held->len;
}

/* Of a frame of unknown size, only about as much again is taken, since most may be the next's. */
static size_t bytes_wanted(const struct decoding *decoding)
{
	size_t len = decoding->held->len;

	if (decoding->cut.size)
		return decoding->cut.size - len;
	return has_unseen(decoding)
		       ? 0
		       : RTE_MIN(RTE_MAX(len, LEAST_PEEK_BYTES), decoding->max_bytes - len);
}

static int step_with_held(struct mr_ctx *ctx, struct decoding *decoding, struct input *input)
{
	size_t taken = RTE_MIN(input->len, bytes_wanted(decoding));
	int error = hold(decoding, input->bytes, taken);
	struct mr_heap_part *held = decoding->held;

	if (!error && !decoding->cut.size) {
		decoding->cut = (struct mr_cut){ .seen = decoding->cut.seen };
		error = ask(decoding, held->data, held->len);
	}
	if (error)
		return error;
	if (!decoding->cut.size || decoding->cut.size > held->len) {
		consume(input, taken);
		return 0;
	}

	size_t given_back = RTE_MIN(taken, held->len - decoding->cut.size);

	mr_heap_narrow(held, 0, held->len - given_back);
	consume(input, taken - given_back);
	return pass_held(ctx, decoding);
}

static inline bool is_over(const struct mr_ctx *ctx, const struct decoding *decoding)
{
	return decoding->has_stopped || mr_pipeline_has(ctx->pipeline, MR_PIPELINE_CLOSING);
}

static void fail(struct mr_ctx *ctx, struct decoding *decoding, int error)
{
	decoding->has_stopped = true;
	mr_fire_error(ctx, error);
	mr_close(ctx);
}

/* Returns how many of the bytes it has used. */
static __attribute__((flatten)) size_t decode(struct mr_ctx *ctx, struct decoding *decoding,
					      const struct mr_buf *part, size_t offset,
					      bool heeds_pause)
{
	struct input input = { mr_buf_data(part), mr_buf_part_len(part) };

	consume(&input, offset);
	while ((input.len || has_unseen(decoding)) && !ctx->is_removed && !is_over(ctx, decoding) &&
	       !(heeds_pause && mr_is_paused_after(ctx))) {
		int error = decoding->held ? step_with_held(ctx, decoding, &input)
					   : step_in_place(ctx, decoding, &input);

		if (unlikely(error))
			fail(ctx, decoding, error);
	}
	return mr_buf_part_len(part) - input.len;
}

/* Takes buf, which may be NULL. */
static void pass_raw(struct mr_ctx *ctx, struct decoding *decoding, struct mr_buf *buf,
		     size_t offset)
{
	if (buf && offset < mr_buf_len(buf) && !is_over(ctx, decoding)) {
		struct mr_buf *rest = mr_buf_slice(buf, offset, mr_buf_len(buf) - offset);

		if (rest)
			mr_fire_read(ctx, rest);
		else
			fail(ctx, decoding, -ENOBUFS);
	}
	mr_buf_free(buf);
}

static void let_go(struct mr_ctx *ctx, struct decoding *decoding)
{
	struct mr_buf *held = mr_buf_of_heap(decoding->held);
	struct mr_letter letter;

	decoding->held = NULL;
	pass_raw(ctx, decoding, held, 0);
	for (; mr_mail_take(&decoding->waiting, &letter); decoding->used_of_first = 0)
		pass_raw(ctx, decoding, letter.buf, decoding->used_of_first);
}

/* While reads wait here it pauses too, or each resumption would bring more than it used. */
static void take_stock(struct mr_ctx *ctx, struct decoding *decoding)
{
	if (unlikely(ctx->is_removed || is_over(ctx, decoding)))
		let_go(ctx, decoding);
	ctx->holds_input = decoding->held || decoding->waiting.first;
	if (decoding->waiting.first)
		mr_pause_reads(ctx);
	else if (unlikely(ctx->is_pausing))
		mr_resume_reads(ctx);
}

static void read_bytes(struct mr_ctx *ctx, struct mr_buf *buf)
{
	struct decoding *decoding = mr_ctx_state(ctx);
	bool is_behind = decoding->waiting.first;

	if (unlikely(mr_buf_next_part(buf))) {
		struct mr_buf *flat = mr_buf_flatten(buf);

		mr_buf_free(buf);
		if (flat)
			read_bytes(ctx, flat);
		else
			fail(ctx, decoding, -ENOBUFS);
		return;
	}
	if (!is_behind)
		decoding->used_of_first = decode(ctx, decoding, buf, 0, true);
	if (!is_behind && decoding->used_of_first == mr_buf_len(buf) && !has_unseen(decoding))
		mr_buf_free(buf);
	else if (mr_mail_post(&decoding->waiting, (struct mr_letter){ .buf = buf }) < 0)
		fail(ctx, decoding, -ENOBUFS);
	take_stock(ctx, decoding);
}

static void catch_up(struct mr_ctx *ctx, struct decoding *decoding, bool heeds_pause)
{
	struct mr_letter letter;

	if (!decoding->waiting.first)
		return;
	while (decoding->waiting.first) {
		const struct mr_buf *first = decoding->waiting.first->buf;

		decoding->used_of_first =
			decode(ctx, decoding, first, decoding->used_of_first, heeds_pause);
		if (decoding->used_of_first < mr_buf_len(first) || has_unseen(decoding))
			break;
		mr_mail_take(&decoding->waiting, &letter);
		mr_buf_free(letter.buf);
		decoding->used_of_first = 0;
	}
	take_stock(ctx, decoding);
	mr_fire_read_complete(ctx);
}

static void resume(struct mr_ctx *ctx)
{
	if (!mr_is_paused_after(ctx))
		catch_up(ctx, mr_ctx_state(ctx), true);
}

/* The channel may end right after this, so nothing can be kept for later. */
static void end_of_stream(struct mr_ctx *ctx)
{
	struct decoding *decoding = mr_ctx_state(ctx);

	catch_up(ctx, decoding, false);
	if (decoding->held && !is_over(ctx, decoding))
		mr_fire_error(ctx, -EBADMSG);
	mr_fire_eof(ctx);
}

/* An earlier handler may delay the close, which must not let more frames through. */
static void stop_and_close(struct mr_ctx *ctx)
{
	((struct decoding *)mr_ctx_state(ctx))->has_stopped = true;
	mr_close(ctx);
}

static void end(struct mr_ctx *ctx)
{
	struct decoding *decoding = mr_ctx_state(ctx);
	bool passes_on = ctx->holds_input && !is_over(ctx, decoding);

	let_go(ctx, decoding);
	if (passes_on)
		mr_fire_read_complete(ctx);
	free(decoding->state);
}

static const struct mr_handler handler = {
	.state_bytes = sizeof(struct decoding),
	.on_read = read_bytes,
	.on_resume = resume,
	.on_eof = end_of_stream,
	.on_closed = end,
	.close = stop_and_close,
};

int mr_decoder_add(struct mr_ctx *ctx, enum mr_place place, const struct mr_decoder *decoder,
		   struct mr_ctx **added)
{
	if (!decoder || !decoder->cut || decoder->max_bytes > MR_BUF_MAX_BYTES)
		return -EINVAL;
	if (!mr_pipeline_is_stream(ctx->pipeline))
		return -ENOTSUP;

	struct decoding decoding = {
		.find_cut = decoder->cut,
		.state = decoder->state_bytes ? calloc(1, decoder->state_bytes) : NULL,
		.max_bytes = decoder->max_bytes ? decoder->max_bytes : MR_DEFAULT_MAX_FRAME_BYTES,
	};

	if (decoder->state_bytes && !decoding.state)
		return -ENOMEM;
	if (decoding.state && decoder->state)
		memcpy(decoding.state, decoder->state, decoder->state_bytes);

	int error =
		mr_handler_add_with(ctx, place, &handler, NULL, &decoding, sizeof(decoding), added);

	if (error)
		free(decoding.state);
	return error;
}
