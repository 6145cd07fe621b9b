/* Noticing that a port's link has changed, or that it needs a restart. For the master loop. */
#ifndef MR_PORT_HEALTH_H
#define MR_PORT_HEALTH_H

#include "port/ethdev.h"

/* A queue that has work, a link and no progress for this long has stalled. */
#define MR_STALL_NS (2 * MR_NS_PER_SEC)

/* From and until then, the driver's requests for a reset are noted. */
void mr_health_listen(struct mr_ethdev *dev);
void mr_health_stop_listening(struct mr_ethdev *dev);

/* Runs drivers' watchdogs and lets a bond send LACP. Call it at least every 100 ms. */
void mr_health_keep_alive(struct mr_ethdev *dev);

/* Logs what has changed. Returns whether neighbours may now have the wrong way to us. */
bool mr_health_check_links(struct mr_ethdev *dev);

/* Why the port should be restarted, or NULL. Call it several times a second. */
const char *mr_health_complaint(struct mr_ethdev *dev, uint64_t now_ns);

#endif
