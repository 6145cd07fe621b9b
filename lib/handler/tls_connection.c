/* A TLS connection's beginning, failure and end. */
#include "handler/tls_connection.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <millrace/log.h>

#include "channel/byte_sink.h"
#include "channel/pipeline.h"
#include "handler/bridge.h"

const char mr_tls_ready;

void mr_tls_fail(struct mr_tls_connection *connection, int error, const char *why)
{
	if (connection->error)
		return;
	connection->error = connection->untold_error = error;
	connection->failure = why;
	/* These two come with an alert, which tells the peer why. */
	if (error == -EPROTO || error == -EKEYREJECTED)
		mr_close(connection->wire.ctx);
	else
		mr_abort(connection->wire.ctx);
}

void mr_tls_fail_in_openssl(struct mr_tls_connection *connection)
{
	bool is_rejection =
		ERR_GET_LIB(ERR_peek_last_error()) == ERR_LIB_SSL &&
		ERR_GET_REASON(ERR_peek_last_error()) == SSL_R_CERTIFICATE_VERIFY_FAILED;
	const char *reason = mr_tls_take_reason();

	if (connection->wire.write_error == -EPIPE)
		/* The channel is ending already, and the transport knows why. */
		connection->error = -EPIPE;
	if (connection->wire.write_error)
		mr_tls_fail(connection, connection->wire.write_error,
			    "a record could not be queued");
	else if (is_rejection)
		mr_tls_fail(connection, -EKEYREJECTED,
			    X509_verify_cert_error_string(SSL_get_verify_result(connection->ssl)));
	else
		mr_tls_fail(connection, -EPROTO, reason);
}

void mr_tls_tell_failure(struct mr_tls_connection *connection)
{
	int error = connection->untold_error;

	connection->untold_error = 0;
	if (error)
		mr_fire_error(connection->wire.ctx, error);
}

static int time_out(struct mr_task *task)
{
	struct mr_tls_connection *connection =
		MR_CONTAINER_OF(task, struct mr_tls_connection, handshake_timer.task);

	mr_tls_fail(connection, -ETIMEDOUT, "the handshake took too long");
	/* Also for a peer that has failed the handshake and does not take the alert. */
	mr_abort(connection->wire.ctx);
	return 0;
}

static void begin(struct mr_ctx *ctx)
{
	struct mr_tls_connection *connection = mr_ctx_arg(ctx);
	int error = mr_timer_start(mr_ctx_loop(ctx), &connection->handshake_timer,
				   connection->tls->handshake_timeout_ns);

	connection->wire.ctx = ctx;
	if (error) {
		mr_tls_fail(connection, error, "the handshake's timer could not be started");
		return;
	}
	if (connection->tls->is_server)
		return;
	connection->server->port = mr_remote_endpoint(ctx).port;
	mr_tls_sessions_offer(connection->tls->sessions, connection->ssl);
	mr_tls_shake_hands(connection);
}

/* A channel reports one failure: the first. */
static void pass_error(struct mr_ctx *ctx, int error)
{
	const struct mr_tls_connection *connection = mr_ctx_arg(ctx);

	if (!connection->failure && !(connection->is_complete && error == -ECONNRESET))
		mr_fire_error(ctx, error);
}

static void free_connection(struct mr_tls_connection *connection)
{
	SSL_free(connection->ssl);
	mr_buf_free(connection->unsealed);
	mr_buf_free(connection->unopened);
	free(connection->alpn);
	free(connection->peer_subject);
	free(connection);
}

static void end(struct mr_ctx *ctx)
{
	struct mr_tls_connection *connection = mr_ctx_arg(ctx);

	mr_tls_tell_failure(connection);
	mr_timer_cancel(mr_ctx_loop(ctx), &connection->handshake_timer);
	free_connection(connection);
}

static const struct mr_byte_sink sink = {
	.handler = {
		.on_open = begin,
		.on_closed = end,
		.on_read = mr_tls_read,
		.on_read_complete = mr_tls_read_complete,
		.on_eof = mr_tls_eof,
		.on_resume = mr_tls_resume,
		.on_error = pass_error,
		.write = mr_byte_sink_write,
		.flush = mr_tls_flush,
		.shutdown_output = mr_tls_shutdown_output,
		.close = mr_tls_close,
	},
	.admit = mr_tls_admit,
	.take = mr_tls_take,
};

static bool expect_server(struct mr_tls_connection *connection, const char *name)
{
	SSL *ssl = connection->ssl;
	X509_VERIFY_PARAM *checks = SSL_get0_param(ssl);
	struct mr_ip_addr addr;

	memcpy(connection->server->name, name, strlen(name) + 1);
	SSL_set_connect_state(ssl);
	if (!SSL_set_app_data(ssl, connection->server))
		return false;
	/* An address is never sent as a name: RFC 6066, 3. */
	if (mr_ip_addr_parse(&addr, name) == 0)
		return X509_VERIFY_PARAM_set1_ip_asc(checks, name);
	X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
	return X509_VERIFY_PARAM_set1_host(checks, name, 0) && SSL_set_tlsext_host_name(ssl, name);
}

static bool set_up(struct mr_tls_connection *connection, const char *server_name)
{
	connection->ssl = SSL_new(connection->tls->contexts[0]);

	BIO *bio = connection->ssl ? BIO_new(connection->tls->wire_method) : NULL;

	if (!bio)
		return false;
	BIO_set_data(bio, &connection->wire);
	SSL_set_bio(connection->ssl, bio, bio);
	if (server_name)
		return expect_server(connection, server_name);
	SSL_set_accept_state(connection->ssl);
	return true;
}

/* OpenSSL would take an empty name as "check none", and a leading dot as "any below this". */
static bool is_server_name(const char *name)
{
	return name && *name && *name != '.' && strlen(name) < MR_TLS_NAME_BYTES;
}

/* The handshake's timer needs a loop, which a handler on a pool lacks. */
static bool is_stream_on_a_loop(const struct mr_ctx *ctx)
{
	return ctx->pipeline->transport->write_bytes && mr_ctx_loop(ctx);
}

int mr_tls_add(struct mr_ctx *ctx, struct mr_tls *tls, const char *server_name)
{
	if (!tls || !is_stream_on_a_loop(ctx) ||
	    (tls->is_server ? server_name != NULL : !is_server_name(server_name)))
		return -EINVAL;
	if (mr_bridge_is_temporary(ctx)) {
		mr_log(MR_LOG_ERROR, "TLS added by a login handler would end with the login, and "
				     "leave the rest in the clear; add it before mr_login_gate");
		return -ENOTSUP;
	}

	struct mr_tls_connection *connection =
		calloc(1, sizeof(*connection) + (server_name ? sizeof(*connection->server) : 0));

	if (!connection)
		return -ENOMEM;
	connection->tls = tls;
	connection->handshake_timer.task.run = time_out;

	int error = set_up(connection, server_name)
			    ? mr_handler_add(ctx, MR_BEFORE, &sink.handler, connection,
					     &connection->wire.ctx)
			    : -ENOMEM;

	if (error) {
		ERR_clear_error();
		free_connection(connection);
	}
	return error;
}

static char *copy_alpn(const SSL *ssl)
{
	const uint8_t *name;
	unsigned len;

	SSL_get0_alpn_selected(ssl, &name, &len);
	return len ? strndup((const char *)name, len) : NULL;
}

static char *copy_peer_subject(const SSL *ssl)
{
	const X509 *certificate = SSL_get0_peer_certificate(ssl);

	if (!certificate || SSL_get_verify_mode(ssl) == SSL_VERIFY_NONE)
		return NULL;

	BIO *text = BIO_new(BIO_s_mem());
	char *bytes, *subject = NULL;

	if (text &&
	    X509_NAME_print_ex(text, X509_get_subject_name(certificate), 0, XN_FLAG_RFC2253) >= 0) {
		long len = BIO_get_mem_data(text, &bytes);

		subject = strndup(len ? bytes : "", len);
	}
	BIO_free(text);
	return subject;
}

int mr_tls_get_info(struct mr_ctx *ctx, struct mr_tls_info *info)
{
	while (ctx && ctx->handler != &sink.handler)
		ctx = ctx->prev;
	if (!ctx)
		return -ENOENT;

	struct mr_tls_connection *connection = mr_ctx_arg(ctx);
	const SSL *ssl = connection->ssl;

	*info = (struct mr_tls_info){ .failure = connection->failure };
	if (!connection->is_ready)
		return 0;
	if (!connection->alpn)
		connection->alpn = copy_alpn(ssl);
	if (!connection->peer_subject)
		connection->peer_subject = copy_peer_subject(ssl);
	info->is_ready = true;
	info->is_resumed = SSL_session_reused(ssl);
	info->version = SSL_get_version(ssl);
	info->cipher = SSL_get_cipher_name(ssl);
	info->server_name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
	info->alpn = connection->alpn;
	info->peer_subject = connection->peer_subject;
	return 0;
}
