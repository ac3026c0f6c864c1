// SPDX-License-Identifier: GPL-2.0
#include "clock.h"
#include "netlink.h"
#include "output.h"
#include "owner.h"
#include "session.h"
#include "socket.h"
#include "watch.h"

/* Beyond this many sessions, reading each one's counters would take longer than the watch. */
#define MAX_COUNTED_SESSIONS 1000

struct key {
	char text[3 * sizeof(struct address_text)];
};

static struct key session_key(json_object *session)
{
	struct key key;

	snprintf(key.text, sizeof(key.text), "%s %s %s", get_text(session, "local"),
		 session_peer(session).text, get_text(session, "tos"));
	return key;
}

static struct key socket_key(json_object *socket)
{
	struct key key;

	snprintf(key.text, sizeof(key.text), "%s", get_text(socket, "inode"));
	return key;
}

static void link_to_earlier(json_object *later, json_object *earlier,
			    struct key (*key_of)(json_object *row))
{
	json_object *index = json_object_new_object(), *row;

	for_each_item(row, earlier)
		json_object_object_add(index, key_of(row).text, json_object_get(row));
	for_each_item(row, later)
		json_object_object_add(row, "before",
				       json_object_get(get(index, key_of(row).text)));
	json_object_put(index);
}

static void note_drain(json_object *notice, void *drained)
{
	bool ours = has_text(notice, "notice", "local_unstall");

	if (ours || has_text(notice, "notice", "peer_unstall"))
		add_to_set(drained, get_text(notice, ours ? "local" : "peer"),
			   get_number(notice, "port"));
}

static struct look take_look(const struct watch *watch, bool with_counters)
{
	struct look look;

	look.sessions = session_list(watch->probe ? &watch->probe->peer : NULL, with_counters);
	look.sockets = socket_list();
	look.node = netlink_node();
	return look;
}

/* A busy port can be stalled at both looks, so only the notices show that it drained. */
void watch_run(struct watch *watch)
{
	json_object *node = netlink_node();
	bool with_counters = watch->probe ||
			     get_number(get(node, "gauge"), "sessions") <= MAX_COUNTED_SESSIONS;
	int64_t start_us;

	json_object_put(node);
	watch->drained = json_object_new_object();
	watch->before = take_look(watch, with_counters);
	start_us = now_us();
	netlink_follow_until(start_us + watch->duration_us, note_drain, watch->drained);
	watch->after = take_look(watch, with_counters);
	watch->seconds = (double)(now_us() - start_us) / US_PER_S;

	json_object_object_add(watch->after.node, "before", json_object_get(watch->before.node));
	link_to_earlier(watch->after.sessions, watch->before.sessions, session_key);
	link_to_earlier(watch->after.sockets, watch->before.sockets, socket_key);
	add_owners(watch->after.sockets);
}

static void free_look(struct look *look)
{
	json_object_put(look->node);
	json_object_put(look->sessions);
	json_object_put(look->sockets);
}

void watch_free(struct watch *watch)
{
	free_look(&watch->before);
	free_look(&watch->after);
	json_object_put(watch->drained);
}

bool watch_saw_drain(const struct watch *watch, const char *address, uint16_t port)
{
	return holds_number(watch_drained_ports(watch, address), port);
}

json_object *watch_drained_ports(const struct watch *watch, const char *address)
{
	return get(watch->drained, address);
}

/* A count that fell belongs to a session that began again, and so from 0. */
uint64_t growth_of(json_object *later, const char *counter)
{
	uint64_t before = get_number(get(get(later, "before"), "counter"), counter);
	uint64_t after = get_number(get(later, "counter"), counter);

	return after < before ? after : after - before;
}
