/* A simulated host's port: receive rings filled by RSS, and transmit rings that hold mbufs. */
#ifndef MR_SIM_NIC_H
#define MR_SIM_NIC_H

#include <millrace/sim.h>

#include "base/random.h"
#include "port/port.h"
#include "port/steering.h"
#include "sim/frame.h"

struct mr_sim_nic_queue;

/* Fill in the first part and port's plain fields, then call mr_sim_nic_open. */
struct mr_sim_nic {
	struct mr_port port;
	const struct mr_steering *steering;
	struct rte_mempool *const *pools;
	const struct mr_sim_faults *faults;
	struct mr_random *random;
	uint32_t ring_frames, held_frames;
	/* Takes frame. */
	void (*send)(struct mr_sim_nic *nic, struct mr_sim_frame *frame);

	struct mr_sim_nic_queue *queues;
	bool active; /* set whenever the host has something to do with the port */
	unsigned rewritten, oversized; /* the host's mistakes, in frames */
};

int mr_sim_nic_open(struct mr_sim_nic *nic);
void mr_sim_nic_close(struct mr_sim_nic *nic);

/* Takes frame. -EMSGSIZE; -ENOBUFS if its ring is full. */
int mr_sim_nic_deliver(struct mr_sim_nic *nic, struct mr_sim_frame *frame);

/* Folds bytes into a hash that is quick, and good enough to notice a change. */
uint64_t mr_sim_hash(uint64_t hash, const void *bytes, size_t len);

#endif
