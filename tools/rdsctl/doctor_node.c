// SPDX-License-Identifier: GPL-2.0
/* The doctor's steps that concern this node alone. */
#include <inttypes.h>
#include <string.h>

#include "doctor.h"
#include "file.h"
#include "netlink.h"
#include "output.h"
#include "report.h"
#include "subnet.h"
#include "version.h"

#define DISAGREES "disagrees about version of symbol"
#define REBUILD_CURE "rebuild rdsib for the kernel and the OFED, if any, that are running " \
	"(see OFED in install.rst); then " NOT_LOADED_CURE

/* If symbol versions differ, modprobe says only "Invalid argument", and the log says why. */
static bool explain_absence(void)
{
	struct line symbol;

	if (linux_rds_is_loaded())
		return step_broken("clash", CLASH_CURE, CLASH);
	if (!read_kernel_log("rdsib: " DISAGREES, &symbol))
		return step_broken("module", NOT_LOADED_CURE "; if that fails, run doctor as root",
				   NOT_LOADED);
	if (*symbol.text)
		return step_broken("module", REBUILD_CURE,
				   NOT_LOADED ": the kernel logged that it " DISAGREES " %s",
				   escaped(symbol.text));
	return step_broken("module", NOT_LOADED_CURE, NOT_LOADED);
}

bool check_module(void)
{
	json_object *node;

	if (!module_is_loaded())
		return explain_absence();
	node = netlink_node();
	step_ok("module", "rdsib %s, protocol version %s", get_text(node, "version"),
		get_text(node, "protocol"));
	if (strcmp(get_text(node, "version"), RDSIB_VERSION))
		step_warning("module", "rdsctl is %s: reload the module after an upgrade",
			     RDSIB_VERSION);
	json_object_put(node);
	return true;
}

static const char *port_cure(const struct port *port)
{
	return port_awaits_manager(port) ? START_MANAGER :
		"check the cable and the switch, and that the interface is up";
}

bool check_port_active(const struct port *port)
{
	return port_is_active(port) ||
	       step_broken("port", port_cure(port), "%s is %s", port->name, port_state(port));
}

static void describe_port(const struct port *port)
{
	struct address gid = port_gid(port);

	if (!port_is_active(port))
		step_warning("port", "%s is %s", port->name, port_state(port));
	else if (port->infiniband)
		step_ok("port", "%s is active: InfiniBand, %u Gb/s, LID %u, GID %s", port->name,
			port->umad.rate, port->umad.base_lid, address_text(&gid).text);
	else
		step_ok("port", "%s is active: %s", port->name, port->iwarp ? "iWARP" : "RoCE");
}

bool check_ports(void)
{
	const struct port *nearest = all_ports();
	bool any_active = false;

	if (!nearest)
		return step_broken("device", "load the adapter's driver; for soft-RoCE, run "
				   "rdma link add rxe0 type rxe netdev INTERFACE",
				   "there is no RDMA device");
	for_each_port(port) {
		describe_port(port);
		any_active |= port_is_active(port);
		if (port_awaits_manager(port))
			nearest = port;
	}
	return any_active || step_broken("port", port_cure(nearest), "no RDMA port is active");
}

/* Gives why the module does not use the port's adapter, or NULL. */
static const char *objection_to(const struct port *port)
{
	static json_object *adapters;
	json_object *adapter;

	adapters = adapters ?: netlink_adapters();
	for_each_item(adapter, adapters)
		if (has_text(adapter, "name", escaped(port->umad.ca_name)))
			return get_text(adapter, "objection");
	return NULL;
}

bool check_port_used(const struct port *port)
{
	return !objection_to(port) ||
	       step_broken("adapter", "use an address of another adapter", "rdsib cannot use %s: %s",
			   escaped(port->umad.ca_name), objection_to(port));
}

static void describe_adapter(json_object *adapter)
{
	if (get(adapter, "objection"))
		step_warning("adapter", "rdsib cannot use %s: %s", get_text(adapter, "name"),
			     get_text(adapter, "objection"));
	if (!get(adapter, "spent"))
		return;
	step_warning("quota", "the quota of %s on %s was spent within the last minute",
		     get_text(adapter, "spent"), get_text(adapter, "name"));
	step_cure(QUOTA_CURE);
}

bool check_adapters(void)
{
	json_object *adapters = netlink_adapters(), *adapter;

	for_each_item(adapter, adapters)
		describe_adapter(adapter);
	json_object_put(adapters);
	for_each_port(port)
		if (!objection_to(port))
			return true;
	return step_broken("adapter", "hardware.rst says what an adapter needs",
			   "rdsib can use none of this node's adapters");
}

bool check_addresses(void)
{
	bool found = false;

	for (const struct ifaddrs *entry = NULL; (entry = next_ip_address(entry));) {
		struct address address = address_from_socket(entry->ifa_addr);
		const struct port *port = address.scope ? NULL : port_of(&address);

		if (port && port_is_active(port) && !objection_to(port))
			found = step_ok("address", "%s on %s belongs to %s",
					address_text(&address).text, escaped(entry->ifa_name),
					port->name);
	}
	return found || step_broken("address", "give the port's interface one with ip address add; "
				    "on InfiniBand, first run modprobe ib_ipoib",
				    "no active RDMA port has an IP address");
}

bool check_listener(void)
{
	json_object *node = netlink_node();
	uint64_t number = get_number(node, "listen_port");
	bool listening = get_flag(node, "listening");

	json_object_put(node);
	if (listening)
		return step_ok("listener", "this node listens on port %" PRIu64, number);
	return step_broken("listener", "in a network namespace, bind an RDS socket first; "
			   "else see in rdma resource show cm_id what holds the port",
			   "this node does not listen on port %" PRIu64, number);
}
