/* What stands in for TLS when the library is built without it. */
#include <millrace/tls.h>

#include <errno.h>

#include <rte_common.h>

#include <millrace/log.h>

const char mr_tls_ready;

int mr_tls_create_server(struct mr_tls **tls, const struct mr_tls_options *options __rte_unused)
{
	*tls = NULL;
	mr_log(MR_LOG_ERROR, "this program was built without TLS; install OpenSSL 3's headers "
			     "(libssl-dev), and build again with -Dtls=enabled");
	return -ENOTSUP;
}

int mr_tls_create_client(struct mr_tls **tls, const struct mr_tls_options *options)
{
	return mr_tls_create_server(tls, options);
}

void mr_tls_destroy(struct mr_tls *tls __rte_unused)
{
}

int mr_tls_add(struct mr_ctx *ctx __rte_unused, struct mr_tls *tls __rte_unused,
	       const char *server_name __rte_unused)
{
	return -ENOTSUP;
}

int mr_tls_get_info(struct mr_ctx *ctx __rte_unused, struct mr_tls_info *info __rte_unused)
{
	return -ENOENT;
}
