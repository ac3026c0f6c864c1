// SPDX-License-Identifier: GPL-2.0
/* The structs of remote memory, and bad values in them. Also built as a 32-bit program. */
#include <limits.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/remote.h"

#define NOWHERE	8

struct control {
	int type;
	const void *data;
	size_t len;
};

static long try_controls(struct scene s, struct control first, struct control second)
{
	struct message message = note_to(s.region.owner.addr, 0);

	attach(&message, first.type, first.data, first.len);
	if (second.type)
		attach(&message, second.type, second.data, second.len);
	return try_post(s.user, message);
}

static long try_operation(struct scene s, struct operation operation)
{
	return try_post(s.user, message_for(operation, 0));
}

/* A refused call has sent nothing, queued no status, and left the socket usable. */
static void check_unharmed(struct scene s)
{
	expect_no_note(s.user, s.region.owner);
	check_usable(s.user, s.region);
}

TEST(every_struct)
{
	struct scene s = open_scene(PEER, 3 * PAGE);
	struct operation swap = atomic_on(s.region, 8, RDS_CMSG_MASKED_ATOMIC_CSWP, s.local);

	check_usable(s.user, s.region);
	check_usable(s.user, get_region_for(s.region.owner, s.region.memory, s.user.addr));
	check_usable(s.user, map_region(s.region.owner, s.region.memory, 0, s.user));

	set_word(s.region.memory, 1, 0x1111111122222222);
	swap.atomic.m_cswp.compare = 0x1111111100000000;
	swap.atomic.m_cswp.compare_mask = 0xffffffff00000000;
	swap.atomic.m_cswp.swap = 0x3333333333333333;
	swap.atomic.m_cswp.swap_mask = 0x0000ffffffff0000;
	CHECK_EQ(perform(s.user, swap), RDS_RDMA_SUCCESS);
	CHECK_EQ(get_word(s.local, 0), 0x1111111122222222);
	CHECK_EQ(get_word(s.region.memory, 1), 0x1111333333332222);

	give_region(s.region, s.user);
	OK(try_free(s.region, 0));
	check_refused(s.user, s.region);
}

static void queue_statuses(struct scene s, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		start(s.user, write_to(s.region, 0, s.local), i);
	expect_many(s.region.owner, s.user.addr, NOTE_SIZE, count);
}

TEST(statuses_fill_the_control_buffer)
{
	struct scene s = open_scene(HERE, PAGE);
	struct rds_rdma_notify status;
	struct received got;
	const unsigned int fit = sizeof(got.control) / CMSG_SPACE(sizeof(status));
	unsigned int count = 0;

	queue_statuses(s, fit + 1);
	CHECK_EQ(receive(s.user.fd, &got, 0), 0);
	CHECK_EQ(got.msg.msg_namelen, 0);
	CHECK_EQ(got.msg.msg_flags & MSG_CTRUNC, 0);
	for (struct cmsghdr *c = CMSG_FIRSTHDR(&got.msg); c; c = CMSG_NXTHDR(&got.msg, c)) {
		CHECK_EQ(c->cmsg_type, RDS_CMSG_RDMA_STATUS);
		CHECK_EQ(c->cmsg_len, CMSG_LEN(sizeof(status)));
		memcpy(&status, CMSG_DATA(c), sizeof(status));
		CHECK_EQ(status.user_token, TOKEN(count++));
		CHECK_EQ(status.status, RDS_RDMA_SUCCESS);
	}
	CHECK_EQ(count, fit);
	CHECK_EQ(status_of(s.user, fit), RDS_RDMA_SUCCESS);
}

/* Otherwise a status would block the messages behind it for ever. */
TEST(status_without_room_is_lost)
{
	struct scene s = open_scene(HERE, PAGE);
	struct msghdr msg = { 0 };

	queue_statuses(s, 2);
	CHECK_EQ(recvmsg(s.user.fd, &msg, 0), 0);
	CHECK_EQ(msg.msg_flags & MSG_CTRUNC, MSG_CTRUNC);
	CHECK_EQ(status_of(s.user, 1), RDS_RDMA_SUCCESS);
}

static void check_bad_region(struct scene s, struct rds_get_mr_args args, int error)
{
	struct control map = { RDS_CMSG_RDMA_MAP, &args, sizeof(args) };
	struct rds_get_mr_for_dest_args named = {
		.vec = args.vec, .cookie_addr = args.cookie_addr,
	};

	memcpy(&named.dest_addr, &s.region.owner.addr, sizeof(s.region.owner.addr));
	FAILS(try_get(s.user, args), error);
	FAILS(try_option(s.user, RDS_GET_MR_FOR_DEST, &named, sizeof(named)), error);
	FAILS(try_controls(s, map, (struct control){ 0 }), error);
}

static void check_bad_range(struct scene s, uint64_t addr, uint64_t bytes, int error)
{
	check_bad_region(s, map_args((struct buffer){ HERE, { addr, bytes } }, 0), error);
}

TEST(bad_regions)
{
	struct scene s = open_scene(PEER, 3 * PAGE);
	struct buffer memory = new_buffer(HERE, 3 * PAGE);
	struct rds_get_mr_args args = { memory.vec, NOWHERE, 0 };
	int64_t pinned = pinned_pages(HERE);

	check_bad_region(s, args, EFAULT);
	check_bad_range(s, memory.vec.addr, 0, EINVAL);
	check_bad_range(s, -100ULL, 200, EINVAL);
	check_bad_range(s, memory.vec.addr, MAX_TRANSFER + 1, EMSGSIZE);
	check_bad_range(s, memory.vec.addr, (1ULL << 32) + 1, EMSGSIZE);
	check_bad_range(s, NOWHERE, 1, EFAULT);
	check_bad_range(s, 0xffffffff81000000, PAGE, EFAULT);
	protect(part(memory, 2 * PAGE, PAGE), PROT_READ);
	check_bad_range(s, memory.vec.addr, 2 * PAGE + 1, EFAULT);
	protect(part(memory, 2 * PAGE, PAGE), PROT_NONE);
	check_bad_range(s, memory.vec.addr, 2 * PAGE + 1, EFAULT);
	WAIT_FOR(pinned_pages(HERE) == pinned);
	check_unharmed(s);
}

TEST(bad_options)
{
	struct end end = open_on(HERE), unbound = { .fd = rds_socket() };
	struct rds_get_mr_args args = map_args(new_buffer(HERE, PAGE), 0);
	struct rds_get_mr_for_dest_args named = { .vec = args.vec };
	const struct control options[] = {
		{ RDS_GET_MR, &named, sizeof(args) },
		{ RDS_GET_MR_FOR_DEST, &named, sizeof(named) },
		{ RDS_FREE_MR, &named, sizeof(struct rds_free_mr_args) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		struct control option = options[i];

		FAILS(try_option(end, option.type, option.data, option.len - 1), EINVAL);
		FAILS(setsockopt(end.fd, SOL_RDS, option.type, (void *)NOWHERE, option.len),
		      EFAULT);
	}
	named.dest_addr.ss_family = AF_UNIX;
	FAILS(try_option(end, RDS_GET_MR_FOR_DEST, &named, sizeof(named)), EINVAL);
	FAILS(try_get(unbound, args), ENOTCONN);
}

TEST(cookie_is_its_sockets_alone)
{
	struct scene s = open_scene(HERE, PAGE);
	struct control dest = { RDS_CMSG_RDMA_DEST, &s.region.cookie, sizeof(s.region.cookie) };

	FAILS(try_free((struct region){ .owner = s.user, .cookie = s.region.cookie }, 0), EINVAL);
	FAILS(try_controls(s, dest, (struct control){ 0 }), EINVAL);
	/* Programs probe for remote memory with cookie 0. */
	OK(try_free((struct region){ .owner = s.region.owner }, 0));
	OK(try_free((struct region){ .owner = s.region.owner }, RDS_RDMA_INVALIDATE));
	check_unharmed(s);
}

static long try_vectors(struct scene s, const struct rds_iovec *vectors, uint64_t count,
			uint64_t window)
{
	struct operation operation = read_from(s.region, 0, s.local);

	operation.transfer.local_vec_addr = (uintptr_t)vectors;
	operation.transfer.nr_local = count;
	operation.transfer.remote_vec.bytes = window;
	return try_operation(s, operation);
}

static long try_second_vector(struct scene s, uint64_t addr, uint64_t bytes, uint64_t window)
{
	const struct rds_iovec vectors[] = { { s.local.vec.addr, 100 }, { addr, bytes } };

	return try_vectors(s, vectors, 2, window);
}

TEST_BOTH(bad_vectors)
{
	static struct rds_iovec many[IOV_MAX + 1];
	struct scene s = open_scene(node, 2 * PAGE);
	uint64_t good = s.local.vec.addr;

	for (size_t i = 0; i < ARRAY_SIZE(many); i++)
		many[i] = part(s.local, i, 1).vec;
	FAILS(try_vectors(s, many, 0, PAGE), EINVAL);
	FAILS(try_vectors(s, many, IOV_MAX + 1, PAGE), EMSGSIZE);
	FAILS(try_vectors(s, many, (1ULL << 32) + 1, PAGE), EMSGSIZE);
	FAILS(try_vectors(s, many, 1, MAX_TRANSFER + 1), EMSGSIZE);
	FAILS(try_vectors(s, many, 2, 1), EINVAL);
	FAILS(try_vectors(s, (void *)NOWHERE, 1, PAGE), EFAULT);

	FAILS(try_second_vector(s, good, 0, PAGE), EINVAL);
	FAILS(try_second_vector(s, -100ULL, 200, PAGE), EINVAL);
	/* These totals are small modulo 2^32 and 2^64. */
	FAILS(try_second_vector(s, good, 1ULL << 32, PAGE), EMSGSIZE);
	FAILS(try_second_vector(s, 0, -50ULL, PAGE), EMSGSIZE);
	FAILS(try_second_vector(s, NOWHERE, 1, PAGE), EFAULT);
	FAILS(try_second_vector(s, 0xffffffff81000000, 1, PAGE), EFAULT);
	protect(part(s.local, PAGE, PAGE), PROT_READ);
	FAILS(try_second_vector(s, good, PAGE + 1, 2 * PAGE), EFAULT);
	protect(part(s.local, PAGE, PAGE), PROT_NONE);
	FAILS(try_operation(s, write_to(s.region, 0, s.local)), EFAULT);
	check_unharmed(s);
}

TEST(bad_place_for_the_old_value)
{
	struct scene s = open_scene(PEER, PAGE);
	struct operation add = fetch_add(s.region, 0, 1, part(s.local, 4, 8));
	uint32_t before = digest(s.region.memory);

	FAILS(try_operation(s, add), EFAULT);
	add.atomic.local_addr = NOWHERE;
	FAILS(try_operation(s, add), EFAULT);
	protect(s.local, PROT_READ);
	FAILS(try_operation(s, fetch_add(s.region, 0, 1, s.local)), EFAULT);
	CHECK_EQ(digest(s.region.memory), before);
	check_unharmed(s);
}

TEST(short_and_conflicting_control_messages)
{
	struct scene s = open_scene(PEER, PAGE);
	struct rds_get_mr_args map = map_args(s.local, 0);
	rds_rdma_cookie_t cookie = get_region(s.user, s.local, 0).cookie;
	struct rds_rdma_args transfer = read_from(s.region, 0, s.local).transfer;
	struct rds_atomic_args atomic = fetch_add(s.region, 0, 1, s.local).atomic;
	const struct control all[] = {
		{ RDS_CMSG_RDMA_MAP, &map, sizeof(map) },
		{ RDS_CMSG_RDMA_DEST, &cookie, sizeof(cookie) },
		{ RDS_CMSG_RDMA_ARGS, &transfer, sizeof(transfer) },
		{ RDS_CMSG_ATOMIC_FADD, &atomic, sizeof(atomic) },
		{ RDS_CMSG_MASKED_ATOMIC_CSWP, &atomic, sizeof(atomic) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		struct control cut = { all[i].type, all[i].data, all[i].len - 1 };

		FAILS(try_controls(s, cut, (struct control){ 0 }), EINVAL);
		for (size_t j = 0; j < ARRAY_SIZE(all); j++)
			FAILS(try_controls(s, all[i], all[j]), EINVAL);
	}
	check_unharmed(s);
}

TEST(zerocopy_completion)
{
	struct end from = open_on(HERE), to = open_on(PEER);
	struct message message = note_to(to.addr, 0);
	const uint32_t cookie = 0xfedcba98;
	struct rds_zcopy_cookies done;
	struct received got;

	set_option(from, SOL_SOCKET, SO_ZEROCOPY, 1);
	message.len = 0;
	message.flags = MSG_ZEROCOPY;
	attach(&message, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie));
	post(from, message);
	CHECK_EQ(poll_for(from, POLLIN, -1), POLLIN);
	CHECK_EQ(receive(from.fd, &got, MSG_DONTWAIT), 0);
	get_cmsg(&got, SOL_RDS, RDS_CMSG_ZCOPY_COMPLETION, &done, sizeof(done));
	CHECK_EQ(done.num, 1);
	CHECK_EQ(done.cookies[0], cookie);
}
