/* A pcap file of frames, at virtual times. */
#ifndef MR_SIM_TRACE_H
#define MR_SIM_TRACE_H

#include "sim/frame.h"

struct pcap_dumper;

/* Logs why it failed. */
int mr_sim_trace_open(struct pcap_dumper **trace, const char *path);

/* Both accept a trace of NULL. Closing gives -EIO, and logs, if anything was not written. */
void mr_sim_trace_write(struct pcap_dumper *trace, const struct mr_sim_frame *frame,
			uint64_t now_ns);
int mr_sim_trace_close(struct pcap_dumper *trace);

#endif
