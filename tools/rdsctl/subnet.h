/* SPDX-License-Identifier: GPL-2.0 */
/* The doctor's step on InfiniBand: asking the subnet administrator for a path. */
#ifndef RDSCTL_SUBNET_H
#define RDSCTL_SUBNET_H

#include "port.h"

#define START_MANAGER "start a subnet manager, such as opensm, on one node or switch"

/* What a connection is for. The subnet manager's answer can depend on each of these. */
struct service {
	uint16_t partition, port;
	uint8_t tos;
	bool ipv6;
};

/* With no @service, a path in any partition will do. */
bool check_subnet_path(const struct port *port, const struct address *gid,
		       const struct service *service);

#endif
