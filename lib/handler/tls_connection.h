/* One channel's TLS: the handler's arg. Between callbacks it holds heap memory, and no mbuf. */
#ifndef MR_HANDLER_TLS_CONNECTION_H
#define MR_HANDLER_TLS_CONNECTION_H

#include <millrace/timer.h>

#include "handler/tls_context.h"
#include "handler/tls_sessions.h"
#include "handler/tls_wire.h"

#define MR_TLS_RECORD_BYTES SSL3_RT_MAX_PLAIN_LENGTH

/* In this order: each includes the one before. */
enum mr_tls_wish { MR_TLS_NOTHING, MR_TLS_FLUSH, MR_TLS_SHUTDOWN, MR_TLS_CLOSE };

struct mr_tls_connection {
	struct mr_tls_wire wire;
	SSL *ssl;
	struct mr_tls *tls;
	bool is_ready, has_ended_input, has_fired_read;
	/* Both streams are whole. A peer that has gone may still reset our close_notify. */
	bool is_complete;
	/* What later handlers have asked for, which waits for the handshake. */
	enum mr_tls_wish wish;
	int error, untold_error;
	unsigned renegotiations;
	const char *failure;
	/* Each is NULL when empty. */
	struct mr_buf *unsealed; /* plain, waiting for a flush, a full record or the handshake */
	struct mr_buf *unopened; /* ciphertext, waiting for reads to be resumed */
	struct mr_timer handshake_timer;
	char *alpn, *peer_subject; /* made when first asked for */
	struct mr_tls_server_id server[]; /* a client has one */
};

/* Ends the channel. Later handlers hear of it from mr_tls_tell_failure, or as it closes. */
void mr_tls_fail(struct mr_tls_connection *connection, int error, const char *why);
/* The same, for whatever made an OpenSSL call fail. */
void mr_tls_fail_in_openssl(struct mr_tls_connection *connection);
/* Never from an operation, which must not call back. */
void mr_tls_tell_failure(struct mr_tls_connection *connection);

/* Input. */

/* Takes the handshake as far as the input allows. */
void mr_tls_shake_hands(struct mr_tls_connection *connection);
void mr_tls_read(struct mr_ctx *ctx, struct mr_buf *buf);
void mr_tls_read_complete(struct mr_ctx *ctx);
void mr_tls_resume(struct mr_ctx *ctx);
void mr_tls_eof(struct mr_ctx *ctx);

/* Output. */

int mr_tls_admit(struct mr_ctx *ctx, size_t len);
int mr_tls_take(struct mr_ctx *ctx, const uint8_t *bytes, size_t len);
void mr_tls_flush(struct mr_ctx *ctx);
void mr_tls_shutdown_output(struct mr_ctx *ctx);
void mr_tls_close(struct mr_ctx *ctx);
/* Does what has waited for the handshake. */
void mr_tls_release_output(struct mr_tls_connection *connection);

#endif
