// SPDX-License-Identifier: GPL-2.0
#include "module.h"

#include <stdlib.h>
#include <string.h>

struct session module_session(struct meeting meeting)
{
	return session_of(meeting.there, meeting.here);
}

void evict(struct meeting meeting)
{
	if (module_session(meeting).exists)
		evict_session(meeting.there, meeting.here);
	WAIT_FOR(!module_session(meeting).exists);
}

struct meeting prepare_at(union address local, union address remote)
{
	struct meeting meeting = {
		.peer = peer_new(local, remote, TOS),
		.there = open_at(PEER, remote),
		.here = with_port(local, OUR_PORT),
	};

	meeting.port = address_port(meeting.there.addr);
	set_tos(meeting.there, TOS);
	evict(meeting);
	return meeting;
}

struct meeting prepare(void)
{
	return prepare_at(ipv4_of(HERE), ipv4_of(PEER));
}

struct meeting meet_with(uint32_t features)
{
	struct meeting meeting = prepare();

	meeting.peer->features = features;
	peer_connect(meeting.peer);
	CHECK_EQ(meeting.peer->on_link.features, features);
	return meeting;
}

struct meeting meet(void)
{
	return meet_with(0);
}

struct peer *on_second_port(void)
{
	return peer_new(ip(setting("RDSIB_LOCAL2")), ip(setting("RDSIB_PEER2")), TOS);
}

void part(struct meeting meeting)
{
	peer_free(meeting.peer);
	close_end(meeting.there);
}

void restart(struct meeting *meeting)
{
	struct peer *old = meeting->peer;

	meeting->peer = peer_new(old->local, old->remote, old->tos);
	peer_free(old);
}

void send_to_module(struct meeting meeting, size_t len, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		peer_queue(meeting.peer, OUR_PORT, meeting.port, len, i);
	RUN_UNTIL(meeting.peer, peer_is_idle(meeting.peer));
	expect_many(meeting.there, meeting.here, len, count);
}

void expect_from_module(struct meeting meeting, size_t len, unsigned int count)
{
	struct message *want = message_new((struct packet){ 0 }, len);

	for (unsigned int i = 0; i < count; i++) {
		struct message *got = peer_receive(meeting.peer);

		random_fill(want->bytes, len, i);
		CHECK_EQ(got->type, TYPE_DATA);
		CHECK_EQ(got->sendport, meeting.port);
		CHECK_EQ(got->recvport, OUR_PORT);
		CHECK_EQ(got->len, len);
		CHECK(!memcmp(got->bytes, want->bytes, len));
		free(got);
	}
	free(want);
}

void exchange_with_module(struct meeting meeting)
{
	send_many(meeting.there, meeting.here, 64, 1);
	expect_from_module(meeting, 64, 1);
	send_to_module(meeting, 64, 1);
}

void send_packet(struct meeting meeting, struct packet packet)
{
	struct parcel frame = make_frame();

	packet.sendport = packet.sendport ?: OUR_PORT;
	packet.recvport = meeting.port;
	frame_add(&frame, packet, NULL);
	put(frame.bytes, FRAME_FLAGS, ACK_NOW);
	peer_tell(meeting.peer, frame);
}

void await_ack(struct peer *peer)
{
	RUN_UNTIL(peer, peer->history.acked == peer->history.built);
}

void expect_drop(struct peer *peer, struct watch failures)
{
	awaited = "waiting for the module to drop the link";
	while (!peer->link->down)
		link_wait(peer->link);
	WAIT_FOR(rise(failures));
	CHECK_EQ(rise(failures), 1);
}

void gag_module(struct peer *peer)
{
	const struct progress *link = &peer->on_link;

	peer->quirks |= KEEP_CONTROL_CREDITS;
	peer_tell(peer, make_control(ACK, HEADER_SIZE));
	/* Each request for an ack draws a control packet. Port 0 from port 0 draws nothing else. */
	while (link->received[CONTROL] != link->told[CONTROL]) {
		uint32_t next = link->received[CONTROL] + 1;
		struct parcel frame = make_frame();

		frame_add(&frame, (struct packet){ TYPE_DATA, .flags = FIRST }, NULL);
		put(frame.bytes, FRAME_FLAGS, ACK_NOW);
		/* A new receive of its own lets the module use the last credit. */
		peer_tell(peer, make_control(HEARTBEAT, HEADER_SIZE));
		peer_tell(peer, frame);
		RUN_UNTIL(peer, past(link->received[CONTROL], next) >= 0);
	}
}

void send_rider(struct meeting *meeting, int type, const void *args, size_t len)
{
	char control[CMSG_SPACE(sizeof(struct rds_rdma_args))] __attribute__((aligned(8))) = { 0 };
	const struct msghdr msg = {
		.msg_name = &meeting->here,
		.msg_namelen = address_length(meeting->here),
		.msg_control = control,
		.msg_controllen = CMSG_SPACE(len),
	};
	struct cmsghdr *cmsg = (struct cmsghdr *)control;

	CHECK_LE(msg.msg_controllen, sizeof(control));
	*cmsg = (struct cmsghdr){ CMSG_LEN(len), SOL_RDS, type };
	memcpy(CMSG_DATA(cmsg), args, len);
	OK(sendmsg(meeting->there.fd, &msg, 0));
}

struct lending {
	struct meeting meeting;
	size_t len;
};

static void lend_region(void *arg)
{
	static uint8_t region[MAX_REGION] __attribute__((aligned(8)));
	struct lending *lending = arg;
	const struct rds_get_mr_args args = { .vec = { (uintptr_t)region, lending->len } };

	random_fill(region, lending->len, REGION_SEED);
	send_rider(&lending->meeting, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
}

uint64_t borrow_region(struct meeting meeting, size_t len)
{
	struct lending lending = { meeting, len };
	struct message *message;
	uint64_t cookie;

	CHECK_LE(len, MAX_REGION);
	RUN_ON(PEER, lend_region, &lending);
	message = peer_receive(meeting.peer);
	CHECK(message->flags & COOKIE);
	cookie = message->cookie;
	free(message);
	return cookie;
}
