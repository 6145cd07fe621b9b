/* What the runtime prints on standard output. Scripts read these lines. */
#ifndef MR_RUNTIME_REPORT_H
#define MR_RUNTIME_REPORT_H

#include "runtime/host.h"

/* The totals when rates were last printed. */
struct mr_rates {
	struct mr_counters totals;
	uint64_t at_ns;
};

void mr_report_ready(const struct mr_host *host, const struct mr_host_setup *setup, uint16_t port);
void mr_report_rates(const struct mr_net *net, struct mr_rates *last, uint64_t now_ns);
void mr_report_counters(const struct mr_net *net, const unsigned *lcores);
void mr_report_buffers(struct mr_buffer_census census);

#endif
