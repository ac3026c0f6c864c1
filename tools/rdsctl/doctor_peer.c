// SPDX-License-Identifier: GPL-2.0
/* The doctor's steps that concern the peer's rdsib. A ping's failure tells which is broken. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "allow.h"
#include "clock.h"
#include "doctor.h"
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
	if (!interface_of(&probe->peer))
		step_ok("peer", "it accepts a link with %s, in our protocol version",
			address_text(&probe->local).text);
	return step_ok("ping", "answered in %.3f ms", (double)time_us / US_PER_MS);
}

static bool report_silence(json_object *session)
{
	const struct diagnosis *diagnosis = diagnose(session);

	/* A node that has stalled every port holds back the answer as well. */
	if (!session && receive_memory_is_short())
		return step_broken("budget", "rdsctl doctor, with no PEER, names the processes",
				   "no answer in time, and this node is short of receive memory");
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
			return report_silence(session);
		json_object_put(session);
	}
}
