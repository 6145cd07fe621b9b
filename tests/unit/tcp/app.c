/* The application's side of a script. */
#include <stdlib.h>

#include "unit/tcp/script.h"

/* A later connection with the same ports takes the flow over. */
static struct flow *flow_in(struct mr_ctx *ctx)
{
	static struct flow superseded;
	struct flow *its = flow_of(mr_remote_endpoint(ctx).port);

	superseded = (struct flow){ 0 };
	return its && its->ctx == ctx ? its : &superseded;
}

static void adopt(struct flow *its, struct mr_ctx *ctx)
{
	its->ctx = ctx;
	its->written = its->received = 0;
	its->error = 0;
}

static void on_open(struct mr_ctx *ctx)
{
	struct flow *its = flow_of(mr_remote_endpoint(ctx).port);

	if (!its)
		return;
	if (its->ctx != ctx)
		adopt(its, ctx);
	its->opens++;
}

static void on_closed(struct mr_ctx *ctx)
{
	struct flow *its = flow_in(ctx);

	its->closes++;
	its->ctx = NULL;
}

static void on_read(struct mr_ctx *ctx, struct mr_buf *buf)
{
	struct flow *its = flow_in(ctx);

	if (its->ctx && !stream_matches(mr_buf_data(buf), 1 + its->received, mr_buf_len(buf)))
		script.fault = "the application read bytes other than those sent";
	its->received += mr_buf_len(buf);
	mr_buf_free(buf);
}

static void on_eof(struct mr_ctx *ctx)
{
	flow_in(ctx)->eofs++;
}

static void on_unwritable(struct mr_ctx *ctx)
{
	flow_in(ctx)->unwritables++;
}

static void on_writable(struct mr_ctx *ctx)
{
	flow_in(ctx)->writables++;
}

static void on_error(struct mr_ctx *ctx, int error)
{
	flow_in(ctx)->error = error;
}

const struct mr_handler app_handler = {
	.on_open = on_open,
	.on_closed = on_closed,
	.on_read = on_read,
	.on_eof = on_eof,
	.on_unwritable = on_unwritable,
	.on_writable = on_writable,
	.on_error = on_error,
};

int app_connects(struct mr_connect_options options)
{
	struct mr_ctx *ctx;

	options.remote = (struct mr_endpoint){ script.peer_addr, flow->peer_port };
	options.handler = &app_handler;

	int error = mr_sim_connect(script.sim, script.host, &options, &ctx);

	if (!error) {
		adopt(flow, ctx);
		flow->host_port = mr_local_endpoint(ctx).port;
	}
	settle();
	return error;
}

static struct {
	void (*operation)(struct mr_ctx *ctx);
	uint8_t *bytes;
	size_t len;
	struct mr_tcp_options options;
	int result;
} call;

static void run_call(void *ctx)
{
	call.operation(ctx);
}

void app_does(void (*operation)(struct mr_ctx *ctx))
{
	assert_non_null(flow->ctx);
	call.operation = operation;
	assert_int_equal(mr_sim_call(script.sim, mr_ctx_loop(flow->ctx), run_call, flow->ctx), 0);
	settle();
}

static void finish_write(struct mr_ctx *ctx, int result)
{
	call.result = result;
	flow->written += result ? 0 : call.len;
	mr_flush(ctx);
}

static void write_bytes(struct mr_ctx *ctx)
{
	finish_write(ctx, mr_write_bytes(ctx, call.bytes, call.len));
}

static void write_buf(struct mr_ctx *ctx)
{
	struct mr_buf *buf = mr_buf_new(ctx);

	if (buf && mr_buf_append(buf, call.bytes, call.len) == 0) {
		finish_write(ctx, mr_write(ctx, buf));
		return;
	}
	mr_buf_free(buf);
	finish_write(ctx, -ENOBUFS);
}

static int write_by(void (*operation)(struct mr_ctx *ctx), size_t len)
{
	call.len = len;
	call.bytes = malloc(len + 1);
	assert_non_null(call.bytes);
	stream_fill(call.bytes, 1 + flow->written, len);
	app_does(operation);
	free(call.bytes);
	return call.result;
}

int app_writes(size_t len)
{
	return write_by(write_bytes, len);
}

int app_writes_buf(size_t len)
{
	return write_by(write_buf, len);
}

static void set_options(struct mr_ctx *ctx)
{
	call.result = mr_tcp_set_options(ctx, &call.options);
}

int app_sets(struct mr_tcp_options options)
{
	call.options = options;
	app_does(set_options);
	return call.result;
}

struct mr_tcp_info app_info(void)
{
	struct mr_tcp_info info;

	assert_non_null(flow->ctx);
	assert_int_equal(mr_tcp_get_info(flow->ctx, &info), 0);
	return info;
}
