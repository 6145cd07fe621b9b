/* What the headers of both families are made from. */
#ifndef MR_BENCH_ADDRESSES_H
#define MR_BENCH_ADDRESSES_H

#include <stdbool.h>

#include <rte_ether.h>
#include <rte_ip.h>

#define SERVER_ADDR RTE_IPV4(10, 0, 0, 1)

#define be16 rte_cpu_to_be_16
#define be32 rte_cpu_to_be_32

/* The Internet checksum of words whose plain sum is `sum`. */
static inline uint16_t checksum(uint64_t sum)
{
	sum = (sum >> 32) + (uint32_t)sum;
	sum = (sum >> 16) + (uint16_t)sum;
	sum = (sum >> 16) + (uint16_t)sum;
	return ~((sum >> 16) + sum);
}

#endif
