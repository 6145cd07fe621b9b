/* What all the TLS connections of one server or client share. */
#ifndef MR_HANDLER_TLS_CONTEXT_H
#define MR_HANDLER_TLS_CONTEXT_H

#include <openssl/ssl.h>

#include <millrace/tls.h>

#define MR_TLS_MAX_ALPN_BYTES 1024

struct mr_tls {
	bool is_server, allows_missing_close_notify;
	int64_t handshake_timeout_ns;
	BIO_METHOD *wire_method;
	struct mr_tls_sessions *sessions; /* a client's */
	unsigned alpn_len;
	uint8_t alpn[MR_TLS_MAX_ALPN_BYTES]; /* as on the wire */
	/* One for each identity. Connections start on the first, whose keys seal every ticket. */
	size_t context_count;
	SSL_CTX *contexts[];
};

/* The first cause in this thread's OpenSSL error queue, which it empties. A static string. */
const char *mr_tls_take_reason(void);

#endif
