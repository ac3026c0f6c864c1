// SPDX-License-Identifier: GPL-2.0
/* The doctor's steps between this node and a peer: route, address, MTU and subnet. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "doctor.h"
#include "file.h"
#include "netlink.h"
#include "output.h"
#include "reach.h"
#include "report.h"
#include "subnet.h"

#define MIN_RDMA_MTU 256
#define MAX_RDMA_MTU 4096
/* What the kernel sets aside of an interface's MTU for RoCE's headers. */
#define ROCE_ALLOWANCE 96
/* What a full SEND packet has beside its payload, within UDP. */
#define ROCE_HEADER_AND_CRC 16

static bool check_route(struct probe *probe)
{
	struct address source;
	int error = address_route(&probe->peer, &source);

	if (error)
		return step_broken("route", "check the address, and add a route with ip route add",
				   "no route to %s: %s", address_text(&probe->peer).text,
				   strerror(-error));
	if (!address_is_set(&probe->local))
		probe->local = source;
	return step_ok("route", "to %s from %s", address_text(&probe->peer).text,
		       address_text(&source).text);
}

/* The module's own verdict on the address. */
static bool check_bind(struct probe *probe, const char *interface)
{
	int error = probe_open(probe);

	if (error == -EADDRNOTAVAIL && !interface)
		return step_broken("address", "choose one that rdsctl doctor lists",
				   "%s is not an address of this node",
				   address_text(&probe->local).text);
	if (error == -EADDRNOTAVAIL)
		return step_broken("address", "use the peer's address on the RDMA network, "
				   "or give this interface an RDMA device",
				   "%s on %s has no RDMA device", address_text(&probe->local).text,
				   escaped(interface));
	return !error || step_broken("address", "choose one that rdsctl doctor lists",
				     "cannot bind to %s: %s", address_text(&probe->local).text,
				     strerror(-error));
}

static bool answers(const struct probe *probe, size_t size)
{
	return peer_answers_udp(&probe->local, &probe->peer, size);
}

/*
 * Not an RDS message: one that is too large for the network would be replayed
 * for ever, and block the session that the doctor came to help.
 */
static bool check_mtu(const struct probe *probe, const char *interface)
{
	int mtu = atoi(read_line("/sys/class/net/%s/mtu", interface).text);
	int rdma_mtu = MAX_RDMA_MTU, size;

	while (rdma_mtu > MIN_RDMA_MTU && rdma_mtu + ROCE_ALLOWANCE > mtu)
		rdma_mtu /= 2;
	size = rdma_mtu + ROCE_HEADER_AND_CRC;
	/* Hosts ration their ICMP errors, so one silence proves nothing. */
	for (int tries = 1; !answers(probe, size); tries++) {
		if (tries == 1 && !answers(probe, 1))
			return step_warning("mtu", "not tried: the peer is silent on UDP, "
					    "so it is down or behind a firewall");
		if (tries == 3)
			return step_broken("mtu", "set one MTU on both nodes and on every switch",
					   "small packets reach the peer, but not those of %d bytes "
					   "that the MTU of %d on %s allows",
					   rdma_mtu, mtu, escaped(interface));
	}
	return step_ok("mtu", "%d on %s, so RDMA packets carry %d bytes; they reach the peer",
		       mtu, escaped(interface), rdma_mtu);
}

/* As for rdma_cm, the partition is the ninth and tenth bytes of IPoIB's broadcast address. */
static struct service service_of(const struct probe *probe, const char *interface)
{
	struct line broadcast = read_line("/sys/class/net/%s/broadcast", interface);
	json_object *node = netlink_node();
	struct service service = {
		.port = get_number(node, "listen_port"),
		.tos = probe->tos,
		.ipv6 = !address_is_ipv4(&probe->peer),
	};
	unsigned char high, low;

	json_object_put(node);
	if (sscanf(broadcast.text, "%*24c%hhx:%hhx", &high, &low) == 2)
		service.partition = high << 8 | low;
	return service;
}

static bool check_subnet(const struct probe *probe, const char *interface, const struct port *port)
{
	struct service service = service_of(probe, interface);
	struct address gid = port_gid(port);
	struct link_address link;

	/* Only so that the kernel resolves the neighbour. */
	answers(probe, 1);
	link = neighbour_address(interface, &probe->peer);
	if (link.size == IPOIB_ADDRESS_SIZE)
		memcpy(&gid.ip, link.bytes + IPOIB_GID_OFFSET, sizeof(gid.ip));
	else
		step_warning("subnet", "the peer has not told its GID; asking for our own instead");
	return check_subnet_path(port, &gid, &service);
}

bool check_way(struct probe *probe)
{
	const struct port *port;
	const char *interface;

	if (!check_route(probe))
		return false;
	interface = interface_of(&probe->local);
	port = port_of(&probe->local);
	if ((port && !(check_port_active(port) && check_port_used(port))) ||
	    !check_bind(probe, interface))
		return false;
	if (!port || interface_of(&probe->peer))
		return step_ok("address", "%s is on this node, so no adapter is used",
			       address_text(port ? &probe->peer : &probe->local).text);
	step_ok("address", "%s on %s belongs to %s", address_text(&probe->local).text,
		escaped(interface), port->name);
	return port->infiniband ? check_subnet(probe, interface, port) :
				  check_mtu(probe, interface);
}
