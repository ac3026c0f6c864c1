// SPDX-License-Identifier: GPL-2.0
/* RDS_INFO's lists of messages when they are long, and change while they are made. */
#include <sched.h>
#include <string.h>

#include "lib/crowd.h"
#include "lib/netlink.h"
#include "lib/system.h"

/* A message is known by its sender and its length, which counts from 1. */
#define SENDERS		30
#define EACH		1000
#define TOTAL		(SENDERS * EACH)

struct snapshot {
	unsigned int count;
	bool has[SENDERS][EACH];
};

/* The senders take turns, so message @n is the same in every case. */
static void queue_up(struct crowd senders, struct end port)
{
	set_rcvbuf(port, 64 * MIB);
	for (unsigned int n = 0; n < TOTAL; n++)
		send_one(member(senders, n % SENDERS), port.addr, n / SENDERS + 1, n);
}

/* A port has one queue for all senders, but on the way out only each sender's order is fixed. */
static void take_snapshot(int list, struct crowd senders, struct snapshot *snapshot)
{
	static struct rds_info_message records[2 * TOTAL];
	const bool received = list == RDS_INFO_RECV_MESSAGES;
	socklen_t len = sizeof(records);
	unsigned int next[SENDERS] = { 0 };

	CHECK_EQ(getsockopt(senders.first.fd, SOL_RDS, list, records, &len), sizeof(*records));
	memset(snapshot, 0, sizeof(*snapshot));
	snapshot->count = len / sizeof(*records);
	for (const struct rds_info_message *it = records; it < records + snapshot->count; it++) {
		union address from = { .in.sin_port = received ? it->fport : it->lport };
		unsigned int sender = member_index(senders, from), index = it->len - 1;
		unsigned int n = index * SENDERS + sender, queue = received ? 0 : sender;

		CHECK(index < EACH);
		CHECK_GE(n, next[queue]);
		next[queue] = n + 1;
		snapshot->has[sender][index] = true;
	}
}

/* What was still queued later was queued all the while that @earlier was made. */
static void check_nothing_missed(const struct snapshot *earlier, const struct snapshot *later)
{
	for (unsigned int sender = 0; sender < SENDERS; sender++)
		for (unsigned int i = 0; i < EACH; i++)
			if (later->has[sender][i] && !earlier->has[sender][i])
				fail("a list of %u lacks message %u of sender %u", earlier->count, i,
				     sender);
}

/* Queues drain from the front, so a sender's last message is the last to go. */
static void check_not_cut_short(const struct snapshot *snapshot)
{
	for (unsigned int sender = 0; sender < SENDERS; sender++)
		if (memchr(snapshot->has[sender], 1, EACH))
			CHECK(snapshot->has[sender][EACH - 1]);
}

static void expect_whole(int list, struct crowd senders)
{
	struct snapshot snapshot;

	take_snapshot(list, senders, &snapshot);
	CHECK_EQ(snapshot.count, TOTAL);
}

/* A list is judged by the next, since nothing else says what was queued to its end. */
static void follow_drain(int list, struct crowd senders)
{
	struct snapshot earlier, later;
	unsigned int partial = 0;

	take_snapshot(list, senders, &earlier);
	for (take_snapshot(list, senders, &later); later.count;
	     take_snapshot(list, senders, &later)) {
		check_nothing_missed(&earlier, &later);
		/* A port's queue, with one reader, still had its end when this list was done. */
		if (list == RDS_INFO_RECV_MESSAGES && later.count > TOTAL / 2)
			check_not_cut_short(&earlier);
		partial += later.count < TOTAL;
		earlier = later;
	}
	CHECK_GE(partial, 1);
}

/* With its priority and its pauses, it reads in the middle of a listing even on one CPU. */
static void read_in_bursts(struct end port, struct crowd senders)
{
	OK(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	for (unsigned int n = 0; n < TOTAL; n++) {
		expect_one(port, member(senders, n % SENDERS).addr, n / SENDERS + 1, n);
		if (n % 50 == 0)
			sleep_ms(scaled(1));
	}
}

TEST_WITHIN(received_messages, 40)
{
	const struct crowd senders = open_crowd(HERE, SENDERS);
	struct end port = open_on(HERE);

	queue_up(senders, port);
	expect_whole(RDS_INFO_RECV_MESSAGES, senders);
	MEANWHILE(read_in_bursts(port, senders));
	follow_drain(RDS_INFO_RECV_MESSAGES, senders);
	join();
}

TEST_WITHIN(unsent_messages, 40)
{
	const struct crowd senders = open_crowd(HERE, SENDERS);
	struct pair ends = open_fresh_pair();
	struct watch received = watch(PEER, "rx_messages");

	set_crowd_tos(senders, FRESH_TOS);
	cut_path(HERE);
	queue_up(senders, ends.there);
	expect_whole(RDS_INFO_SEND_MESSAGES, senders);
	mend_path(HERE);
	follow_drain(RDS_INFO_SEND_MESSAGES, senders);
	WAIT_FOR(rise(received) == TOTAL);
}
