/* Reads certificates and keys. Each logs why it failed, naming the file, and gives -EINVAL. */
#ifndef MR_HANDLER_TLS_FILES_H
#define MR_HANDLER_TLS_FILES_H

#include "handler/tls_context.h"

int mr_tls_load_identity(SSL_CTX *context, const struct mr_tls_identity *identity);
int mr_tls_load_roots(SSL_CTX *context, const char *ca_file);

#endif
