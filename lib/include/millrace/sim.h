/*
 * The simulator: complete Millrace hosts on one modelled Ethernet, on a virtual clock. It needs no
 * root and no device, and the same seed gives the same packets.
 *
 * One thread makes every call here, and runs every loop of every host. A callback may call
 * anything but mr_sim_add_host, mr_sim_call, mr_sim_connect, mr_sim_run_* and mr_sim_destroy.
 * Every argument is borrowed for the call alone, unless it says otherwise.
 */
#ifndef MILLRACE_SIM_H
#define MILLRACE_SIM_H

#include <millrace/net.h>

MR_BEGIN_DECLS

struct mr_sim;

/* What happens to the frames that a host sends. Zeros give a perfect link. Chances are 0 to 1. */
struct mr_sim_link {
	uint64_t bits_per_second; /* 0: unlimited, so nothing queues */
	uint64_t delay_ns; /* one way */
	uint32_t queue_bytes; /* waiting for the link, past which frames are dropped; 0: 1 MiB */
	uint32_t ecn_mark_bytes; /* waiting, past which ECN-capable packets are marked; 0: never */
	double loss, duplication;
	double corruption; /* one bit of the IP packet is flipped */
	double reordering; /* the frame is late by up to reorder_ns */
	uint64_t reorder_ns; /* 0: the delay, and at least 100 us */
	/* A hop that answers longer packets with ICMP, or fragments them if it may; 0: none. */
	uint16_t mtu;
	bool mtu_black_hole; /* it sends no ICMP */
	bool partitioned; /* everything is lost */
};

/* What goes wrong inside a host. Each is a chance, from 0 to 1. */
struct mr_sim_faults {
	double allocation_failure; /* that a pool refuses a request for buffers */
	double full_transmit_ring; /* that the port takes only part of a burst, or none */
	double stall; /* that a loop stops after a busy turn, so that the rings into it fill */
	uint64_t stall_ns; /* for up to this long; 0: 1 ms */
};

struct mr_sim_options {
	uint64_t seed;
	uint64_t start_ns; /* what the clock reads at first */
	struct mr_sim_link link; /* every host's, until mr_sim_set_link */
	const char *pcap_path; /* gets every frame that the link delivers; may be NULL */
};

struct mr_sim_host_options {
	/* Such as "192.0.2.2/24 2001:db8::2/64". If NULL, net's addresses are used. */
	const char *addresses;
	struct mr_net_options net; /* max_conns is 256 unless set */
	unsigned loop_count; /* 0: one, which is master and worker */
	bool one_queue; /* the port has no RSS, so the master passes frames to the workers */
	bool offloads; /* the port fills in TCP's checksum, and cuts long sends into segments */
	uint16_t mtu; /* 0: 1,500 */
	uint32_t buffers; /* in each loop's pool; 0: 4,096 */
	uint32_t receive_ring_frames; /* waiting in each queue, past which they drop; 0: 1,024 */
	uint32_t held_frames; /* sent buffers that each queue holds on to, as a NIC does */
};

/* Starts a minimal DPDK environment if none runs. The caller owns sim. Logs why it failed. */
int mr_sim_create(struct mr_sim **sim, const struct mr_sim_options *options);

/*
 * Shuts every host down, which closes its channels, and frees sim. Logs what went wrong, and gives
 * -EBUSY if memory leaked; -EFAULT if a host changed a buffer that its port held, or sent a frame
 * past its MTU; -EIO if the pcap is incomplete. Any buffer made since mr_sim_create and not yet
 * freed is a leak; of simulations and embedded channels that overlap, the last to go reports it.
 */
int mr_sim_destroy(struct mr_sim *sim);

/* The simulation owns the host, which is a network like any other. Logs why it failed. */
int mr_sim_add_host(struct mr_sim *sim, const struct mr_sim_host_options *options,
		    struct mr_net **host);

/* Both hold from now on. A host of NULL means every host. */
void mr_sim_set_link(struct mr_sim *sim, const struct mr_net *host, const struct mr_sim_link *link);
void mr_sim_set_faults(struct mr_sim *sim, const struct mr_net *host,
		       const struct mr_sim_faults *faults);

/* Runs fn on one of the simulation's loops, now: the way to use a ctx from outside a handler. */
int mr_sim_call(struct mr_sim *sim, struct mr_loop *loop, void (*fn)(void *arg), void *arg);

/* Does mr_connect on the host's workers in turn. */
int mr_sim_connect(struct mr_sim *sim, struct mr_net *host,
		   const struct mr_connect_options *options, struct mr_ctx **ctx);

/* The clock jumps over idle time, so an hour of silence costs almost nothing. */
void mr_sim_run_for(struct mr_sim *sim, uint64_t duration_ns);

/* Runs until done, which is asked after each round of turns. -ETIMEDOUT after limit_ns more. */
int mr_sim_run_until(struct mr_sim *sim, bool (*done)(void *arg), void *arg, uint64_t limit_ns);

/* The time that every loop sees. */
uint64_t mr_sim_now_ns(const struct mr_sim *sim);

/* A hash of every frame sent so far, and of when. */
uint64_t mr_sim_fingerprint(const struct mr_sim *sim);

/* Sees each Ethernet frame as a host sends it, before the link does. False drops it. */
typedef bool (*mr_sim_capture_fn)(void *arg, struct mr_net *sender, const void *frame, size_t len);

/* Borrows arg until it is replaced. capture may be NULL. */
void mr_sim_capture(struct mr_sim *sim, mr_sim_capture_fn capture, void *arg);

/*
 * Copies an Ethernet frame, of any content, straight to the host's port. -EMSGSIZE if it is longer
 * than the port can receive; -ENOBUFS if the ring is full; -ENOMEM.
 */
int mr_sim_inject(struct mr_sim *sim, struct mr_net *host, const void *frame, size_t len);

/* The host's six bytes, which the simulation owns. */
const uint8_t *mr_sim_mac(const struct mr_sim *sim, const struct mr_net *host);

MR_END_DECLS

#endif
