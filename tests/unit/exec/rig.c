#include "unit/exec/rig.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <millrace/log.h>

enum { MOST_OWNED = 8192, TEXT_SIZE = 8192 };

/* In the order that they are disposed of. */
enum kind { POOL, LOOP, PROBE, MEMORY, KIND_COUNT };

static struct {
	enum kind kind;
	void *object;
} owned[MOST_OWNED];
static size_t owned_count;

static pthread_mutex_t text_mutex = PTHREAD_MUTEX_INITIALIZER;
static char trace_text[TEXT_SIZE], log_text[TEXT_SIZE];
static atomic_bool is_gate_open;

static void *own(enum kind kind, void *object)
{
	assert_true(owned_count < MOST_OWNED);
	owned[owned_count].kind = kind;
	return owned[owned_count++].object = object;
}

static void dispose(enum kind kind, void *object)
{
	if (kind == POOL) {
		mr_pool_shutdown_now(object, NULL, NULL);
		mr_pool_destroy(object);
	} else if (kind == LOOP) {
		mr_loop_shutdown(object);
		mr_loop_destroy(object);
	} else if (kind == PROBE) {
		mr_future_release(((struct probe *)object)->future);
	} else {
		free(object);
	}
}

static int do_nothing(void *arg, void **result)
{
	*result = arg;
	return 0;
}

/* Listeners there may still be on their way out of a probe. */
static void flush_global_loop(void)
{
	struct mr_future *future;

	assert_ok(mr_submit(mr_loop_executor(mr_loop_global()),
			    (struct mr_call){ .fn = do_nothing }, &future));
	assert_ok(mr_future_wait(future, PATIENCE));
	mr_future_release(future);
}

int rig_teardown(void **state)
{
	(void)state;
	open_gate();
	mr_clear_interrupt();
	for (enum kind kind = POOL; kind < KIND_COUNT; kind++) {
		if (kind == PROBE)
			flush_global_loop();
		for (size_t i = 0; i < owned_count; i++)
			if (owned[i].kind == kind)
				dispose(kind, owned[i].object);
	}
	owned_count = 0;
	is_gate_open = false;
	trace_text[0] = log_text[0] = '\0';
	return 0;
}

void *rig_alloc(size_t size)
{
	void *memory = calloc(1, size);

	assert_non_null(memory);
	return own(MEMORY, memory);
}

bool rig_pause(uint64_t since_ns)
{
	nanosleep(&(struct timespec){ .tv_nsec = 100000 }, NULL);
	return mr_now_ns() - since_ns < PATIENCE;
}

static void append(char *text, const char *more)
{
	pthread_mutex_lock(&text_mutex);
	strncat(text, more, TEXT_SIZE - 1 - strlen(text));
	pthread_mutex_unlock(&text_mutex);
}

void trace(char name)
{
	if (name)
		append(trace_text, (char[]){ name, '\0' });
}

const char *take_trace(void)
{
	static char taken[TEXT_SIZE];

	pthread_mutex_lock(&text_mutex);
	memcpy(taken, trace_text, TEXT_SIZE);
	trace_text[0] = '\0';
	pthread_mutex_unlock(&text_mutex);
	return taken;
}

static void keep_line(enum mr_log_level level, const char *line)
{
	(void)level;
	append(log_text, line);
}

void capture_log(void)
{
	mr_log_set_sink(keep_line);
}

bool was_logged(const char *text)
{
	bool found;

	pthread_mutex_lock(&text_mutex);
	found = strstr(log_text, text) != NULL;
	pthread_mutex_unlock(&text_mutex);
	return found;
}

void open_gate(void)
{
	is_gate_open = true;
}

static int wait_at_gate(void)
{
	while (!is_gate_open)
		if (mr_loop_current() ? !rig_pause(mr_now_ns()) : mr_sleep(MS / 5) == -EINTR)
			return -EINTR;
	return 0;
}

static int run_probe(struct mr_task *task)
{
	struct probe *self = MR_CONTAINER_OF(task, struct probe, task);
	struct mr_loop *loop = mr_loop_current();
	struct mr_clock *clock = loop ? mr_loop_clock(loop) : NULL;
	int result;

	trace(self->name);
	self->loop = loop;
	self->thread = mr_thread_self();
	self->began_ns = mr_clock_now_ns(clock);
	self->starts++;
	if (self->takes_ns && clock)
		mr_clock_advance(clock, self->takes_ns);
	if (self->waits_at_gate)
		self->gate_error = wait_at_gate();
	if (self->action)
		self->action(self);
	result = self->result;
	self->runs++;
	return result;
}

static void discard_probe(struct mr_task *task)
{
	MR_CONTAINER_OF(task, struct probe, task)->discards++;
}

static void notify_probe(struct mr_future_listener *listener, struct mr_future *future)
{
	struct probe *self = MR_CONTAINER_OF(listener, struct probe, listener);

	self->seen = mr_future_result(future, NULL);
	run_probe(&self->task);
}

struct probe *probe(char name)
{
	struct probe *self = own(PROBE, rig_alloc(sizeof(*self)));

	self->task = (struct mr_task){ .run = run_probe, .discard = discard_probe };
	self->listener.on_done = notify_probe;
	self->name = name;
	return self;
}

struct probe *acting_probe(char name, void (*action)(struct probe *probe))
{
	struct probe *self = probe(name);

	self->action = action;
	return self;
}

struct probe *gated_probe(char name)
{
	struct probe *self = probe(name);

	self->waits_at_gate = true;
	return self;
}

struct probe *failing_probe(char name, int error)
{
	struct probe *self = probe(name);

	self->result = error;
	return self;
}

static int call_probe(void *arg, void **result)
{
	*result = arg;
	return run_probe(&((struct probe *)arg)->task);
}

static void release_probe(void *arg)
{
	((struct probe *)arg)->releases++;
}

struct mr_call call_of(struct probe *probe)
{
	return (struct mr_call){ call_probe, probe, release_probe };
}

struct mr_future *submit(struct mr_executor *executor, struct probe *probe)
{
	assert_ok(mr_submit(executor, call_of(probe), &probe->future));
	return probe->future;
}

struct mr_future *schedule(struct mr_executor *executor, struct probe *probe, int64_t delay_ns)
{
	assert_ok(mr_schedule(executor, call_of(probe), delay_ns, &probe->future));
	return probe->future;
}

struct mr_future *promise(struct mr_loop *loop)
{
	struct probe *keeper = probe(0);

	assert_ok(mr_promise_create(&keeper->future, loop));
	return keeper->future;
}

void execute_again(struct probe *probe)
{
	probe->seen = mr_loop_execute(probe->loop, &probe->task);
}

void cancel_own_future(struct probe *probe)
{
	probe->seen = mr_future_cancel(probe->future, false);
}

void exit_thread(struct probe *probe)
{
	(void)probe;
	pthread_exit(NULL);
}

static int capture_error(void *error, void **context)
{
	(void)context;
	return *(_Atomic int *)error;
}

struct mr_thread_factory failing_factory(_Atomic int *error)
{
	return (struct mr_thread_factory){ .capture = capture_error, .arg = (void *)error };
}

static struct fake_io *fake_of(struct mr_loop_io *io)
{
	return MR_CONTAINER_OF(io, struct fake_io, io);
}

static unsigned fake_poll(struct mr_loop_io *io, uint64_t now_ns)
{
	struct fake_io *fake = fake_of(io);

	(void)now_ns;
	if (fake->traces_polls)
		trace('p');
	if (fake->poll_takes_ns)
		mr_clock_advance(mr_loop_clock(mr_loop_current()), fake->poll_takes_ns);
	fake->polls++;
	return 0;
}

static void fake_flush(struct mr_loop_io *io)
{
	if (fake_of(io)->traces_polls)
		trace('f');
}

static void fake_close_channels(struct mr_loop_io *io)
{
	(void)io;
	trace('c');
}

static bool fake_is_drained(struct mr_loop_io *io)
{
	return fake_of(io)->is_drained;
}

static void fake_release(struct mr_loop_io *io)
{
	struct probe *posted = fake_of(io)->posted_on_release;

	trace('r');
	if (posted)
		posted->seen = mr_loop_execute(mr_loop_current(), &posted->task);
}

static uint64_t fake_next_deadline_ns(struct mr_loop_io *io)
{
	return fake_of(io)->next_deadline_ns;
}

struct fake_io *fake_io(void)
{
	struct fake_io *fake = rig_alloc(sizeof(*fake));

	fake->io = (struct mr_loop_io){ fake_poll,	 fake_flush,   fake_close_channels,
					fake_is_drained, fake_release, fake_next_deadline_ns };
	fake->is_drained = true;
	fake->next_deadline_ns = MR_NEVER;
	return fake;
}

struct mr_loop *loop_with(struct mr_loop_options options)
{
	struct mr_loop *loop;

	assert_ok(mr_loop_create(&loop, &options));
	return own(LOOP, loop);
}

struct mr_loop *stepped_loop_with(struct mr_loop_options options)
{
	options.placement = MR_LOOP_STEPPED;
	return loop_with(options);
}

struct mr_loop *stepped_loop(void)
{
	return stepped_loop_with((struct mr_loop_options){ 0 });
}

struct mr_loop *threaded_loop(void)
{
	return loop_with((struct mr_loop_options){ 0 });
}

struct mr_pool *pool_with(struct mr_pool_options options)
{
	struct mr_pool *pool;

	assert_ok(mr_pool_create(&pool, options));
	return own(POOL, pool);
}

void settle(struct mr_loop *loop, uint64_t now_ns)
{
	for (int turns = 0; mr_loop_turn(loop, now_ns); turns++)
		assert_true(turns < 100000);
}
