#include "other_thread.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

#include <millrace/clock.h>
#include <millrace/handle.h>

#include "executors/measure.h"
#include "messages.h"

/* More than there are connections, each of which has one message on its way. */
#define ORDERS 4096

struct order {
	struct mr_channel *channel;
	uint64_t number;
};

struct connection {
	struct progress progress;
	struct mr_channel *channel;
};

/* Each thread's variables have cache lines of their own. */
static struct {
	_Alignas(128) struct order orders[ORDERS];
	_Alignas(128) uint64_t placed;
	_Alignas(128) _Atomic uint64_t announced;
	atomic_bool is_stopping;
	_Alignas(128) uint64_t done, busy_ns;
} desk;

static pthread_t thread;

static void *fill_orders(void *unused)
{
	while (!desk.is_stopping) {
		uint64_t announced = desk.announced, began_ns = mr_now_ns();

		if (desk.done == announced)
			continue;
		for (; desk.done < announced; desk.done++) {
			const struct order *order = &desk.orders[desk.done % ORDERS];

			must(mr_channel_send_bytes(order->channel, message_bytes(order->number),
						   messages.bytes, NULL),
			     "send through a handle");
		}
		desk.busy_ns += mr_now_ns() - began_ns;
	}
	return unused;
}

static void place_order(struct mr_ctx *ctx, struct mr_buf *buf)
{
	struct connection *connection = mr_ctx_state(ctx);

	if (message_ends_with(&connection->progress, buf))
		desk.orders[desk.placed++ % ORDERS] =
			(struct order){ connection->channel, connection->progress.number - 1 };
}

/* Once for a whole burst, so that little of the loop's time is the benchmark's own. */
static void announce_orders(struct mr_ctx *ctx)
{
	static uint64_t last;

	(void)ctx;
	if (last != desk.placed)
		atomic_store_explicit(&desk.announced, last = desk.placed, memory_order_release);
}

static void take_handle(struct mr_ctx *ctx)
{
	struct connection *connection = mr_ctx_state(ctx);

	connection->channel = mr_channel_of(ctx);
	must(connection->channel ? 0 : -ENOMEM, "make a handle");
}

static void release_handle(struct mr_ctx *ctx)
{
	mr_channel_release(((struct connection *)mr_ctx_state(ctx))->channel);
}

const struct mr_handler other_thread_server = {
	.state_bytes = sizeof(struct connection),
	.on_open = take_handle,
	.on_closed = release_handle,
	.on_read = place_order,
	.on_read_complete = announce_orders,
};

void other_thread_start(unsigned cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	must(-pthread_create(&thread, NULL, fill_orders, NULL), "start a thread");
	must(-pthread_setaffinity_np(thread, sizeof(cpus), &cpus), "place the thread");
}

double other_thread_stop(void)
{
	desk.is_stopping = true;
	pthread_join(thread, NULL);
	return (double)desk.busy_ns / (double)desk.done;
}
