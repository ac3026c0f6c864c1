// SPDX-License-Identifier: GPL-2.0
#include "events.h"

#include <time.h>	/* <linux/errqueue.h> needs struct timespec */
#include <linux/errqueue.h>
#include <string.h>

#include "system.h"

static const int errors[] = {
	[RDSIB_EVENT_PEER_DOWN] = EHOSTUNREACH,
	[RDSIB_EVENT_PEER_UP] = ENOMSG,
	[RDSIB_EVENT_PEER_RESTARTED] = ECONNRESET,
	[RDSIB_EVENT_NO_PORT] = ECONNREFUSED,
	[RDSIB_EVENT_EVICTED] = ECONNABORTED,
};

struct end with_events(struct end end)
{
	set_option(end, SOL_RDS, RDSIB_EVENTS, 1);
	return end;
}

struct rdsib_event next_event(struct end at, union address peer)
{
	const struct in6_addr host = as_ipv6(peer).in6.sin6_addr;
	struct sock_extended_err error;
	struct rdsib_event event;
	struct received got;

	awaited = "waiting for an event";
	CHECK_EQ(poll_for(at, 0, -1), POLLERR);
	awaited = NULL;
	CHECK_EQ(receive(at.fd, &got, MSG_ERRQUEUE), sizeof(event));
	CHECK(got.msg.msg_flags & MSG_ERRQUEUE);
	memcpy(&event, got.data, sizeof(event));
	get_cmsg(&got, SOL_RDS, RDSIB_CMSG_EVENT, &error, sizeof(error));

	CHECK(event.type && event.type < ARRAY_SIZE(errors));
	CHECK_EQ(error.ee_errno, errors[event.type]);
	CHECK(!memcmp(event.addr, &host, sizeof(host)));
	CHECK_EQ(ntohs(event.port), event.type == RDSIB_EVENT_NO_PORT ? address_port(peer) : 0);
	CHECK_EQ(event.scope_id | event.reserved, 0);
	return event;
}

void expect_event(struct end at, union address peer, uint32_t type, uint32_t count)
{
	struct rdsib_event event = next_event(at, peer);

	CHECK_EQ(event.type, type);
	CHECK_EQ(event.count, count);
}

void expect_no_event(struct end at)
{
	struct received got;

	CHECK_EQ(poll_for(at, 0, QUIET_MS), 0);
	FAILS(receive(at.fd, &got, MSG_ERRQUEUE), EAGAIN);
}

void expect_one_restart(struct end at, union address peer, uint32_t count)
{
	unsigned int restarts = 0;

	while (poll_for(at, 0, 0)) {
		struct rdsib_event event = next_event(at, peer);

		if (event.type == RDSIB_EVENT_PEER_DOWN || event.type == RDSIB_EVENT_PEER_UP)
			continue;
		CHECK_EQ(event.type, RDSIB_EVENT_PEER_RESTARTED);
		CHECK_EQ(event.count, count);
		restarts++;
	}
	CHECK_EQ(restarts, 1);
}

union address unused_port(enum node node)
{
	struct end gone = open_on(node);

	close_end(gone);
	return gone.addr;
}

void reload_peer_unseen(void)
{
	shell(PEER, "rmmod rdsib && exec guest-load");
	shell(HERE, "exec rdsctl session reset >/dev/null");
}
