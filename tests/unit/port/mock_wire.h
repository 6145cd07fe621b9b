/*
 * The mock NIC's rings and wire, for one port at a time. It takes only part of a burst, holds sent
 * mbufs until later ones push them out, and scatters long frames. It aborts if it is misused.
 */
#ifndef MR_TESTS_MOCK_WIRE_H
#define MR_TESTS_MOCK_WIRE_H

#include <stdint.h>

/* Before the port starts. fd carries one frame in each read and write, as a tap does. */
void mock_wire_attach(int fd);

/* For the mock's own start and stop. They do nothing without a wire. */
void mock_wire_start(uint16_t port_id);
void mock_wire_stop(void);

#endif
