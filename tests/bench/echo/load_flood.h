/* Floods of IPv4 frames, sent beside the workload as fast as the server takes them. */
#ifndef MR_BENCH_LOAD_FLOOD_H
#define MR_BENCH_LOAD_FLOOD_H

#include "load.h"

/* A SYN flood comes from 198.18.0.0/15, which the server must route through a client. */
#define FLOOD_NET RTE_IPV4(198, 18, 0, 0)
#define FLOOD_HOSTS (1u << 17)

extern bool flooding;

/* Reads `flood KIND TIMES` from argv[1] on, if it is there. Returns how many words it took. */
int flood_parse(int argc, char **argv);

/* Sends what the link has room for. Prints a mark before the first frame, and twice a second. */
void flood_turn(uint64_t now_ticks);

#endif
