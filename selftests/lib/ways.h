/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The two ways in which an operation reaches a peer: in frames, or by RDMA. A case that
 * test_release.sh borrows may not choose or count them, since a release has only RDMA.
 */
#ifndef SELFTESTS_WAYS_H
#define SELFTESTS_WAYS_H

#include "netlink.h"
#include "remote.h"

/* By default, a read or a write of at most this length rides in frames. */
#define MAX_FRAMED	(64 * KIB)

/* The operations that each node has accepted, and those of them that were framed. */
struct ways {
	struct watch all[PEER + 1], framed[PEER + 1];
};

struct ways watch_ways(void);
int64_t in_frames(const struct ways *ways);
int64_t by_rdma(const struct ways *ways);
/* Until the case ends, only atomics ride in frames. */
struct ways use_rdma(void);
/* This is false if either node runs a release that frames no operation. */
bool both_nodes_frame(void);

/* A scene on a session of its own, whose link is up and has nothing unacked. */
struct scene connected_scene(size_t len);
void reset_from(enum node node, struct scene s);
/* The operation succeeds before a long backlog is through a slow line, which then gets fast. */
void check_passes_backlog(struct end user, struct operation operation, struct end from,
			  struct end to);

#define TEST_BY_RDMA(name, call)				\
	TEST_WITHIN(name##_by_rdma, 20)				\
	{							\
		const struct ways ways = use_rdma();		\
								\
		call;						\
		CHECK_GE(by_rdma(&ways), 1);			\
	}

/* This adds a case to TEST_BOTH(), in which even short reads and writes move by RDMA. */
#define TEST_ALL_WAYS(name)					\
	static void both_##name(enum node node);		\
	TEST_BY_RDMA(name, both_##name(PEER))			\
	TEST_BOTH(name)

/* This adds the same case to TEST(). */
#define TEST_PEER_WAYS(name)					\
	static void test_##name(void);				\
	TEST_BY_RDMA(name, test_##name())			\
	TEST(name)

#endif
