/* From plain writes to records. Writes between two flushes share records. */
#include <errno.h>

#include <millrace/tcp.h>

#include "channel/pipeline.h"
#include "handler/tls_connection.h"

/* For what is written before the handshake has ended. */
#define EARLY_HIGH_WATERMARK_BYTES (64 << 10)
#define EARLY_LIMIT_BYTES (1 << 20)

static void seal(struct mr_tls_connection *connection, const void *bytes, size_t len)
{
	if (len && !connection->error && !SSL_write_ex(connection->ssl, bytes, len, &len))
		mr_tls_fail_in_openssl(connection);
}

static size_t unsealed_len(const struct mr_tls_connection *connection)
{
	return connection->unsealed ? mr_buf_len(connection->unsealed) : 0;
}

static void seal_gathered(struct mr_tls_connection *connection)
{
	for (struct mr_buf *part = connection->unsealed; part; part = mr_buf_next_part(part))
		seal(connection, mr_buf_data(part), mr_buf_part_len(part));
	mr_buf_free(connection->unsealed);
	connection->unsealed = NULL;
}

/* Earlier writes may share the record, so a refusal here ends the channel. */
static void gather(struct mr_tls_connection *connection, const uint8_t *bytes, size_t len)
{
	if (!connection->unsealed)
		connection->unsealed = mr_buf_alloc(MR_TLS_RECORD_BYTES);
	if (!connection->unsealed || mr_buf_append(connection->unsealed, bytes, len) < 0)
		mr_tls_fail(connection, -ENOBUFS, "there was no memory for a record");
}

/* Seals or gathers up to a record. Returns how many bytes that was. */
static size_t take_some(struct mr_tls_connection *connection, const uint8_t *bytes, size_t len)
{
	if (!connection->is_ready) {
		gather(connection, bytes, len);
		return len;
	}
	len = RTE_MIN(len, MR_TLS_RECORD_BYTES - unsealed_len(connection));
	if (len == MR_TLS_RECORD_BYTES)
		seal(connection, bytes, len);
	else
		gather(connection, bytes, len);
	if (unsealed_len(connection) == MR_TLS_RECORD_BYTES)
		seal_gathered(connection);
	return len;
}

int mr_tls_admit(struct mr_ctx *ctx, size_t len)
{
	const struct mr_tls_connection *connection = mr_ctx_arg(ctx);
	size_t total = unsealed_len(connection) + len;

	if (connection->error || connection->wish >= MR_TLS_SHUTDOWN ||
	    mr_pipeline_has(ctx->pipeline, MR_PIPELINE_CLOSING))
		return -EPIPE;
	if (connection->is_ready || total <= EARLY_HIGH_WATERMARK_BYTES)
		return 0;
	if (total > EARLY_LIMIT_BYTES)
		return -ENOBUFS;
	mr_ctx_set_congested(ctx, true);
	return 0;
}

int mr_tls_take(struct mr_ctx *ctx, const uint8_t *bytes, size_t len)
{
	struct mr_tls_connection *connection = mr_ctx_arg(ctx);

	for (size_t done = 0; done < len && !connection->error;)
		done += take_some(connection, bytes + done, len - done);
	return connection->error;
}

static bool has_delivered_all(const struct mr_ctx *ctx)
{
	struct mr_tcp_info tcp;

	return mr_tcp_get_info(ctx, &tcp) == 0 && !tcp.unsent_bytes && !tcp.unacknowledged_bytes;
}

static void send_close_notify(struct mr_tls_connection *connection)
{
	if (SSL_get_shutdown(connection->ssl) & SSL_SENT_SHUTDOWN)
		return;
	connection->is_complete =
		connection->has_ended_input && has_delivered_all(connection->wire.ctx);
	if (SSL_shutdown(connection->ssl) < 0)
		mr_tls_fail_in_openssl(connection);
}

static void carry_out(struct mr_tls_connection *connection, enum mr_tls_wish wish)
{
	static void (*const pass_on[])(struct mr_ctx *) = {
		[MR_TLS_FLUSH] = mr_flush,
		[MR_TLS_SHUTDOWN] = mr_shutdown_output,
		[MR_TLS_CLOSE] = mr_close,
	};

	seal_gathered(connection);
	if (!connection->error && wish >= MR_TLS_SHUTDOWN)
		send_close_notify(connection);
	if (wish != MR_TLS_NOTHING)
		pass_on[wish](connection->wire.ctx);
}

void mr_tls_release_output(struct mr_tls_connection *connection)
{
	mr_ctx_set_congested(connection->wire.ctx, false);
	carry_out(connection, connection->wish);
}

static void ask_for(struct mr_ctx *ctx, enum mr_tls_wish wish)
{
	struct mr_tls_connection *connection = mr_ctx_arg(ctx);

	if (wish > connection->wish)
		connection->wish = wish;
	if (connection->is_ready)
		carry_out(connection, wish);
	else if (wish == MR_TLS_CLOSE && !connection->unsealed)
		mr_close(ctx);
}

void mr_tls_flush(struct mr_ctx *ctx)
{
	ask_for(ctx, MR_TLS_FLUSH);
}

void mr_tls_shutdown_output(struct mr_ctx *ctx)
{
	ask_for(ctx, MR_TLS_SHUTDOWN);
}

void mr_tls_close(struct mr_ctx *ctx)
{
	ask_for(ctx, MR_TLS_CLOSE);
}
