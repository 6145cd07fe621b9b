/* Finds the flow that an error is about, and tells its owner. */
#ifndef MR_IP_ERRORS_H
#define MR_IP_ERRORS_H

#include "ip/state.h"

#define MR_QUOTED_TRANSPORT_LEN 8

/*
 * Fills in the key and sequence number from the start of a packet. False unless it is TCP or UDP
 * from one of our addresses: from sender, if that is given.
 */
bool mr_error_read_quote(const struct mr_ip *ip, struct mr_ip_error *error,
			 const struct mr_local *sender, bool v6, const uint8_t *quote, size_t len);

void mr_error_report(struct mr_ip *ip, const struct mr_ip_error *error);
void mr_errors_take_note(struct mr_ip *ip, const struct mr_note *note);

#endif
