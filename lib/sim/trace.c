#include "sim/trace.h"

#include <errno.h>

#include <pcap/pcap.h>

#include <millrace/log.h>

int mr_sim_trace_open(struct pcap_dumper **trace, const char *path)
{
	pcap_t *format = pcap_open_dead_with_tstamp_precision(DLT_EN10MB, UINT16_MAX,
							      PCAP_TSTAMP_PRECISION_NANO);

	*trace = format ? pcap_dump_open(format, path) : NULL;
	if (!*trace)
		mr_log(MR_LOG_ERROR, "cannot write the pcap (%s); give another pcap_path",
		       format ? pcap_geterr(format) : "no memory");
	if (format)
		pcap_close(format);
	return *trace ? 0 : -EIO;
}

void mr_sim_trace_write(struct pcap_dumper *trace, const struct mr_sim_frame *frame,
			uint64_t now_ns)
{
	if (!trace)
		return;

	/* At this precision, the field for microseconds holds nanoseconds. */
	const struct pcap_pkthdr header = {
		.ts = { .tv_sec = now_ns / MR_NS_PER_SEC, .tv_usec = now_ns % MR_NS_PER_SEC },
		.caplen = frame->len,
		.len = frame->len,
	};

	pcap_dump((u_char *)trace, &header, frame->bytes);
	/* The run that someone wants a trace of may well crash. */
	pcap_dump_flush(trace);
}

int mr_sim_trace_close(struct pcap_dumper *trace)
{
	if (!trace)
		return 0;

	bool failed = pcap_dump_flush(trace) || ferror(pcap_dump_file(trace));

	pcap_dump_close(trace);
	if (failed)
		mr_log(MR_LOG_ERROR,
		       "the pcap is incomplete; free some space, or give another pcap_path");
	return failed ? -EIO : 0;
}
