/* What the executor tests share. Everything made here is freed when the test ends. */
#ifndef MR_TESTS_EXEC_RIG_H
#define MR_TESTS_EXEC_RIG_H

#include <errno.h>
#include <stdatomic.h>

#include <millrace/group.h>
#include <millrace/pool.h>

#include "support/check.h"

#define MS ((int64_t)MR_NS_PER_MS)
#define SECOND ((int64_t)MR_NS_PER_SEC)
/* Long enough for a starved machine. A passing test never waits for it. */
#define PATIENCE (60 * SECOND)

#define RIG_TEST(name) cmocka_unit_test_teardown(name, rig_teardown)

#define assert_ok(call) assert_int_equal(call, 0)

/* For what another thread brings about. */
#define assert_eventually(condition) \
	for (uint64_t since_ns = mr_now_ns(); !(condition);) \
	assert_true(rig_pause(since_ns) && #condition)

/* Work that records what happens to it. It serves as a task, timer, call or listener. */
struct probe {
	union {
		struct mr_task task;
		struct mr_timer timer;
	};
	struct mr_future_listener listener;

	/* A run adds name to the trace, then does the rest in this order. */
	char name;
	int64_t takes_ns;
	bool waits_at_gate;
	void (*action)(struct probe *probe);
	int result;

	/* For action. */
	void *arg;
	struct probe *other;
	struct mr_future *future;
	_Atomic int seen;

	_Atomic(struct mr_loop *) loop;
	_Atomic(struct mr_thread *) thread;
	_Atomic uint64_t began_ns;
	_Atomic int gate_error;
	_Atomic unsigned starts, runs, discards, releases;
};

/* I/O that traces each call: p, f, c and r for poll, flush, close_channels and release. */
struct fake_io {
	struct mr_loop_io io;
	bool traces_polls;
	int64_t poll_takes_ns;
	atomic_bool is_drained;
	_Atomic unsigned polls;
	_Atomic uint64_t next_deadline_ns;
	struct probe *posted_on_release;
};

int rig_teardown(void **state);

/* Zeroed. */
void *rig_alloc(size_t size);

/* Sleeps briefly. Returns false once PATIENCE has passed. */
bool rig_pause(uint64_t since_ns);

/* A probe with the name 0 leaves no trace. Its future is released for it. */
struct probe *probe(char name);
struct probe *acting_probe(char name, void (*action)(struct probe *probe));
struct probe *gated_probe(char name);
struct probe *failing_probe(char name, int error);

/* The call yields the probe. */
struct mr_call call_of(struct probe *probe);

/* These keep the future in the probe, and return it. */
struct mr_future *submit(struct mr_executor *executor, struct probe *probe);
struct mr_future *schedule(struct mr_executor *executor, struct probe *probe, int64_t delay_ns);
struct mr_future *promise(struct mr_loop *loop);

/* Actions. */
void execute_again(struct probe *probe);
void cancel_own_future(struct probe *probe);
void exit_thread(struct probe *probe);

void open_gate(void);

/* A thread factory whose launches fail with *error while that is not 0. */
struct mr_thread_factory failing_factory(_Atomic int *error);

struct fake_io *fake_io(void);
struct mr_loop *loop_with(struct mr_loop_options options);
struct mr_loop *stepped_loop_with(struct mr_loop_options options);
struct mr_loop *stepped_loop(void);
struct mr_loop *threaded_loop(void);
struct mr_pool *pool_with(struct mr_pool_options options);

/* Turns loop until it has nothing to do at now_ns. */
void settle(struct mr_loop *loop, uint64_t now_ns);

void trace(char name);

/* Compares, then empties the trace. */
#define assert_trace(expected) assert_string_equal(take_trace(), expected)
const char *take_trace(void);

/* Whether a line with text has been logged during this test. */
bool was_logged(const char *text);
void capture_log(void);

#endif
