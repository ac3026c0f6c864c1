/* SPDX-License-Identifier: GPL-2.0 */
/* This node's RDMA ports, and which of them an IP address belongs to. */
#ifndef RDSCTL_PORT_H
#define RDSCTL_PORT_H

#include <ifaddrs.h>
#include <infiniband/umad.h>

#include "address.h"

/* An IPoIB link address is a queue pair's number, and then the port's GID. */
#define IPOIB_ADDRESS_SIZE 20
#define IPOIB_GID_OFFSET 4

struct port {
	umad_port_t umad;
	char name[4 * UMAD_CA_NAME_LEN + 4];	/* "mlx5_0/1", escaped */
	bool infiniband, iwarp;
	struct port *next;
};

/* The list is read once, and lasts. */
const struct port *all_ports(void);

#define for_each_port(port) for (const struct port *port = all_ports(); port; port = port->next)

bool port_is_active(const struct port *port);
bool port_awaits_manager(const struct port *port);
const char *port_state(const struct port *port);
struct address port_gid(const struct port *port);

/* The IPv4 and IPv6 addresses of this node: read once, and lasting. */
const struct ifaddrs *next_ip_address(const struct ifaddrs *previous);

/* These give NULL if there is none. */
const char *interface_of(const struct address *address);
const struct port *port_of(const struct address *address);

#endif
