// SPDX-License-Identifier: GPL-2.0
/* What sockets.rst says of io_uring. */
#include "lib/netlink.h"
#include "lib/system.h"

#include <liburing.h>
#include <string.h>

#define LEN		100
#define CHAIN		3

static struct io_uring ring;

/* A request, which must stay in place until it completes. */
struct request {
	struct received io;
	struct iovec vec;
	bool done;
};

static struct end open_with_ring(void)
{
	CHECK_EQ(io_uring_queue_init(8, &ring, 0), 0);
	return open_on(HERE);
}

static struct io_uring_sqe *prepare(struct request *request, size_t len)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(&ring);

	CHECK(sqe);
	*request = (struct request){ .vec = { request->io.data, len } };
	request->io.msg = (struct msghdr){
		.msg_name = &request->io.from,
		.msg_namelen = sizeof(request->io.from),
		.msg_iov = &request->vec,
		.msg_iovlen = 1,
	};
	return sqe;
}

static void queue_send(struct request *request, struct end from, union address to,
		       unsigned int number, unsigned int sqe_flags)
{
	struct io_uring_sqe *sqe = prepare(request, LEN);

	request->io.from = to;
	random_fill(request->io.data, LEN, number);
	io_uring_prep_sendmsg(sqe, from.fd, &request->io.msg, 0);
	io_uring_sqe_set_flags(sqe, sqe_flags);
	io_uring_sqe_set_data(sqe, request);
}

static void queue_receive(struct request *request, struct end at)
{
	struct io_uring_sqe *sqe = prepare(request, sizeof(request->io.data));

	request->io.msg.msg_control = request->io.control;
	request->io.msg.msg_controllen = sizeof(request->io.control);
	io_uring_prep_recvmsg(sqe, at.fd, &request->io.msg, 0);
	io_uring_sqe_set_data(sqe, request);
}

static void reap(unsigned int at_least)
{
	struct io_uring_cqe *cqe;

	CHECK_GE(io_uring_submit_and_wait(&ring, at_least), 0);
	while (!io_uring_peek_cqe(&ring, &cqe)) {
		struct request *request = io_uring_cqe_get_data(cqe);

		request->io.len = cqe->res;
		request->done = true;
		io_uring_cqe_seen(&ring, cqe);
	}
}

static long result_of(const struct request *request)
{
	while (!request->done)
		reap(1);
	return request->io.len;
}

static void expect_waiting(const struct request *request)
{
	reap(0);
	sleep_ms(QUIET_MS);
	reap(0);
	CHECK(!request->done);
}

TEST(send_and_receive)
{
	struct end here = open_with_ring(), there = open_on(PEER);
	struct request send, receipt;

	queue_receive(&receipt, here);
	queue_send(&send, here, there.addr, 7, 0);
	CHECK_EQ(result_of(&send), LEN);
	expect_one(there, here.addr, LEN, 7);
	expect_waiting(&receipt);

	send_one(there, here.addr, LEN, 7);
	CHECK_EQ(result_of(&receipt), LEN);
	CHECK(!memcmp(receipt.io.data, send.io.data, LEN));
	check_address(receipt.io.from, there.addr);
}

TEST(send_waits_for_room)
{
	struct end here = open_with_ring();
	union address silent = silent_host(0);
	struct request send;

	set_sndbuf(here, SMALL_BUFFER);
	send_until_full(here, silent, KIB);
	queue_send(&send, here, silent, 0, 0);
	expect_waiting(&send);
	OK(cancel(here.fd, silent));
	CHECK_EQ(result_of(&send), LEN);
	CHECK_EQ(unacked(here), LEN);
}

/* The socket is a blocking one, yet not even io_uring's worker threads wait for the port. */
TEST(stalled_port_refuses_a_send)
{
	struct end here = open_with_ring(), there = open_small(PEER);
	struct request send;

	send_until_stalled(here, there.addr, KIB);
	queue_send(&send, here, there.addr, 0, 0);
	CHECK_EQ(result_of(&send), -ENOBUFS);
	queue_send(&send, here, there.addr, 0, IOSQE_ASYNC);
	CHECK_EQ(result_of(&send), -ENOBUFS);
}

static void queue_chain(struct request *sends, struct end from, union address to)
{
	for (int i = 0; i < CHAIN; i++)
		queue_send(&sends[i], from, to, i, i < CHAIN - 1 ? IOSQE_IO_LINK : 0);
}

/* Another socket fills the port, so that only io_uring's sends ask for the update. */
static void cross_a_stall(struct end here, struct end there)
{
	const unsigned int count = SMALL_BUFFER / KIB + 1;
	struct end filler = open_on(HERE);
	struct request sends[CHAIN], update;
	uint64_t ports;

	/* No message is left to wait at the sender, where it would stall the port again. */
	send_many(filler, there.addr, KIB, count);
	WAIT_FOR(session_of(filler, there.addr).stalled_count);
	queue_receive(&update, here);
	queue_chain(sends, here, there.addr);
	for (int i = 0; i < CHAIN; i++)
		CHECK_EQ(result_of(&sends[i]), i ? -ECANCELED : -ENOBUFS);
	expect_waiting(&update);

	expect_many(there, filler.addr, KIB, count);
	CHECK_EQ(result_of(&update), 0);
	get_cmsg(&update.io, SOL_RDS, RDS_CMSG_CONG_UPDATE, &ports, sizeof(ports));
	CHECK(ports == 1ULL << address_port(there.addr) % 64);

	queue_chain(sends, here, there.addr);
	for (int i = 0; i < CHAIN; i++)
		CHECK_EQ(result_of(&sends[i]), LEN);
	expect_many(there, here.addr, LEN, CHAIN);
}

TEST(monitor_tells_of_the_unstall)
{
	struct end here = open_with_ring();

	set_option(here, SOL_RDS, RDS_CONG_MONITOR, 1);
	for (int round = 0; round < 3; round++)
		cross_a_stall(here, open_small(PEER));
}
