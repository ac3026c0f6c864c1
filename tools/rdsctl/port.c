// SPDX-License-Identifier: GPL-2.0
#include <glob.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>

#include "file.h"
#include "output.h"
#include "port.h"
#include "rdsctl.h"

/* An address vector indexes GIDs with one byte. */
#define GID_TABLE_LIMIT 256

static struct port *new_port(const umad_port_t *umad)
{
	struct port *port = calloc(1, sizeof(*port));

	if (!port)
		err(EXIT_FAILURE, "cannot list the ports");
	port->umad = *umad;
	port->umad.pkeys = NULL;
	snprintf(port->name, sizeof(port->name), "%s/%d", escaped(umad->ca_name), umad->portnum);
	return port;
}

static struct port **add_ports(struct port **tail, const char *device)
{
	umad_ca_t adapter;

	if (umad_get_ca(device, &adapter))
		return tail;
	for (int number = 0; number < UMAD_CA_MAX_PORTS; number++) {
		if (!adapter.ports[number])
			continue;
		*tail = new_port(adapter.ports[number]);
		(*tail)->infiniband = strcmp((*tail)->umad.link_layer, "Ethernet");
		tail = &(*tail)->next;
	}
	umad_release_ca(&adapter);
	return tail;
}

/* libibumad passes over iWARP devices. */
static void add_iwarp_ports(struct port **tail)
{
	glob_t found = {};

	glob(SYS_INFINIBAND "/*/ports/*", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *path = found.gl_pathv[i];
		umad_port_t umad = { .state = atoi(read_line("%s/state", path).text) };

		if (sscanf(path, SYS_INFINIBAND "/%19[^/]/ports/%d", umad.ca_name,
			   &umad.portnum) != 2 ||
		    atoi(read_line("%s/../../node_type", path).text) != IBV_NODE_RNIC)
			continue;
		*tail = new_port(&umad);
		(*tail)->iwarp = true;
		tail = &(*tail)->next;
	}
	globfree(&found);
}

const struct port *all_ports(void)
{
	struct umad_device_node *devices;
	static struct port *ports;
	struct port **tail = &ports;

	if (ports)
		return ports;
	umad_init();
	devices = umad_get_ca_device_list();
	umad_sort_ca_device_list(&devices, 0);
	for (const struct umad_device_node *device = devices; device; device = device->next)
		tail = add_ports(tail, device->ca_name);
	umad_free_ca_device_list(devices);
	add_iwarp_ports(tail);
	return ports;
}

bool port_is_active(const struct port *port)
{
	return port->umad.state == IBV_PORT_ACTIVE;
}

bool port_awaits_manager(const struct port *port)
{
	return port->infiniband &&
	       (port->umad.state == IBV_PORT_INIT || port->umad.state == IBV_PORT_ARMED);
}

const char *port_state(const struct port *port)
{
	if (port_is_active(port))
		return "active";
	return port_awaits_manager(port) ? "linked, but no subnet manager has set it up" : "down";
}

struct address port_gid(const struct port *port)
{
	const __be64 halves[] = { port->umad.gid_prefix, port->umad.port_guid };
	struct address gid = {};

	memcpy(&gid.ip, halves, sizeof(gid.ip));
	return gid;
}

static bool is_ip_address(const struct ifaddrs *entry)
{
	return entry->ifa_addr &&
	       (entry->ifa_addr->sa_family == AF_INET || entry->ifa_addr->sa_family == AF_INET6);
}

const struct ifaddrs *next_ip_address(const struct ifaddrs *previous)
{
	static struct ifaddrs *all;
	const struct ifaddrs *entry;

	if (!all && getifaddrs(&all))
		err(EXIT_FAILURE, "cannot list this node's addresses");
	entry = previous ? previous->ifa_next : all;
	while (entry && !is_ip_address(entry))
		entry = entry->ifa_next;
	return entry;
}

const char *interface_of(const struct address *address)
{
	for (const struct ifaddrs *entry = NULL; (entry = next_ip_address(entry));) {
		struct address own = address_from_socket(entry->ifa_addr);

		if (address_equal(&own, address) && own.scope == address->scope) {
			/* An IPv4 address may carry a label, "eth0:1". */
			entry->ifa_name[strcspn(entry->ifa_name, ":")] = '\0';
			return entry->ifa_name;
		}
	}
	return NULL;
}

/* The link address of an IPoIB interface ends with its port's GUID. */
static bool infiniband_port_owns(const struct port *port, const char *interface)
{
	struct line link = read_line("/sys/class/net/%s/address", interface);
	const size_t width = strlen("xx:"), guid_size = sizeof(port->umad.port_guid);
	const char *digits = link.text + (IPOIB_ADDRESS_SIZE - guid_size) * width;
	uint64_t guid = 0;

	for (size_t i = 0; i < guid_size; i++)
		guid = guid << 8 | strtoul(digits + i * width, NULL, 16);
	return guid && guid == be64toh(port->umad.port_guid);
}

/* Each GID of a RoCE port names the interface that it came from, be that a VLAN or a bond. */
static bool roce_port_owns(const struct port *port, const char *interface, int index)
{
	return !strcmp(read_line(SYS_INFINIBAND "/%s/ports/%d/gid_attrs/ndevs/%d",
				 port->umad.ca_name, port->umad.portnum, index).text, interface);
}

/* An iWARP port's GID begins with the link address of its interface. */
static bool iwarp_port_owns(const struct port *port, const char *interface)
{
	struct line link = read_line("/sys/class/net/%s/address", interface);
	struct line gid = read_line(SYS_INFINIBAND "/%s/ports/%d/gids/0", port->umad.ca_name,
				    port->umad.portnum);
	unsigned char ours[6], its[6];

	return sscanf(link.text, "%hhx:%hhx:%hhx:%hhx:%hhx:%hhx",
		      its, its + 1, its + 2, its + 3, its + 4, its + 5) == sizeof(its) &&
	       sscanf(gid.text, "%2hhx%2hhx:%2hhx%2hhx:%2hhx%2hhx",
		      ours, ours + 1, ours + 2, ours + 3, ours + 4, ours + 5) == sizeof(ours) &&
	       !memcmp(ours, its, sizeof(ours));
}

static bool port_owns(const struct port *port, const char *interface, int index)
{
	if (port->infiniband)
		return !index && infiniband_port_owns(port, interface);
	if (port->iwarp)
		return !index && iwarp_port_owns(port, interface);
	return roce_port_owns(port, interface, index);
}

const struct port *port_of(const struct address *address)
{
	const char *interface = interface_of(address);

	/* Tables are long and fill from the front, so all ports are searched abreast. */
	for (int index = 0; interface && index < GID_TABLE_LIMIT; index++)
		for_each_port(port)
			if (port_owns(port, interface, index))
				return port;
	return NULL;
}
