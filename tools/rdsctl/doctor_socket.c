// SPDX-License-Identifier: GPL-2.0
/* The doctor's step for PEER:PORT: whether a socket is bound there. */
#include <errno.h>

#include "doctor.h"
#include "output.h"
#include "owner.h"
#include "report.h"
#include "session.h"
#include "socket.h"

static struct address_text endpoint_of(const struct probe *probe, uint16_t port)
{
	return endpoint_text(address_text(&probe->peer).text, port);
}

static bool report_unbound(const struct probe *probe, uint16_t port)
{
	step_broken("socket", "start its program; on that node, rdsctl socket show lists the ports",
		    "no socket is bound to %s, so messages to it are discarded",
		    endpoint_of(probe, port).text);
	step_endpoint(address_text(&probe->peer).text, port);
	return false;
}

static bool check_local_socket(const struct probe *probe, uint16_t port)
{
	struct address_text address = address_text(&(struct address){ .ip = probe->peer.ip });
	json_object *sockets = socket_list(), *socket;
	bool found = false;

	add_owners(sockets);
	for_each_item(socket, sockets)
		if (has_text(socket, "local", address.text) &&
		    get_number(socket, "local_port") == port)
			found = step_ok("socket", "%s is bound by %s",
					endpoint_of(probe, port).text, owner_text(socket).text);
	json_object_put(sockets);
	return found || report_unbound(probe, port);
}

/* Only a bound port can stall, and the watch that follows judges the stall. */
static bool check_remote_socket(struct probe *probe, uint16_t port, int64_t timeout_us)
{
	struct address_text endpoint = endpoint_of(probe, port);
	int error = probe_knock(probe, port, timeout_us);

	if (error == -ECONNREFUSED)
		return report_unbound(probe, port);
	if (error == -ENOBUFS)
		return step_ok("socket", "%s is bound", endpoint.text);
	if (error)
		return step_broken("socket", "run rdsctl doctor on the peer", "cannot try %s: %s",
				   endpoint.text, strerror(-error));
	return step_ok("socket", "%s is bound: it took an empty message", endpoint.text);
}

bool check_socket(struct probe *probe, uint16_t port, int64_t timeout_us)
{
	json_object *session = session_find(&probe->local, &probe->peer, probe->tos);
	bool local = has_text(session, "state", "local");
	bool with_linux = session_is_with_linux(session);

	json_object_put(session);
	if (with_linux && !local)
		return step_warning("socket", "%s not tried: Linux's RDS does not tell of a port "
				    "with no socket; run rds-info -k there",
				    endpoint_of(probe, port).text);
	return local ? check_local_socket(probe, port) :
		       check_remote_socket(probe, port, timeout_us);
}
