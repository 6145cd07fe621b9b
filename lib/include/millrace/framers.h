/*
 * Handlers that cut a stream into frames. Each frame is one read, of one part, fit to hold for any
 * time. The frames are the same however the bytes arrive.
 *
 * A frame over the limit fires -EMSGSIZE, a malformed one -EBADMSG, and the channel closes. A
 * stream that ends inside a frame fires -EBADMSG before on_eof. Frames stop at once when a later
 * handler pauses reads or closes. A framer that is removed passes on the bytes that it holds.
 *
 * Each function is for the channel's thread, copies its options, and places the handler as
 * mr_handler_add does. They fail as it does, or with -EINVAL; a framer on UDP gives -ENOTSUP.
 */
#ifndef MILLRACE_FRAMERS_H
#define MILLRACE_FRAMERS_H

#include <millrace/channel.h>

MR_BEGIN_DECLS

/* A limit counts the whole frame as it is in the stream. Zero means this. */
#define MR_DEFAULT_MAX_FRAME_BYTES ((size_t)1 << 20)
#define MR_MAX_DELIMITER_BYTES 32

struct mr_length_field {
	size_t offset; /* bytes before the field */
	unsigned width; /* 1 to 8; 0: 4 */
	bool is_little_endian;
	/* Added to the field to give how many bytes follow it: -4 if it counts its own four. */
	int32_t adjustment;
	bool keeps_header; /* frames begin with the offset and the field */
	size_t max_bytes;
};

int mr_length_framer_add(struct mr_ctx *ctx, enum mr_place place,
			 const struct mr_length_field *field, struct mr_ctx **added);

/*
 * Puts the field, whose offset must be 0, before each write. A write that the framer with the same
 * options would refuse, or whose length does not fit, gives -EMSGSIZE.
 */
int mr_length_prepender_add(struct mr_ctx *ctx, enum mr_place place,
			    const struct mr_length_field *field, struct mr_ctx **added);

struct mr_delimiter {
	const void *bytes;
	size_t len;
	bool is_kept; /* frames end with it */
	size_t max_bytes;
};

int mr_delimiter_framer_add(struct mr_ctx *ctx, enum mr_place place,
			    const struct mr_delimiter *delimiter, struct mr_ctx **added);

/* Lines end with LF or CR LF, which frames leave out. */
int mr_line_framer_add(struct mr_ctx *ctx, enum mr_place place, size_t max_bytes,
		       struct mr_ctx **added);

int mr_fixed_framer_add(struct mr_ctx *ctx, enum mr_place place, size_t frame_bytes,
			struct mr_ctx **added);

/* Where the next frame ends. It comes zeroed, but for seen. */
struct mr_cut {
	/* How many of the bytes were shown last time, so that a search need not start again. */
	size_t seen;
	/* The frame's length in the stream, as soon as that is known, even if more must arrive. */
	size_t size;
	/* How much of it to leave out at each end, or whether to pass none of it on. */
	size_t skip_front, skip_back;
	bool is_dropped;
};

/* The base of those framers, for your own. */
struct mr_decoder {
	/*
	 * Borrows the bytes so far from the start of a frame: at least one, at most max_bytes.
	 * Returns 0, or a negative errno to fire before closing. Once it has set cut->size, it is
	 * next called for the following frame.
	 */
	int (*cut)(void *state, const uint8_t *bytes, size_t len, struct mr_cut *cut);
	/* Each channel has its own copy, or zeros if state is NULL. */
	const void *state;
	size_t state_bytes;
	size_t max_bytes;
};

int mr_decoder_add(struct mr_ctx *ctx, enum mr_place place, const struct mr_decoder *decoder,
		   struct mr_ctx **added);

MR_END_DECLS

#endif
