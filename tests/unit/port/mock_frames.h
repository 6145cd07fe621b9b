/* What the mock NIC's hardware does to frames. */
#ifndef MR_TESTS_MOCK_FRAMES_H
#define MR_TESTS_MOCK_FRAMES_H

#include "mock_nic.h"

#define MOCK_LONGEST_FRAME 65600

/* Aborts with the reason unless the condition holds. */
void mock_require(bool condition, const char *what);

uint16_t mock_queue_of(const struct mock_nic *nic, const uint8_t *frame, size_t len);

/* Like Intel's NICs, it calls a checksum good unless it has looked and found it bad. */
uint64_t mock_verdict_on(const struct mock_nic *nic, const uint8_t *frame, size_t len);

/* Does what m's flags ask for, and writes the resulting frames to fd. */
void mock_send(const struct mock_nic *nic, const struct rte_mbuf *m, int fd);

#endif
