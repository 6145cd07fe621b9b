/* What each loop counts. Every frame that is dropped is counted once, by reason. */
#ifndef MILLRACE_COUNTERS_H
#define MILLRACE_COUNTERS_H

#include <millrace/base.h>

MR_BEGIN_DECLS

/* X(enumerator, name as printed) */
#define MR_COUNTER_LIST(X) \
	X(MR_RX_FRAMES, "rx_frames") \
	X(MR_RX_BYTES, "rx_bytes") \
	X(MR_TX_FRAMES, "tx_frames") \
	X(MR_TX_BYTES, "tx_bytes") \
	X(MR_STEERED, "steered") \
	X(MR_TCP_STEERED, "tcp_steered") \
	X(MR_PORT_RESTARTS, "port_restarts") \
	X(MR_TO_KERNEL, "to_kernel") \
	X(MR_FROM_KERNEL, "from_kernel") \
	X(MR_FLOWS_ADMITTED, "flows_admitted") \
	X(MR_FLOWS_REFUSED, "flows_refused") \
	X(MR_TCP_ACCEPTED, "tcp_accepted") \
	X(MR_TCP_CONNECTED, "tcp_connected") \
	X(MR_TCP_CLOSED, "tcp_closed") \
	X(MR_TCP_RESETS_SENT, "tcp_resets_sent") \
	X(MR_TCP_RESETS_RECEIVED, "tcp_resets_received") \
	X(MR_TCP_TSO_SENDS, "tcp_tso_sends") \
	X(MR_TCP_RETRANSMITS, "tcp_retransmits") \
	X(MR_TCP_FAST_RECOVERIES, "tcp_fast_recoveries") \
	X(MR_TCP_TIMEOUTS, "tcp_timeouts") \
	X(MR_TCP_TAIL_PROBES, "tcp_tail_probes") \
	X(MR_TCP_WINDOW_PROBES, "tcp_window_probes") \
	X(MR_TCP_KEEPALIVES, "tcp_keepalives") \
	X(MR_TCP_UNDOS, "tcp_undos") \
	X(MR_TCP_ECN_REDUCTIONS, "tcp_ecn_reductions") \
	X(MR_TCP_OUT_OF_ORDER, "tcp_out_of_order") \
	X(MR_TCP_CHALLENGE_ACKS, "tcp_challenge_acks") \
	X(MR_TCP_COOKIES_SENT, "tcp_cookies_sent") \
	X(MR_TCP_COOKIES_ACCEPTED, "tcp_cookies_accepted") \
	X(MR_TCP_MTU_REDUCTIONS, "tcp_mtu_reductions") \
	X(MR_TCP_GIVEN_UP, "tcp_given_up") \
	X(MR_TCP_TIME_WAIT_EVICTED, "tcp_time_wait_evicted") \
	X(MR_UDP_RECEIVED, "udp_received") \
	X(MR_UDP_SENT, "udp_sent") \
	X(MR_DROP_TCP_HEADER, "drop_tcp_header") \
	X(MR_DROP_TCP_CHECKSUM, "drop_tcp_checksum") \
	X(MR_DROP_TCP_NO_CONNECTION, "drop_tcp_no_connection") \
	X(MR_DROP_TCP_SEQUENCE, "drop_tcp_sequence") \
	X(MR_DROP_TCP_ACK, "drop_tcp_ack") \
	X(MR_DROP_TCP_PAWS, "drop_tcp_paws") \
	X(MR_DROP_TCP_PENDING, "drop_tcp_pending") \
	X(MR_DROP_TCP_BACKLOG_FULL, "drop_tcp_backlog_full") \
	X(MR_DROP_UDP_HEADER, "drop_udp_header") \
	X(MR_DROP_UDP_CHECKSUM, "drop_udp_checksum") \
	X(MR_DROP_UDP_NO_LISTENER, "drop_udp_no_listener") \
	X(MR_DROP_UDP_PAUSED, "drop_udp_paused") \
	X(MR_DROP_MEMORY_PRESSURE, "drop_memory_pressure") \
	X(MR_DROP_STEERING_RING_FULL, "drop_steering_ring_full") \
	X(MR_DROP_KERNEL_TAP, "drop_kernel_tap") \
	X(MR_DROP_TX_FULL, "drop_tx_full") \
	X(MR_DROP_NO_BUFFER, "drop_no_buffer") \
	X(MR_DROP_TRUNCATED, "drop_truncated") \
	X(MR_DROP_NOT_FOR_US, "drop_not_for_us") \
	X(MR_DROP_ETHERTYPE, "drop_ethertype") \
	X(MR_DROP_ARP, "drop_arp") \
	X(MR_DROP_IP_HEADER, "drop_ip_header") \
	X(MR_DROP_IP_CHECKSUM, "drop_ip_checksum") \
	X(MR_DROP_IP_SOURCE, "drop_ip_source") \
	X(MR_DROP_IP_PROTOCOL, "drop_ip_protocol") \
	X(MR_DROP_ICMP, "drop_icmp") \
	X(MR_DROP_NO_ROUTE, "drop_no_route") \
	X(MR_DROP_NO_NEIGHBOUR, "drop_no_neighbour") \
	X(MR_DROP_DISCOVERY, "drop_discovery") \
	X(MR_DROP_MEMBERSHIP, "drop_membership") \
	X(MR_DROP_FRAGMENT, "drop_fragment") \
	X(MR_DROP_FRAGMENT_EVICTED, "drop_fragment_evicted") \
	X(MR_DROP_FRAGMENT_TIMEOUT, "drop_fragment_timeout") \
	X(MR_DROP_TOO_LONG, "drop_too_long") \
	X(MR_FRAGMENTS_SENT, "fragments_sent") \
	X(MR_REASSEMBLED, "reassembled") \
	X(MR_ICMP_ECHOES, "icmp_echoes") \
	X(MR_ICMP_ERRORS_SENT, "icmp_errors_sent") \
	X(MR_ICMP_RATE_LIMITED, "icmp_rate_limited") \
	X(MR_IP_ERRORS, "ip_errors") \
	X(MR_IP_ERRORS_IGNORED, "ip_errors_ignored") \
	X(MR_NEIGHBOURS_EVICTED, "neighbours_evicted") \
	X(MR_ADDRESS_CONFLICTS, "address_conflicts")

#define MR_COUNTER_ENUMERATOR(enumerator, name) enumerator,
enum mr_counter { MR_COUNTER_LIST(MR_COUNTER_ENUMERATOR) MR_COUNTER_COUNT };

struct mr_counters {
	uint64_t values[MR_COUNTER_COUNT];
};

/* Any thread. The string is static. */
const char *mr_counter_name(enum mr_counter counter);

MR_END_DECLS

#endif
