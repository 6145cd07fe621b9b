/* Turns options into OpenSSL contexts, and chooses among them by name. */
#include "handler/tls_context.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <millrace/log.h>

#include "handler/tls_files.h"
#include "handler/tls_sessions.h"
#include "handler/tls_wire.h"

#define DEFAULT_HANDSHAKE_TIMEOUT_MS 10000
/* Forward secrecy and authenticated encryption, as in TLS 1.3. */
#define DEFAULT_TLS12_CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20"

const char *mr_tls_take_reason(void)
{
	unsigned long error = ERR_peek_error();
	const char *reason = ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error))
						     : ERR_reason_error_string(error);

	ERR_clear_error();
	return reason ? reason : "unknown cause";
}

static int refuse(const char *why)
{
	mr_log(MR_LOG_ERROR, "%s", why);
	return -EINVAL;
}

static int no_memory(void)
{
	mr_log(MR_LOG_ERROR, "cannot set up TLS: %s", mr_tls_take_reason());
	return -ENOMEM;
}

static int choose_identity(SSL *ssl, int *alert, void *arg)
{
	const struct mr_tls *tls = arg;
	const char *name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);

	for (size_t i = 0; name && i < tls->context_count; i++) {
		X509 *certificate = SSL_CTX_get0_certificate(tls->contexts[i]);

		if (X509_check_host(certificate, name, 0, 0, NULL) != 1)
			continue;
		if (SSL_set_SSL_CTX(ssl, tls->contexts[i]))
			break;
		*alert = SSL_AD_INTERNAL_ERROR;
		return SSL_TLSEXT_ERR_ALERT_FATAL;
	}
	return SSL_TLSEXT_ERR_OK;
}

static int choose_protocol(SSL *ssl, const uint8_t **chosen, uint8_t *chosen_len,
			   const uint8_t *offered, unsigned offered_len, void *arg)
{
	const struct mr_tls *tls = arg;

	(void)ssl;
	return SSL_select_next_proto((uint8_t **)chosen, chosen_len, tls->alpn, tls->alpn_len,
				     offered, offered_len) == OPENSSL_NPN_NEGOTIATED
		       ? SSL_TLSEXT_ERR_OK
		       : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static int encode_alpn(struct mr_tls *tls, const char *list)
{
	for (const char *name = list; name;) {
		size_t len = strcspn(name, ", ");

		if (!len || len > UINT8_MAX || name[len] == ' ' ||
		    tls->alpn_len + 1 + len > sizeof(tls->alpn)) {
			mr_log(MR_LOG_ERROR,
			       "ALPN list \"%s\": expected names of 1 to 255 bytes with commas and "
			       "no "
			       "spaces between them, under %d bytes in all",
			       list, MR_TLS_MAX_ALPN_BYTES);
			return -EINVAL;
		}
		tls->alpn[tls->alpn_len] = len;
		memcpy(tls->alpn + tls->alpn_len + 1, name, len);
		tls->alpn_len += 1 + len;
		name = name[len] ? name + len + 1 : NULL;
	}
	return 0;
}

static int set_ciphers(SSL_CTX *context, int (*set)(SSL_CTX *, const char *), const char *list)
{
	if (!list || set(context, list))
		return 0;
	mr_log(MR_LOG_ERROR, "cipher list \"%s\": %s; `openssl ciphers` lists the names", list,
	       mr_tls_take_reason());
	return -EINVAL;
}

static int set_protocol(SSL_CTX *context, const struct mr_tls_options *options)
{
	const char *tls12 = options->tls12_ciphers ? options->tls12_ciphers : DEFAULT_TLS12_CIPHERS;
	int error = set_ciphers(context, SSL_CTX_set_cipher_list, tls12);

	/* A stricter least version in the system's configuration stands. */
	if (options->only_version == MR_TLS_1_3)
		SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
	else if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
		SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
	if (options->only_version == MR_TLS_1_2)
		SSL_CTX_set_max_proto_version(context, TLS1_2_VERSION);
	SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
	/* Otherwise each idle connection keeps 33 KiB. */
	SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
	return error ? error
		     : set_ciphers(context, SSL_CTX_set_ciphersuites, options->tls13_ciphers);
}

static int set_up_server(struct mr_tls *tls, SSL_CTX *context, const struct mr_tls_options *options)
{
	/* Without one, OpenSSL resumes no session that has a client certificate. */
	static const uint8_t session_context[] = "millrace";
	int demand = options->client_certificate_optional ? 0 : SSL_VERIFY_FAIL_IF_NO_PEER_CERT;

	/* Tickets alone: they work on any lcore, with no lock and no table for a flood to fill. */
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_session_id_context(context, session_context, sizeof(session_context));
	/* Send the chain that is in the file, without building one in every handshake. */
	SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
	SSL_CTX_set_tlsext_servername_callback(context, choose_identity);
	SSL_CTX_set_tlsext_servername_arg(context, tls);
	if (tls->alpn_len)
		SSL_CTX_set_alpn_select_cb(context, choose_protocol, tls);
	if (!options->ca_file)
		return 0;
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER | demand, NULL);
	SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(options->ca_file));
	return mr_tls_load_roots(context, options->ca_file);
}

static int set_up_client(struct mr_tls *tls, SSL_CTX *context, const struct mr_tls_options *options)
{
	tls->sessions = mr_tls_sessions_create(context);
	if (!tls->sessions || SSL_CTX_set_alpn_protos(context, tls->alpn, tls->alpn_len))
		return no_memory();
	if (options->insecure_skip_verify)
		return 0;
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	if (options->ca_file)
		return mr_tls_load_roots(context, options->ca_file);
	return SSL_CTX_set_default_verify_paths(context) ? 0 : no_memory();
}

static int add_context(struct mr_tls *tls, const struct mr_tls_options *options)
{
	SSL_CTX *context = SSL_CTX_new(tls->is_server ? TLS_server_method() : TLS_client_method());
	size_t index = tls->context_count;

	if (!context)
		return no_memory();
	tls->contexts[tls->context_count++] = context;

	int error = set_protocol(context, options);

	if (!error && options->identity_count)
		error = mr_tls_load_identity(context, &options->identities[index]);
	if (error)
		return error;
	return tls->is_server ? set_up_server(tls, context, options)
			      : set_up_client(tls, context, options);
}

static int check(const struct mr_tls_options *options, bool is_server)
{
	if ((unsigned)options->only_version > MR_TLS_1_3)
		return refuse("only_version must be an mr_tls_version");
	if (options->identity_count ? !options->identities : is_server)
		return refuse("TLS has no certificate and key; set identities and identity_count");
	if (!is_server && options->identity_count > 1)
		return refuse("a TLS client has at most one identity; make a client for each");
	if (options->client_certificate_optional && !(is_server && options->ca_file))
		return refuse("client_certificate_optional is for a server that has a ca_file");
	if (options->insecure_skip_verify && (is_server || options->ca_file))
		return refuse("insecure_skip_verify is for a client that has no ca_file");
	return 0;
}

static int create(struct mr_tls **made, const struct mr_tls_options *options, bool is_server)
{
	static const struct mr_tls_options defaults;

	*made = NULL;
	if (!options)
		options = &defaults;

	size_t count = options->identity_count ? options->identity_count : 1;
	uint32_t timeout_ms = options->handshake_timeout_ms;
	int error = check(options, is_server);

	if (error)
		return error;

	struct mr_tls *tls = calloc(1, sizeof(*tls) + count * sizeof(tls->contexts[0]));

	if (!tls)
		return no_memory();
	ERR_clear_error();
	tls->is_server = is_server;
	tls->allows_missing_close_notify = options->allow_missing_close_notify;
	tls->handshake_timeout_ns =
		(timeout_ms ? timeout_ms : DEFAULT_HANDSHAKE_TIMEOUT_MS) * MR_NS_PER_MS;
	tls->wire_method = mr_tls_wire_method();
	error = tls->wire_method ? encode_alpn(tls, options->alpn) : no_memory();
	while (!error && tls->context_count < count)
		error = add_context(tls, options);
	if (error)
		mr_tls_destroy(tls);
	else
		*made = tls;
	return error;
}

int mr_tls_create_server(struct mr_tls **tls, const struct mr_tls_options *options)
{
	return create(tls, options, true);
}

int mr_tls_create_client(struct mr_tls **tls, const struct mr_tls_options *options)
{
	return create(tls, options, false);
}

void mr_tls_destroy(struct mr_tls *tls)
{
	if (!tls)
		return;
	for (size_t i = 0; i < tls->context_count; i++)
		SSL_CTX_free(tls->contexts[i]);
	mr_tls_sessions_destroy(tls->sessions);
	BIO_meth_free(tls->wire_method);
	free(tls);
}
