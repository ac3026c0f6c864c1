// SPDX-License-Identifier: GPL-2.0
/* The doctor's steps for messages that are dropped, refused or kept waiting. */
#include <fnmatch.h>
#include <inttypes.h>

#include "destination.h"
#include "doctor.h"
#include "meaning.h"
#include "output.h"
#include "rdsctl.h"
#include "report.h"
#include "session.h"

/* The counters that are worth a warning while they rise. The first row that matches holds. */
static const struct symptom {
	const char *pattern;
	const char *step;	/* NULL if it is no trouble */
	const char *cure;
} symptoms[] = {
	{ "drop_silent", NULL, NULL },
	{ "drop_unread", "drops", "have programs empty their sockets before they close them" },
	{ "drop_orphan_limit", "drops", "raise net.rds.max_user_orphan_kb" },
	{ "drop_too_long", "drops", "keep messages within 1 MiB until the peer runs rdsib" },
	{ "cookies_withheld", "drops", "see Remote memory in linux-peers.rst" },
	{ "drop_*", "drops", "rdsctl session show -s names the peers" },
	{ "regions_undelivered", "drops", "check that cookies go to a port that is bound" },
	{ "events_lost", "drops", "have the program read its socket's error queue" },
	{ "send_refused_share", "budget",
	  "find the large SEND-Q in rdsctl socket show, or raise net.rds.send_budget_kb" },
	{ "port_share_stalls", "budget",
	  "find the large MEMORY in rdsctl socket show, or raise net.rds.recv_budget_kb" },
	{ "sessions_refused", "budget", "raise net.rds.max_sessions or net.rds.max_user_sessions" },
	{ "reject_busy", "budget", "raise net.rds.max_sessions or net.rds.max_half_open" },
	{ "ring_refill_failed", "budget", "free some of this node's memory" },
	{ "reject_denied", "allow", "dmesg names the address; rdsctl allow add admits it" },
	{ "fail_denied", "allow", "rdsctl session show names it; rdsctl allow add admits it" },
};

static const struct symptom *symptom_of(const char *counter)
{
	for (size_t i = 0; i < ARRAY_SIZE(symptoms); i++)
		if (!fnmatch(symptoms[i].pattern, counter, 0))
			return symptoms[i].step ? &symptoms[i] : NULL;
	return NULL;
}

/* The module does not keep the port for which they came, but the sender can tell. */
static void report_discards(const struct watch *watch, json_object *session, uint64_t count)
{
	bool local = has_text(session, "state", "local");
	const char *from = get_text(session, local ? "local" : "peer");
	const char *to = get_text(session, local ? "peer" : "local");

	step_trouble(watch->port ? WARNING : BROKEN, "discard",
		     "%.0f messages a second from %s are discarded: no socket is bound to their "
		     "port of %s", count / watch->seconds, from, to);
	step_cure("start the program that should read them; on %s, rdsctl doctor %s names the port",
		  from, to);
}

/* Gives whether it has named a sender. */
static bool check_discards(const struct watch *watch)
{
	json_object *session;
	bool told = false;

	for_each_item(session, watch->after.sessions) {
		uint64_t count = growth_of(session, "drop_no_port");

		if (count <= STRAY_MESSAGES)
			continue;
		report_discards(watch, session, count);
		told = true;
	}
	return told;
}

void check_counters(const struct watch *watch)
{
	bool discards_told = check_discards(watch);
	json_object_iter counter;

	json_object_object_foreachC(get(watch->after.node, "counter"), counter) {
		const struct symptom *symptom = symptom_of(counter.key);
		uint64_t growth = growth_of(watch->after.node, counter.key);

		if (!symptom || !growth || (discards_told && !strcmp(counter.key, "drop_no_port")))
			continue;
		step_trouble(WARNING, symptom->step, "%s rose by %" PRIu64 " in %.1f s: %s",
			     counter.key, growth, watch->seconds, meaning_of(counter.key));
		step_cure("%s", symptom->cure);
		step_detail("counter", json_object_new_string(counter.key));
	}
}

static uint64_t waiting_bytes(json_object *session)
{
	return get_number(session, "queued_bytes") + get_number(session, "unacked_bytes");
}

void check_waiting(const struct watch *watch)
{
	json_object *session;

	for_each_item(session, watch->after.sessions) {
		json_object *before = get(session, "before");

		if (session_is_up(session) || session_is_up(before) || !waiting_bytes(before) ||
		    !waiting_bytes(session))
			continue;
		step_trouble(WARNING, "session", "%s wait for a link to %s, tos %s: %s",
			     bytes_text(waiting_bytes(session)).text, session_peer(session).text,
			     get_text(session, "tos"),
			     get_text(session, "failure_text") ?: get_text(session, "state"));
		step_cure("run rdsctl doctor %s local %s", session_peer(session).text,
			  get_text(session, "local"));
	}
}

/* The kernel's own answers count as sent, and what they answer as having come. */
static bool is_one_way(json_object *session)
{
	return has_text(session, "state", "up") &&
	       growth_of(session, "tx_messages") > STRAY_MESSAGES &&
	       !growth_of(session, "rx_messages") && !growth_of(session, "rx_pings") &&
	       !growth_of(session, "drop_no_port") && !growth_of(session, "rx_stall") &&
	       !get_number(session, "stalled_count");
}

static void report_one_way(const struct watch *watch, json_object *session, uint16_t port)
{
	struct address_text peer = session_peer(session);
	struct address_text target = port ? endpoint_text(peer.text, port) : peer;

	step_trouble(WARNING, "one_way", "messages go to %s, and none of the %" PRIu64
		     " sent to that node in %.1f s drew a reply", target.text,
		     growth_of(session, "tx_messages"), watch->seconds);
	step_cure("if its program may be gone, run rdsctl doctor %s%s", target.text,
		  port ? "" : " with :PORT added");
	if (port)
		step_endpoint(get_text(session, "peer"), port);
}

/*
 * A peer acks what it discards, so from here a dead receiver looks like one that
 * never replies. Only a message to its port tells them apart, and none is sent unasked.
 */
void check_one_way(const struct watch *watch)
{
	json_object *destinations = NULL, *session;

	for_each_item(session, watch->after.sessions) {
		json_object *ports, *port;

		if (watch->port || !is_one_way(session))
			continue;
		destinations = destinations ?: find_destinations();
		ports = get(destinations, get_text(session, "peer"));
		if (!ports) {
			report_one_way(watch, session, 0);
			continue;
		}
		for_each_item(port, ports)
			report_one_way(watch, session, json_object_get_int(port));
	}
	json_object_put(destinations);
}
