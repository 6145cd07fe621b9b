/* A TCP load balancer: its options, start and end. */
#include <errno.h>
#include <string.h>

#include <millrace/log.h>
#include <millrace/runtime.h>

#include "relay.h"

#define MS_PER_DAY (24 * 3600 * 1000)
#define DRAIN_SECONDS 15

static struct proxy proxy = { .balancer.retry_ms = 2000, .connect_timeout_ms = 2000 };
static struct mr_tls_identity identity;
static struct mr_tls_options tls_options = {
	.identities = &identity,
	.identity_count = 1,
	/* Many clients just close, and the upstream sees no more than that over plain TCP. */
	.allow_missing_close_notify = true,
};

static const char *parse_upstream(void *arg, const char *value)
{
	struct balancer *balancer = arg;

	if (balancer->count == MAX_UPSTREAMS)
		return "at most 1024 upstreams";

	struct mr_endpoint *endpoint = &balancer->upstreams[balancer->count++].endpoint;

	if (mr_endpoint_parse(endpoint, value) || !endpoint->port ||
	    mr_ip_addr_is_any(&endpoint->addr))
		return "an address and a port, such as 192.0.2.1:8080 or [2001:db8::1]:8080";
	return NULL;
}

static const char *parse_policy(void *arg, const char *value)
{
	enum policy *policy = arg;

	if (strcmp(value, "round-robin") == 0)
		*policy = ROUND_ROBIN;
	else if (strcmp(value, "least-conn") == 0)
		*policy = LEAST_CONNECTIONS;
	else
		return "round-robin or least-conn";
	return NULL;
}

static const struct mr_option options[] = {
	{ "upstream", "ADDR:PORT", "a server to pass connections to; may repeat",
	  .parse = parse_upstream, .arg = &proxy.balancer },
	{ "balance", "POLICY", "round-robin or least-conn [round-robin]", .parse = parse_policy,
	  .arg = &proxy.balancer.policy },
	{ "connect-timeout", "MS", "how long an upstream may take to accept [2000]",
	  .number = &proxy.connect_timeout_ms, .min = 1, .max = MS_PER_DAY },
	{ "retry-after", "MS", "how long a dead upstream is skipped [2000]",
	  .number = &proxy.balancer.retry_ms, .min = 1, .max = MS_PER_DAY },
	{ "proxy-protocol", NULL, "send upstreams the PROXY protocol's version 2 header",
	  .flag = &proxy.sends_proxy_header },
	{ "tls-cert", "FILE", "speak TLS to clients, with this PEM certificate chain",
	  .text = &identity.cert_file },
	{ "tls-key", "FILE", "the certificate's PEM key", .text = &identity.key_file },
	{ "tls-client-ca", "FILE", "demand a client certificate that these CAs have signed",
	  .text = &tls_options.ca_file },
	{ "tls-alpn", "LIST", "the protocols that the upstreams speak, such as h2,http/1.1",
	  .text = &tls_options.alpn },
	{ 0 },
};

static int prepare(void *arg)
{
	(void)arg;
	if (!proxy.balancer.count) {
		mr_log(MR_LOG_ERROR, "no upstream; give at least one --upstream ADDR:PORT");
		return -EINVAL;
	}
	if (identity.cert_file && identity.key_file)
		return mr_tls_create_server(&proxy.tls, &tls_options);
	if (identity.cert_file || identity.key_file || tls_options.ca_file || tls_options.alpn) {
		mr_log(MR_LOG_ERROR, "TLS needs both --tls-cert FILE and --tls-key FILE");
		return -EINVAL;
	}
	return 0;
}

static int serve(struct mr_runtime *runtime)
{
	struct mr_listen_options listen = mr_runtime_listen_options(runtime, MR_TCP);

	listen.handler = &relay_client;
	listen.arg = &proxy;

	int error = mr_listen(mr_runtime_net(runtime), &listen, NULL);

	if (!error)
		return mr_runtime_run(runtime);
	mr_log(MR_LOG_ERROR, "cannot listen on port %u: %s", listen.local.port, strerror(-error));
	mr_runtime_destroy(runtime);
	return error;
}

int main(int argc, char **argv)
{
	const struct mr_runtime_options program = {
		.summary = "Balances TCP connections over upstreams, on port 80 unless --port says "
			   "otherwise.",
		.options = options,
		.check = prepare,
		.port = 80,
		.drain_seconds = DRAIN_SECONDS,
	};
	struct mr_runtime *runtime;
	int error = mr_runtime_create(&runtime, argc, argv, &program);

	if (runtime)
		error = serve(runtime);
	mr_tls_destroy(proxy.tls);
	return error ? 1 : 0;
}
