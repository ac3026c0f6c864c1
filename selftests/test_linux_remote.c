// SPDX-License-Identifier: GPL-2.0
/*
 * Remote memory between rdsib and Linux's own RDS. A case is named for the way in which its
 * cookie travels.
 *
 * Linux's RDS cannot finish dropping a link while one of its programs holds a region on that
 * link. So the cases that break the link leave it none.
 */
#include "lib/linux_peer.h"
#include "lib/netem.h"
#include "lib/presence.h"
#include "lib/system.h"
#include "lib/ways.h"

#define ODD_OFFSET	1001
#define ODD_LENGTH	(2 * PAGE + 77)

struct cookie_call {
	int fd;
	rds_rdma_cookie_t cookie;
};

static void do_peek_cookie(void *arg)
{
	struct cookie_call *call = arg;
	struct received got;

	OK(receive(call->fd, &got, MSG_PEEK));
	get_cmsg(&got, SOL_RDS, RDS_CMSG_RDMA_DEST, &call->cookie, sizeof(call->cookie));
}

/* Gives the region with the cookie that arrives, which from rdsib is not the owner's. */
static struct region take_cookie(struct end user, struct region region)
{
	struct cookie_call call = { .fd = user.fd };

	RUN_ON(user.node, do_peek_cookie, &call);
	expect_one(user, region.owner.addr, NOTE_SIZE, 0);
	region.cookie = call.cookie;
	return region;
}

/* A region as its owner and its user know it. */
struct loan {
	struct end user;
	struct region owned, lent;
};

/* By RDS_CMSG_RDMA_MAP. */
static struct loan lend(struct buffer memory, uint64_t flags)
{
	struct pair ends = open_connected_pair();
	struct loan loan = { .user = end_on(ends, memory.node == HERE ? PEER : HERE) };

	forbid_leaks(HERE);
	loan.owned = offer_region(end_on(ends, memory.node), memory, flags, loan.user.addr);
	loan.lent = take_cookie(loan.user, loan.owned);
	return loan;
}

/* By RDS_CMSG_RDMA_DEST. */
static void lend_again(struct loan *loan)
{
	offer_again(loan->owned, loan->user.addr);
	loan->lent = take_cookie(loan->user, loan->owned);
}

/* The operation fails and breaks the link, and its message does not come. */
static void expect_refusal(struct end user, struct operation operation)
{
	struct watch reconnects = watch(HERE, "reconnects");
	int status = perform(user, operation);

	/* Linux's RDS says DROPPED if the link is gone before it has seen the error. */
	if (user.node == HERE || status != RDS_RDMA_DROPPED)
		CHECK_EQ(status, RDS_RDMA_REMOTE_ERROR);
	CHECK_GE(rise(reconnects), 1);
}

static void expect_dead(struct loan loan)
{
	struct buffer local = new_buffer(loan.user.node, loan.lent.memory.vec.bytes);
	uint32_t before = digest(loan.lent.memory);

	expect_refusal(loan.user, write_to(loan.lent, 0, local));
	CHECK_EQ(digest(loan.lent.memory), before);
}

static struct buffer odd_part(struct buffer whole)
{
	return part(whole, ODD_OFFSET, ODD_LENGTH);
}

TEST_EACH_WAY(write_and_read)
{
	static const size_t lengths[] = { 1, 64 * KIB, LINUX_LONGEST };

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct loan loan = lend(new_buffer(from, lengths[i]), 0);

		CHECK_EQ(loan.user.node, to);
		check_usable(loan.user, loan.lent);
		OK(try_free(loan.owned, RDS_RDMA_INVALIDATE));
	}
}

TEST_EACH_WAY(part_of_an_unaligned_region)
{
	struct buffer whole = new_buffer(from, 4 * PAGE), local = new_buffer(to, PAGE + 5);
	struct buffer before = part(whole, 0, ODD_OFFSET + 13);
	struct buffer target = part(whole, before.vec.bytes, local.vec.bytes);
	struct buffer after = part(whole, before.vec.bytes + local.vec.bytes, PAGE);
	uint32_t digests[] = { digest(before), digest(local), digest(after) };
	struct loan loan = lend(odd_part(whole), 0);

	lend_again(&loan);
	CHECK_EQ(perform(loan.user, write_to(loan.lent, 13, local)), RDS_RDMA_SUCCESS);
	CHECK_EQ(digest(before), digests[0]);
	CHECK_EQ(digest(target), digests[1]);
	CHECK_EQ(digest(after), digests[2]);
	scribble(local);
	CHECK_EQ(perform(loan.user, read_from(loan.lent, 13, local)), RDS_RDMA_SUCCESS);
	CHECK_EQ(digest(local), digests[1]);
}

/* Linux's RDS itself has no RDS_GET_MR on these devices. */
TEST_LINUX(cookie_of_get_mr)
{
	struct pair ends = open_connected_pair();
	struct loan loan = { .user = ends.there };

	loan.owned = get_region(ends.here, new_buffer(HERE, PAGE), 0);
	lend_again(&loan);
	check_usable(loan.user, loan.lent);
}

/* A refusal ends all of the link's keys, so the write and the read each get their own. */
TEST_EACH_WAY(freed_key_is_dead)
{
	for (int writing = 0; writing < 2; writing++) {
		struct buffer memory = new_buffer(from, PAGE), local = new_buffer(to, PAGE);
		struct loan loan = lend(memory, 0);
		uint32_t theirs, ours = digest(local);

		check_usable(loan.user, loan.lent);
		/* Linux's RDS leaves the key alive unless it is asked. */
		OK(try_free(loan.owned, from == PEER ? RDS_RDMA_INVALIDATE : 0));
		theirs = digest(memory);
		expect_refusal(loan.user, (writing ? write_to : read_from)(loan.lent, 0, local));
		CHECK_EQ(digest(memory), theirs);
		CHECK_EQ(digest(local), ours);
	}
}

TEST_EACH_WAY(use_once)
{
	struct buffer memory = new_buffer(from, PAGE), local = new_buffer(to, PAGE);
	struct loan loan = lend(memory, RDS_RDMA_USE_ONCE);

	CHECK_EQ(perform(loan.user, write_to(loan.lent, 0, local)), RDS_RDMA_SUCCESS);
	CHECK_EQ(digest(memory), digest(local));
	FAILS(try_free(loan.owned, 0), EINVAL);
	if (from == HERE)
		expect_dead(loan);
}

/* The region begins and ends inside pages, which its key must not open. */
TEST_LINUX(key_reaches_no_byte_outside)
{
	const uint64_t offsets[] = { -1, ODD_LENGTH - 1 };
	struct buffer whole = new_buffer(HERE, 4 * PAGE), local = new_buffer(PEER, 2);
	struct loan loan = lend(odd_part(whole), 0);

	for (size_t i = 0; i < 2 * ARRAY_SIZE(offsets); i++) {
		uint32_t theirs, ours = digest(local);

		lend_again(&loan);
		check_usable(loan.user, loan.lent);
		theirs = digest(whole);
		expect_refusal(loan.user,
			       (i % 2 ? write_to : read_from)(loan.lent, offsets[i / 2], local));
		CHECK_EQ(digest(whole), theirs);
		CHECK_EQ(digest(local), ours);
	}
}

TEST_LINUX(key_ends_with_the_link)
{
	struct loan loan = lend(new_buffer(HERE, PAGE), 0);
	struct watch reconnects = watch(HERE, "reconnects");

	reset_session(loan.owned.owner, loan.user.addr);
	WAIT_FOR(rise(reconnects));
	exchange(loan.user, loan.owned.owner);
	expect_dead(loan);
	lend_again(&loan);
	check_usable(loan.user, loan.lent);
}

/* The owner's own cookie is what a program would put into a payload. */
TEST_LINUX(cookie_in_a_payload_opens_nothing)
{
	struct pair ends = open_connected_pair();
	struct region region = get_region(ends.here, new_buffer(HERE, PAGE), 0);

	expect_dead((struct loan){ ends.there, region, region });
}

TEST_LINUX(longer_region_gets_no_key)
{
	struct pair ends = open_connected_pair();
	struct buffer memory = new_buffer(HERE, 2 * LINUX_LONGEST);
	struct rds_get_mr_args args = map_args(memory, 0);
	struct message message = note_to(ends.there.addr, 0);
	struct watch withheld = watch(HERE, "cookies_withheld");

	attach(&message, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
	FAILS(try_post(ends.here, message), EMSGSIZE);
	offer_again(get_region(ends.here, memory, 0), ends.there.addr);
	expect_one(ends.there, ends.here.addr, NOTE_SIZE, 0);
	CHECK_EQ(rise(withheld), 1);
}

/* Linux's RDS posts only masked atomics, which soft-RoCE lacks, so the reverse is not tried. */
TEST_LINUX(atomic_fails_alone)
{
	struct loan loan = lend(new_buffer(PEER, PAGE), 0);
	struct watch reconnects = watch(HERE, "reconnects");
	uint32_t before = digest(loan.lent.memory);

	CHECK_EQ(perform(loan.user, fetch_add(loan.lent, 0, 1, new_buffer(HERE, 8))),
		 RDS_RDMA_OTHER_ERROR);
	CHECK_EQ(digest(loan.lent.memory), before);
	check_usable(loan.user, loan.lent);
	CHECK_EQ(rise(reconnects), 0);
}

/*
 * The link has the line to itself, since a new module has no old connections to dial again. Its
 * ack timeout is long, so that the peer's adapter outlasts a deep queue.
 */
static struct loan borrow_over(const char *line, size_t len)
{
	const long timeout_ms = get_sysctl(HERE, "peer_timeout_ms");
	struct loan loan;

	set_peer_module(RDSIB);
	prepare_netem();
	set_peer_module(LINUX_RDS);
	set_ack_timeout(HERE, 1072);
	loan = lend(new_buffer(PEER, len), 0);
	set_sysctl(HERE, "peer_timeout_ms", timeout_ms);
	set_netem(line);
	return loan;
}

/* On soft-RoCE a READ waits for the fragments ahead of it, and later ones must wait for it. */
TEST_WITHIN(read_passes_a_backlog, 60)
{
	struct buffer local = new_buffer(HERE, 128 * KIB);
	struct loan loan = borrow_over("rate 10mbit", local.vec.bytes);

	check_passes_backlog(loan.user, read_from(loan.lent, 0, local), open_beside(loan.user),
			     open_beside(loan.lent.owner));
	CHECK_EQ(digest(local), digest(loan.lent.memory));
}

/* The peer says nothing, and a ping waits behind the WRITEs for longer than peer_timeout_ms. */
TEST_WITHIN(slow_write_in_short_packets, 60)
{
	struct buffer local = new_buffer(HERE, 256 * KIB);
	struct loan loan;

	set_mtu(1500);
	loan = borrow_over("rate 256kbit", local.vec.bytes);
	start(loan.user, write_to(loan.lent, 0, local), 0);
	CHECK_EQ(status_of(loan.user, 0), RDS_RDMA_SUCCESS);
	expect_one(loan.lent.owner, loan.user.addr, NOTE_SIZE, 0);
	CHECK_EQ(digest(local), digest(loan.lent.memory));
}
