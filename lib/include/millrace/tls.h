/*
 * TLS 1.2 and 1.3 as a handler, on OpenSSL 3. Later handlers read and write plain bytes.
 *
 * A failure ends the channel, and comes to on_error as:
 *   -EKEYREJECTED  the peer's certificate did not pass
 *   -EPROTO        any other fault in the handshake or a record, or an alert from the peer
 *   -ETIMEDOUT     the handshake took too long
 *   -ECONNABORTED  the stream ended without close_notify, so it may have been cut short
 */
#ifndef MILLRACE_TLS_H
#define MILLRACE_TLS_H

#include <millrace/channel.h>

MR_BEGIN_DECLS

/* A server's or a client's settings, certificates and sessions, shared by all loops. */
struct mr_tls;

enum mr_tls_version { MR_TLS_ANY_VERSION, MR_TLS_1_2, MR_TLS_1_3 };

/* PEM files, which may be one and the same. */
struct mr_tls_identity {
	const char *cert_file; /* the certificate, and then its intermediates */
	const char *key_file; /* not encrypted */
};

/* Zero means defaults. */
struct mr_tls_options {
	/* A server uses the first whose certificate covers the name that the client asks for, or
	 * else the very first. A client has at most one. */
	const struct mr_tls_identity *identities;
	size_t identity_count;
	/* PEM. A client trusts these instead of the system's roots. A server demands a certificate
	 * that they have signed. */
	const char *ca_file;
	bool client_certificate_optional; /* a server also admits clients that show none */
	bool insecure_skip_verify; /* a client accepts any certificate, from anybody */
	/* Such as "h2,http/1.1", best first. A server refuses a client that offers only others. */
	const char *alpn;
	enum mr_tls_version only_version;
	const char *tls12_ciphers, *tls13_ciphers; /* in OpenSSL's syntax */
	uint32_t handshake_timeout_ms; /* 0: 10,000 */
	/* An end between two records counts as close_notify. For data that marks its own end. */
	bool allow_missing_close_notify;
};

/*
 * Any thread; reads files. Borrows options for the call, and the caller owns tls. Logs why it
 * failed, naming the file. -EINVAL; -ENOMEM; -ENOTSUP if the library was built without TLS.
 */
int mr_tls_create_server(struct mr_tls **tls, const struct mr_tls_options *options);
int mr_tls_create_client(struct mr_tls **tls, const struct mr_tls_options *options);

/* Any thread, once every channel that uses it has closed. Takes tls, which may be NULL. */
void mr_tls_destroy(struct mr_tls *tls);

/*
 * Loop thread. Puts TLS just before ctx; the handshake begins once the channel is connected. What
 * is written before it ends waits, up to 1 MiB. A client gives the DNS name or the IP address that
 * the certificate must cover, which is copied; a server gives NULL. Borrows tls until on_closed.
 * -EINVAL, as on UDP; -ENOTSUP for a login handler; otherwise as mr_handler_add.
 */
int mr_tls_add(struct mr_ctx *ctx, struct mr_tls *tls, const char *server_name);

/* Its address comes to on_event when the handshake has succeeded, before any read. */
extern const char mr_tls_ready;

/* The strings are borrowed until the handler that asked returns. NULL where there is none. */
struct mr_tls_info {
	bool is_ready, is_resumed;
	const char *version, *cipher; /* such as "TLSv1.3" and "TLS_AES_128_GCM_SHA256" */
	const char *server_name; /* that the client asked for */
	const char *alpn;
	const char *peer_subject; /* of a certificate that passed, as RFC 2253 writes it */
	const char *failure; /* why TLS ended the channel, in words */
};

/* Loop thread, until on_error returns. Fills the caller's info. -ENOENT without TLS before ctx. */
int mr_tls_get_info(struct mr_ctx *ctx, struct mr_tls_info *info);

MR_END_DECLS

#endif
