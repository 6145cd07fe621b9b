/* The BIO through which OpenSSL reads what has arrived, and writes to the channel. */
#ifndef MR_HANDLER_TLS_WIRE_H
#define MR_HANDLER_TLS_WIRE_H

#include <openssl/bio.h>

#include <millrace/channel.h>

/* The BIO's data. */
struct mr_tls_wire {
	struct mr_ctx *ctx;
	/* Lent to OpenSSL, which copies what it takes. */
	const uint8_t *input;
	size_t input_len;
	bool is_starved; /* it asked for more than there was */
	bool has_written; /* since it was last cleared */
	int write_error;
};

/* The caller owns it. NULL without memory. */
BIO_METHOD *mr_tls_wire_method(void);

#endif
