/* Certificates for the TLS tests, made afresh and kept in memory files. */
#ifndef MR_TESTS_TLS_CERTIFICATES_H
#define MR_TESTS_TLS_CERTIFICATES_H

#include <millrace/tls.h>

#define SERVER_NAME "one.example"

/* ROOT signs all but STRANGER. Each has its own name in lower case as its common name. */
enum holder {
	ROOT,
	ONE, /* SERVER_NAME and 192.0.2.2 */
	WILD, /* *.wild.example */
	EXPIRED, /* SERVER_NAME */
	STRANGER, /* SERVER_NAME */
	ALICE,
	HOLDER_COUNT
};

extern struct mr_tls_identity identities[HOLDER_COUNT];

void make_certificates(void);

#endif
