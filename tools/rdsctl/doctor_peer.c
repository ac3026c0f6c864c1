// SPDX-License-Identifier: GPL-2.0
/* The doctor's steps that concern the peer's rdsib. A ping's failure tells which is broken. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "allow.h"
#include "clock.h"
#include "doctor.h"
#include "file.h"
#include "linux_rds.h"
#include "output.h"
#include "rdsctl.h"
#include "report.h"
#include "session.h"

#define LOOK_EVERY_US (100 * US_PER_MS)

struct diagnosis {
	const char *failure;	/* as the module names it */
	const char *step;
	const char *cure;
	bool final;		/* it was a refusal, and waiting will not help */
};

static const struct diagnosis diagnoses[] = {
	{ "no_listener", "peer_listener",
	  "run modprobe rdsib on the peer, with the same port parameter as here", true },
	{ "peer_denied", "peer_allow", "on the peer, rdsctl allow add this node's address", true },
	{ "denied", "allow", "on this node, rdsctl allow add the peer's address", true },
	{ "peer_version", "peer_version", "install the same release of rdsib on both nodes", true },
	{ "peer_busy", "peer_limit",
	  "on the peer, raise net.rds.max_sessions or net.rds.max_half_open, "
	  "unless rdsctl doctor there names a quota", false },
	{ "quota", "quota", QUOTA_CURE, false },
	{ "no_route", "neighbour",
	  "check that the peer is up, and has that address on this network", false },
	{ "timeout", "ping",
	  "run rdsctl doctor on the peer; for RoCE, let UDP port 4791 through, "
	  "and for iWARP, the listener's TCP port", false },
};

static const struct diagnosis other_diagnosis = {
	NULL, "ping", "run rdsctl doctor on the peer, and read dmesg on both nodes", false
};

bool check_allow_list(const struct address *peer)
{
	char cure[sizeof("run rdsctl allow add ") + sizeof(struct address_text)];
	struct address_text text = address_text(&(struct address){ .ip = peer->ip });

	if (interface_of(peer))
		return true;
	if (allow_admits(peer))
		return step_ok("allow", "this node lets %s connect", text.text);
	snprintf(cure, sizeof(cure), "run rdsctl allow add %s", text.text);
	return step_broken("allow", cure, "this node's allow list refuses %s", text.text);
}

static const struct diagnosis *diagnose(json_object *session)
{
	for (size_t i = 0; session && i < ARRAY_SIZE(diagnoses); i++)
		if (!strcmp(diagnoses[i].failure, get_text(session, "failure")))
			return &diagnoses[i];
	return &other_diagnosis;
}

static bool report_answer(const struct probe *probe, int64_t time_us)
{
	json_object *session = session_find(&probe->local, &probe->peer, probe->tos);

	if (session_is_with_linux(session))
		step_ok("peer", "it runs Linux's RDS, and accepts a link with %s, in protocol %s",
			address_text(&probe->local).text, get_text(session, "protocol"));
	else if (!interface_of(&probe->peer))
		step_ok("peer", "it accepts a link with %s, in our protocol version",
			address_text(&probe->local).text);
	json_object_put(session);
	return step_ok("ping", "answered in %.3f ms", (double)time_us / US_PER_MS);
}

static void report_linux_peer(void)
{
	bool has_sysctl = *read_line("/proc/sys/net/rds/linux_peers").text;

	step_broken("peer_linux", has_sysctl ?
		    "run sysctl -w net.rds.linux_peers=1 here (linux-peers.rst says what is "
		    "weaker then), or load rdsib on the peer" :
		    "load a release of rdsib here that has net.rds.linux_peers, and set that to 1; "
		    "or load rdsib on the peer",
		    "the peer runs Linux's RDS, and this node talks only to rdsib");
}

/*
 * Nothing listens for our protocol. Gives whether the port of Linux's RDS has told why, and
 * the step is reported. With linux_peers, the module has tried that port itself.
 */
static bool explain_no_listener(const struct probe *probe, int64_t timeout_us)
{
	const struct port *port = port_of(&probe->local);
	int answer;

	if (!port || port->iwarp || read_sysctl("net/rds", "linux_peers"))
		return false;
	answer = ask_linux_port(&probe->local, &probe->peer, timeout_us);
	if (answer == LINUX_PORT_LINUX)
		report_linux_peer();
	else if (answer == LINUX_PORT_RDSIB)
		step_broken("peer_listener", "give rdsib the same port parameter on both nodes",
			    "nothing listens at the peer on our port, but it refuses on Linux's "
			    "port as rdsib does");
	else if (answer < 0)
		step_warning("peer_linux", "cannot ask whether the peer runs Linux's RDS: %s",
			     answer == -ENOENT ? "run modprobe rdma_ucm" : strerror(-answer));
	return answer == LINUX_PORT_LINUX || answer == LINUX_PORT_RDSIB;
}

static bool report_silence(const struct probe *probe, json_object *session, int64_t timeout_us)
{
	const struct diagnosis *diagnosis = diagnose(session);

	/* A node that has stalled every port holds back the answer as well. */
	if (!session && receive_memory_is_short())
		return step_broken("budget", "rdsctl doctor, with no PEER, names the processes",
				   "no answer in time, and this node is short of receive memory");
	if (!has_text(session, "failure", "no_listener") || !explain_no_listener(probe, timeout_us))
		step_broken(diagnosis->step, diagnosis->cure, "%s",
			    get_text(session, "failure_text") ?: "no answer in time");
	if (session)
		step_detail("failure", json_object_get(get(session, "failure")));
	json_object_put(session);
	return false;
}

static bool report_unsent(const struct probe *probe, int error)
{
	json_object *session = session_find(&probe->local, &probe->peer, probe->tos);
	bool all_stalled = error == -ENOBUFS && get_flag(session, "stalled_all");

	json_object_put(session);
	if (all_stalled)
		return step_broken("peer_budget", PEER_BUDGET_CURE, PEER_BUDGET_SPENT,
				   address_text(&probe->peer).text);
	if (error == -ENOSPC)
		return step_broken("ping",
				   "raise net.rds.max_sessions or net.rds.max_user_sessions",
				   "cannot send: too many sessions");
	return step_broken("ping", "see rdsctl session show", "cannot send: %s", strerror(-error));
}

bool check_ping(struct probe *probe, int64_t timeout_us)
{
	int error = probe_send(probe);
	int64_t deadline_us = probe->sent_us + timeout_us;

	if (error)
		return report_unsent(probe, error);
	for (;;) {
		int64_t time_us = probe_wait(probe, MIN(deadline_us, now_us() + LOOK_EVERY_US));
		json_object *session;

		if (time_us >= 0)
			return report_answer(probe, time_us);
		session = probe_failure(probe);
		if (diagnose(session)->final || now_us() >= deadline_us)
			return report_silence(probe, session, timeout_us);
		json_object_put(session);
	}
}
