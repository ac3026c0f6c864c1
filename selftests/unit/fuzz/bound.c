// SPDX-License-Identifier: GPL-2.0
/* Whatever the peer sends, the node holds no more than its buffers, credits and grants allow. */

#include "fuzz/fuzz.h"

/* The module's tables, a session and its sockets take less than this. */
#define FIXED_BYTES	(256 * SZ_1K)
/* A payload pins at most four times its size, and an empty message takes 16 times its header. */
#define PIN_FACTOR	4
#define HEADER_FACTOR	16
/* A note leaves at most a member of a new group, or a watch. */
#define NOTE_BYTES	256

static u64 links, granted, sent, longest_sent, read_bytes, notes;

void bound_begin(void)
{
	links = 0;
	granted = 0;
	sent = 0;
	longest_sent = 0;
	read_bytes = 0;
	notes = 0;
}

/* A link may bring a new session, which learns of a full port only by delivering to it. */
void bound_add_link(void)
{
	links++;
}

/* The node may grant this, even if the peer never hears so. */
void bound_add_grant(u64 asked)
{
	granted += min_t(u64, asked, RDSIB_MAX_MESSAGE);
}

/* A pool keeps the buffers of a message for a while after its ack. */
void bound_add_message(u32 len)
{
	sent += len;
	longest_sent = max_t(u64, longest_sent, len);
}

void bound_add_read(u32 len)
{
	read_bytes += len;
}

void bound_add_note(void)
{
	notes++;
}

/* What framed reads have found waits for a frame, and then for that frame's ack. */
static u64 answer_bytes(void)
{
	const struct rdsib_net_tunables *tunables = node_tunables(NODE_HOST);
	u64 unacked = tunables->data_send_buffers * tunables->packet_size;

	return min(read_bytes, links * (RDSIB_MAX_FRAMED_READS + unacked));
}

/* Returns the bytes of the frames that may come after a stall, with the one that causes it. */
static u64 credited_bytes(void)
{
	const struct rdsib_net_tunables *tunables = node_tunables(NODE_HOST);

	return links * (tunables->data_recv_buffers + 1) * tunables->packet_size;
}

static u64 reassembly_bytes(void)
{
	return links * RDSIB_STANDING_GRANT + granted;
}

/* The other socket can add one message, through their group. */
static u64 longest_backlog(void)
{
	return rcvbuf_size() + credited_bytes() + reassembly_bytes() + longest_sent;
}

static void check_backlog(const struct program *program)
{
	u64 unread = program->open ? node_unread_payload(&program->sock) : 0;

	sim_require(unread <= longest_backlog(), "a socket holds %llu bytes, of at most %llu",
		    unread, longest_backlog());
}

void bound_check(void)
{
	u64 payload = SOCKETS * rcvbuf_size() + reassembly_bytes() + sent;
	u64 frames = links * node_tunables(NODE_HOST)->data_send_buffers * RDSIB_SEND_BUFFER_SIZE;
	u64 most = FIXED_BYTES + PIN_FACTOR * payload + HEADER_FACTOR * credited_bytes() + frames +
		   answer_bytes() + notes * NOTE_BYTES;
	u64 held = sim_allocated_bytes(NODE_HOST);

	for (int i = 0; i < SOCKETS; i++)
		check_backlog(&programs[i]);
	sim_require(held <= most, "the node holds %llu bytes, of at most %llu", held, most);
}
