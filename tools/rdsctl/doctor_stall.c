// SPDX-License-Identifier: GPL-2.0
/* The doctor's steps for stalled ports, on this node and on its peers. */
#include "doctor.h"
#include "file.h"
#include "output.h"
#include "owner.h"
#include "report.h"
#include "session.h"

static bool is_at(json_object *socket, const struct address *address)
{
	return has_text(socket, "local", address_text(&(struct address){ .ip = address->ip }).text);
}

/* A stall that has no bearing on the question asked is only a warning. */
static bool is_in_question(const struct watch *watch, json_object *socket)
{
	if (!watch->probe)
		return true;
	if (is_at(socket, &watch->probe->peer))
		return !watch->port || get_number(socket, "local_port") == watch->port;
	return !watch->port && is_at(socket, &watch->probe->local);
}

static bool has_drained(const struct watch *watch, json_object *socket)
{
	return watch_saw_drain(watch, get_text(socket, "local"), get_number(socket, "local_port"));
}

static bool is_stuck(const struct watch *watch, json_object *socket)
{
	json_object *before = get(socket, "before");

	return get_flag(before, "stalled") && !has_drained(watch, socket) &&
	       get_number(socket, "recv_memory") >= get_number(before, "recv_memory");
}

/* A port that stalled by its own buffer holds more than half of that, so this is another. */
static bool is_squeezed(json_object *socket)
{
	uint64_t size = get_number(socket, "rcvbuf");

	return get_flag(socket, "stalled") && get_number(socket, "recv_bytes") <= size / 2 &&
	       get_number(socket, "recv_memory") <= 2 * size;
}

static bool is_stopped(json_object *process)
{
	char state = *read_process(get_number(process, "pid"), "status", "State:").text;

	return state == 'T' || state == 't';
}

static void report_unread(json_object *socket, enum status status, const char *endpoint)
{
	json_object *process = json_object_array_get_idx(get(socket, "process"), 0);
	bool stopped = process && is_stopped(process);

	step_trouble(status, "stall", "%s is stalled with %s unread: %s %s", endpoint,
		     bytes_text(get_number(socket, "recv_bytes")).text, owner_text(socket).text,
		     stopped ? "is stopped" : "does not read it");
	if (stopped)
		step_cure("run kill -CONT %s, or detach its debugger", get_text(process, "pid"));
	else
		step_cure("make that program read its socket, or restart it");
}

static void report_squeezed(const struct watch *watch, json_object *socket, enum status status,
			    const char *endpoint)
{
	json_object *node = watch->after.node;
	bool by_share = get(get(node, "counter"), "port_share_stalls") &&
			!receive_memory_is_short();

	step_trouble(status, "stall", "%s of %s is stalled with only %s unread: %s", endpoint,
		     owner_text(socket).text, bytes_text(get_number(socket, "recv_bytes")).text,
		     by_share ? "its user, namespace or cgroup has spent its share of memory" :
				"the node is short of receive memory");
	step_cure("find the large MEMORY in rdsctl socket show, or raise net.rds.recv_budget_kb%s",
		  by_share ? " or the cgroup's memory.max" : "");
}

static void report_socket(const struct watch *watch, json_object *socket)
{
	struct address_text endpoint = endpoint_text(get_text(socket, "local"),
						     get_number(socket, "local_port"));
	bool stuck = is_stuck(watch, socket);
	enum status status = stuck && is_in_question(watch, socket) ? BROKEN : WARNING;

	if (is_squeezed(socket)) {
		report_squeezed(watch, socket, status, endpoint.text);
	} else if (stuck) {
		report_unread(socket, status, endpoint.text);
	} else {
		step_trouble(WARNING, "stall", "%s stalls: %s reads more slowly than others send",
			     endpoint.text, owner_text(socket).text);
		step_cure("nothing is lost; for bursts, raise its SO_RCVBUF");
	}
	step_endpoint(get_text(socket, "local"), get_number(socket, "local_port"));
	step_detail("process", json_object_get(get(socket, "process")));
}

/* The full ports come first: they are the cause of the others, and the list is cut short. */
void check_local_stalls(const struct watch *watch)
{
	json_object *socket;

	for (int squeezed = 0; squeezed <= 1; squeezed++)
		for_each_item(socket, watch->after.sockets)
			if (get(socket, "local") && is_squeezed(socket) == squeezed &&
			    (get_flag(socket, "stalled") || has_drained(watch, socket)))
				report_socket(watch, socket);
}

static void report_peer_port(const struct watch *watch, json_object *session, uint16_t port)
{
	struct address_text endpoint = endpoint_text(session_peer(session).text, port);
	bool stuck = holds_number(get(get(session, "before"), "stalled_port"), port) &&
		     !watch_saw_drain(watch, get_text(session, "peer"), port);

	if (stuck)
		step_trouble(!watch->port || watch->port == port ? BROKEN : WARNING, "peer_stall",
			     "%s stayed stalled for %.1f s: its program does not read, or the peer "
			     "is short of memory", endpoint.text, watch->seconds);
	else
		step_trouble(WARNING, "peer_stall",
			     "%s stalls: its program reads more slowly than others send",
			     endpoint.text);
	step_cure("on the peer, rdsctl doctor names the process");
	step_endpoint(get_text(session, "peer"), port);
}

static void report_peer_budget(const struct watch *watch, json_object *session)
{
	bool stuck = get_flag(get(session, "before"), "stalled_all") &&
		     !watch_saw_drain(watch, get_text(session, "peer"), 0);

	step_trouble(stuck ? BROKEN : WARNING, "peer_budget", PEER_BUDGET_SPENT,
		     session_peer(session).text);
	step_cure(PEER_BUDGET_CURE);
}

static void check_session(const struct watch *watch, json_object *session)
{
	json_object *drained = watch_drained_ports(watch, get_text(session, "peer")), *port;

	if (get_flag(session, "stalled_all") || holds_number(drained, 0))
		report_peer_budget(watch, session);
	for_each_item(port, get(session, "stalled_port"))
		if (!holds_number(drained, json_object_get_int(port)))
			report_peer_port(watch, session, json_object_get_int(port));
	if (drained)
		for_each_item(port, drained)
			if (json_object_get_int(port))
				report_peer_port(watch, session, json_object_get_int(port));
}

/* Without a link the news is stale, and a local session's ports are among our sockets. */
void check_peer_stalls(const struct watch *watch)
{
	json_object *session;

	for_each_item(session, watch->after.sessions)
		if (has_text(session, "state", "up"))
			check_session(watch, session);
}
