// SPDX-License-Identifier: GPL-2.0
/* Connection requests that must be refused, and handshakes that never end. */
#include "module.h"

static const char *const reject_counters[] = {
	[MALFORMED] = "reject_malformed",
	[OTHER_VERSION] = "reject_version",
	[DENIED] = "reject_denied",
	[BUSY] = "reject_busy",
	[NO_SESSION] = "reject_no_session",
	[TOKEN] = "reject_token",
};

static void expect_reject(const struct peer *peer, struct offer request, enum reason reason)
{
	struct watch rejects = watch(PEER, reject_counters[reason]);
	struct link *link = link_new();
	enum reason told = peer_ask(peer, link, CONTROL, &request);

	if (told != REASON_LOST)
		CHECK_EQ(told, reason);
	CHECK_EQ(rise(rejects), 1);
	link_free(link);
}

static struct offer changed_request(const struct peer *peer, enum field field, uint64_t value)
{
	struct offer request = peer_request(peer, CONTROL, 0);

	put(request.bytes, field, value);
	return request;
}

static void expect_plain_reject(const struct peer *peer, enum reason reason)
{
	expect_reject(peer, peer_request(peer, CONTROL, 0), reason);
}

/* The control lane alone. */
static struct link *open_half(const struct peer *peer)
{
	const struct offer request = peer_request(peer, CONTROL, 0);
	struct link *link = link_new();

	CHECK_EQ(peer_ask(peer, link, CONTROL, &request), ACCEPTED);
	return link;
}

static void expect_undisturbed(struct meeting m)
{
	exchange_with_module(m);
	CHECK_EQ(module_session(m).reconnects, 0);
}

TEST(bad_requests)
{
	struct meeting m = prepare();
	struct offer request = peer_request(m.peer, CONTROL, 0);

	expect_reject(m.peer, changed_request(m.peer, CM_MAGIC, MAGIC + 1), MALFORMED);
	expect_reject(m.peer, changed_request(m.peer, REQUEST_LANE, LANES), MALFORMED);
	expect_reject(m.peer, changed_request(m.peer, REQUEST_INCARNATION, 0), MALFORMED);
	expect_reject(m.peer, changed_request(m.peer, CM_VERSION, VERSION - 1), OTHER_VERSION);
	expect_reject(m.peer, changed_request(m.peer, CM_VERSION, VERSION + 1), OTHER_VERSION);
	request.len = 8;
	expect_reject(m.peer, request, MALFORMED);
	CHECK(!module_session(m).exists);
}

TEST(bad_address)
{
	struct meeting m = prepare();

	shell(PEER, "exec rdsctl allow add %s", setting("RDSIB_LOCAL6"));
	defer_shell(PEER, "exec rdsctl allow del %s", setting("RDSIB_LOCAL6"));
	expect_plain_reject(m.peer, DENIED);
	CHECK(!module_session(m).exists);
}

TEST(bad_stale_requests)
{
	struct meeting m = prepare();
	struct offer earliest = peer_request(m.peer, CONTROL, 0), data;
	struct link *abandoned = open_half(m.peer);

	data = peer_request(m.peer, DATA, get(abandoned->answer.bytes, REPLY_LINK_ID));
	expect_reject(on_second_port(), data, NO_SESSION);
	link_free(abandoned);
	WAIT_FOR(!counter(PEER, "half_open"));
	peer_connect(m.peer);

	expect_reject(m.peer, data, NO_SESSION);
	expect_reject(m.peer, earliest, TOKEN);
	expect_undisturbed(m);
}

TEST(bad_unfinished_handshake)
{
	struct watch dropped = watch(PEER, "half_open_dropped");
	struct watch restarts = watch(PEER, "peer_restarts");
	struct meeting m = meet();
	struct peer *usurper = peer_new(m.peer->local, m.peer->remote, TOS);

	set_sysctl(PEER, "peer_timeout_ms", scaled(1500));
	usurper->link = open_half(usurper);
	expect_drop(usurper, dropped);
	WAIT_FOR(!counter(PEER, "half_open"));
	expect_undisturbed(m);
	CHECK_EQ(rise(restarts), 0);
}

TEST(bad_silence)
{
	/* On iWARP a link is half open until its first packet. */
	struct watch silent = watch(PEER, on_iwarp() ? "half_open_dropped" : "fail_silent");
	struct meeting m = prepare();

	set_sysctl(PEER, "peer_timeout_ms", scaled(1500));
	CHECK_EQ(peer_dial(m.peer), ACCEPTED);
	expect_drop(m.peer, silent);

	silent = watch(PEER, "fail_silent");
	restart(&m);
	peer_connect(m.peer);
	expect_drop(m.peer, silent);
}

TEST(bad_half_open_without_end)
{
	struct meeting m = meet();
	struct peer *stranger = peer_new(m.peer->local, m.peer->remote, TOS + 1);
	struct peer *second = on_second_port();
	struct link *held[3];

	set_sysctl(PEER, "max_half_open", 8);
	held[0] = open_half(stranger);
	held[1] = open_half(stranger);
	for (int i = 0; i < 10; i++)
		expect_plain_reject(stranger, BUSY);
	held[2] = open_half(second);
	CHECK_EQ(counter(PEER, "half_open"), 3);

	/* This address has not had its quarter, but the node is full. */
	set_sysctl(PEER, "max_half_open", 3);
	expect_plain_reject(peer_new(ipv6_of(HERE), ipv6_of(PEER), TOS), BUSY);
	expect_undisturbed(m);

	for (size_t i = 0; i < ARRAY_SIZE(held); i++)
		link_free(held[i]);
	WAIT_FOR(!counter(PEER, "half_open"));
}

TEST(bad_sessions_without_end)
{
	struct watch busy = watch(PEER, "reject_busy");
	struct meeting m = meet();
	int64_t limit = counter(PEER, "sessions") + 3;
	int accepted = 0;

	set_sysctl(PEER, "max_sessions", limit);
	for (int i = 1; i <= limit + 3; i++) {
		struct peer *another = peer_new(m.peer->local, m.peer->remote, TOS + i);

		if (peer_dial(another) == ACCEPTED) {
			peer_greet(another);
			accepted++;
		}
		CHECK_LE(counter(PEER, "sessions"), limit);
	}
	CHECK_GE(accepted, 3);
	CHECK_GE(rise(busy), 3);
	CHECK_EQ(accepted + rise(busy), limit + 3);
	expect_undisturbed(m);
}

TEST(bad_claim_from_a_second_path)
{
	struct peer *thief = on_second_port();
	struct meeting m = prepare();

	set_sysctl(PEER, "multipath", 1);
	m.peer->features = PATHS;
	peer_connect(m.peer);
	RUN_UNTIL(m.peer, m.peer->on_link.heard[ADDRESSES]);

	thief->request_flags = SECOND_PATH;
	thief->incarnation = m.peer->incarnation;
	expect_plain_reject(thief, NO_SESSION);
	thief->their_token = m.peer->their_token ^ 2;
	expect_plain_reject(thief, NO_SESSION);
	thief->their_token = m.peer->their_token;
	thief->incarnation ^= 2;
	expect_plain_reject(thief, NO_SESSION);
	expect_undisturbed(m);

	/* With both, the session moves. */
	m.peer->local = thief->local;
	m.peer->remote = thief->remote;
	m.peer->request_flags = SECOND_PATH;
	peer_connect(m.peer);
	exchange_with_module(m);
}
