/* SPDX-License-Identifier: GPL-2.0 */
/* One ping at a time: an empty message to port 0, which the peer's kernel answers. */
#ifndef RDSCTL_PROBE_H
#define RDSCTL_PROBE_H

#include <json-c/json.h>
#include <stdint.h>

#include "address.h"

#define PROBE_TIMEOUT_US 5000000

struct probe {
	struct address local, peer;
	uint8_t tos;
	int fd;
	int64_t sent_us;
};

/* These give 0 or -errno. */
int probe_open(struct probe *probe);
int probe_send(struct probe *probe);

/* Gives the round trip in microseconds, -ETIMEDOUT at the deadline, or -EINTR. */
int64_t probe_wait(const struct probe *probe, int64_t deadline_us);

/*
 * Sends one empty message to @port, which the program there receives. Gives 0 if it
 * was taken, -ECONNREFUSED if no socket is bound there, or another -errno.
 */
int probe_knock(struct probe *probe, uint16_t port, int64_t timeout_us);

/* The session, if it has failed since probe_send(); else NULL. */
json_object *probe_failure(const struct probe *probe);

/* Also cancels a ping that is still queued. */
void probe_close(struct probe *probe);

#endif
