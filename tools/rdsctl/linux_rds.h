/* SPDX-License-Identifier: GPL-2.0 */
/* Whether a peer runs Linux's own RDS, found without the module's help. */
#ifndef RDSCTL_LINUX_RDS_H
#define RDSCTL_LINUX_RDS_H

#include <stdint.h>

#include "address.h"

/* Who listens on the port of Linux's RDS. */
enum linux_port {
	LINUX_PORT_UNUSED,
	LINUX_PORT_LINUX,
	LINUX_PORT_RDSIB,	/* with net.rds.linux_peers */
	LINUX_PORT_OTHER,
};

/*
 * Sends a request for a connection that every RDS refuses, so the peer keeps nothing of it.
 * Gives an enum linux_port, or -errno: -ENOENT means that rdma_ucm is not loaded.
 */
int ask_linux_port(const struct address *local, const struct address *peer, int64_t timeout_us);

#endif
