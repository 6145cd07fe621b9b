/* Frames that a loop with no queue of its own sends through another. */
#include <millrace/sim.h>

#include "stack/mesh.h"
#include "stack/transmit.h"
#include "support/check.h"
#include "unit/stack/groups.h"

static void relay_frames(struct mr_stack *worker, unsigned count)
{
	while (count--) {
		struct rte_mbuf *m = mr_frame_new(&worker->frames);

		assert_non_null(m);
		assert_int_equal(mr_mesh_relay(worker, 0, &m, 1), 1);
	}
}

/* Nothing is transmitted meanwhile, as when the port is full. */
static void relayed_frames_leave_room_for_what_cannot_wait(void **state __rte_unused)
{
	const struct mr_sim_host_options options = { .addresses = "192.0.2.2/24",
						     .loop_count = 2,
						     .one_queue = true };
	struct mr_sim *sim;
	struct mr_net *net;

	assert_int_equal(mr_sim_create(&sim, &(struct mr_sim_options){ 0 }), 0);
	assert_int_equal(mr_sim_add_host(sim, &options, &net), 0);

	struct mr_stack *master = net->stacks[MR_MASTER], *worker = net->stacks[MR_MASTER + 1];

	while (mr_transmit_waiting(master) < MR_TX_QUEUE_FRAMES / 2 - 1) {
		relay_frames(worker, 1);
		assert_true(mr_mesh_poll(master));
	}
	relay_frames(worker, MR_TX_QUEUE_FRAMES / 2);
	mr_mesh_poll(master);
	assert_true(mr_transmit_is_congested(master));
	assert_in_range(mr_transmit_waiting(master), 0, MR_TX_QUEUE_FRAMES - MR_BURST);
	assert_int_equal(mr_sim_destroy(sim), 0);
}

int test_relay(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(relayed_frames_leave_room_for_what_cannot_wait),
	};

	return cmocka_run_group_tests_name("relay", tests, NULL, NULL);
}
