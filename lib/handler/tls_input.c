/* From ciphertext to the handshake's progress and to plain reads. */
#include <errno.h>
#include <string.h>

#include <openssl/err.h>

#include "buf/heap.h"
#include "channel/pipeline.h"
#include "handler/tls_connection.h"

#define MAX_RENEGOTIATIONS 8

static bool wants_input(const struct mr_tls_connection *connection)
{
	return !connection->error && !connection->has_ended_input &&
	       mr_is_open(connection->wire.ctx);
}

void mr_tls_shake_hands(struct mr_tls_connection *connection)
{
	struct mr_ctx *ctx = connection->wire.ctx;

	ERR_clear_error();
	connection->wire.is_starved = false;
	connection->is_ready = SSL_do_handshake(connection->ssl) == 1;
	if (!connection->is_ready && !connection->wire.is_starved)
		mr_tls_fail_in_openssl(connection);
	mr_flush(ctx);
	if (!connection->is_ready)
		return;
	mr_timer_cancel(mr_ctx_loop(ctx), &connection->handshake_timer);
	mr_tls_release_output(connection);
	if (!connection->error)
		mr_fire_event(ctx, &mr_tls_ready);
}

void mr_tls_read_complete(struct mr_ctx *ctx)
{
	struct mr_tls_connection *connection = mr_ctx_arg(ctx);

	if (!connection->has_fired_read)
		return;
	connection->has_fired_read = false;
	mr_fire_read_complete(ctx);
}

static void end_input(struct mr_tls_connection *connection)
{
	connection->has_ended_input = true;
	mr_tls_read_complete(connection->wire.ctx);
	if (mr_is_open(connection->wire.ctx))
		mr_fire_eof(connection->wire.ctx);
}

static void take_stop(struct mr_tls_connection *connection)
{
	if (connection->wire.is_starved)
		return;
	if (SSL_get_shutdown(connection->ssl) & SSL_RECEIVED_SHUTDOWN &&
	    ERR_GET_LIB(ERR_peek_last_error()) != ERR_LIB_SSL)
		end_input(connection);
	else
		mr_tls_fail_in_openssl(connection);
}

/* No back-pressure applies to such answers. In TLS 1.2 they are refusals to renegotiate. */
static void send_answers(struct mr_tls_connection *connection)
{
	mr_flush(connection->wire.ctx);
	if (SSL_version(connection->ssl) == TLS1_2_VERSION &&
	    ++connection->renegotiations > MAX_RENEGOTIATIONS)
		mr_tls_fail(connection, -EPROTO, "the peer keeps asking to renegotiate");
}

/* Returns whether there are plain bytes to read. */
static bool complete_record(struct mr_tls_connection *connection)
{
	uint8_t first;
	size_t len;

	connection->wire.is_starved = connection->wire.has_written = false;

	bool is_complete = SSL_peek_ex(connection->ssl, &first, 1, &len);
	bool has_answered = connection->wire.has_written;

	if (!is_complete)
		take_stop(connection);
	if (unlikely(has_answered) && !connection->error)
		send_answers(connection);
	return is_complete && !connection->error;
}

/* Fires one read, if the input completes a record. */
static void open_record(struct mr_tls_connection *connection)
{
	if (!complete_record(connection))
		return;

	SSL *ssl = connection->ssl;
	size_t len = SSL_pending(ssl);
	struct mr_heap_part *plain = mr_heap_new(len);

	if (!plain || !SSL_read_ex(ssl, plain->data, len, &len)) {
		mr_heap_free(plain);
		mr_tls_fail(connection, -ENOBUFS, "there was no memory for a record");
		return;
	}
	mr_heap_narrow(plain, 0, len);
	connection->has_fired_read = true;
	mr_fire_read(connection->wire.ctx, mr_buf_of_heap(plain));
}

/* Returns how many bytes a pause has left untaken. */
static size_t take_part(struct mr_tls_connection *connection, const struct mr_buf *part)
{
	struct mr_tls_wire *wire = &connection->wire;

	wire->input = mr_buf_data(part);
	wire->input_len = mr_buf_part_len(part);
	while (wire->input_len && wants_input(connection) && !mr_is_paused_after(wire->ctx)) {
		if (connection->is_ready)
			open_record(connection);
		else
			mr_tls_shake_hands(connection);
	}

	size_t left = wants_input(connection) ? wire->input_len : 0;

	wire->input_len = 0;
	return left;
}

/* Takes buf, which is NULL if it could not be made. */
static void hold(struct mr_tls_connection *connection, struct mr_buf *buf)
{
	if (!buf || mr_buf_chain(&connection->unopened, buf) < 0)
		mr_tls_fail(connection, -ENOBUFS, "there was no memory for what had arrived");
	connection->wire.ctx->delays_eof = true;
	/* Or each resumption by a later handler would bring a burst, and use one record of it. */
	mr_pause_reads(connection->wire.ctx);
}

static void take(struct mr_tls_connection *connection, struct mr_buf *buf)
{
	size_t offset = 0, left = 0;

	for (const struct mr_buf *part = buf; part && !left; part = mr_buf_next_part(part)) {
		left = take_part(connection, part);
		offset += mr_buf_part_len(part) - left;
	}
	if (left)
		hold(connection, mr_buf_slice(buf, offset, mr_buf_len(buf) - offset));
	mr_buf_free(buf);
}

void mr_tls_read(struct mr_ctx *ctx, struct mr_buf *buf)
{
	struct mr_tls_connection *connection = mr_ctx_arg(ctx);

	if (connection->unopened)
		hold(connection, buf);
	else
		take(connection, buf);
	mr_tls_tell_failure(connection);
}

void mr_tls_resume(struct mr_ctx *ctx)
{
	struct mr_tls_connection *connection = mr_ctx_arg(ctx);
	struct mr_buf *held = connection->unopened;

	if (!held || mr_is_paused_after(ctx))
		return;
	connection->unopened = NULL;
	take(connection, held);
	mr_tls_read_complete(ctx);
	mr_tls_tell_failure(connection);
	if (connection->unopened)
		return;
	ctx->delays_eof = false;
	mr_resume_reads(ctx);
}

static bool is_between_records(const SSL *ssl)
{
	return !SSL_has_pending(ssl) && strcmp(SSL_rstate_string(ssl), "RH") == 0;
}

void mr_tls_eof(struct mr_ctx *ctx)
{
	struct mr_tls_connection *connection = mr_ctx_arg(ctx);

	if (!wants_input(connection))
		return;
	if (!connection->is_ready)
		mr_tls_fail(connection, -ECONNABORTED, "the peer left during the handshake");
	else if (connection->tls->allows_missing_close_notify &&
		 is_between_records(connection->ssl))
		end_input(connection);
	else
		mr_tls_fail(connection, -ECONNABORTED, "the stream ended without close_notify");
	mr_tls_tell_failure(connection);
}
