/* Two hosts of one loop each, joined in memory, which take turns on the calling thread. */
#ifndef MR_BENCH_HOSTS_H
#define MR_BENCH_HOSTS_H

#include <millrace/net.h>

#define SERVER_ENDPOINT "10.0.0.1:7"

enum side { SERVER, CLIENT, SIDES };

struct hosts;

/* After rte_eal_init. Ends the program on failure. */
struct hosts *hosts_create(void);

/* Ends the program if a buffer has leaked. */
void hosts_destroy(struct hosts *hosts);

struct mr_net *hosts_net(const struct hosts *hosts, enum side side);

/* Gives each a turn. Adds the time of those that did work, less the link's, to busy_ns. */
void hosts_take_turns(struct hosts *hosts, double busy_ns[SIDES]);

#endif
