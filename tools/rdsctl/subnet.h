/* SPDX-License-Identifier: GPL-2.0 */
/* The doctor's step on InfiniBand: asking the subnet administrator for a path. */
#ifndef RDSCTL_SUBNET_H
#define RDSCTL_SUBNET_H

#include "port.h"

#define START_MANAGER "start a subnet manager, such as opensm, on one node or switch"

bool check_subnet_path(const struct port *port, const struct address *gid);

#endif
