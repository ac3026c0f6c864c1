/* SPDX-License-Identifier: GPL-2.0 */
/* Memory, regions and remote operations, on either node. */
#ifndef SELFTESTS_REMOTE_H
#define SELFTESTS_REMOTE_H

#include "end.h"

#define PAGE		((size_t)getpagesize())
#define MAX_TRANSFER	(16 * MIB)
/* The length of a message that goes with a cookie or an operation. */
#define NOTE_SIZE	100

/* Two cases: @node is the peer, and then this node. */
#define TEST_BOTH(name)						\
	static void both_##name(enum node node);		\
	TEST_WITHIN(name, 20)					\
	{							\
		both_##name(PEER);				\
	}							\
	TEST(name##_locally)					\
	{							\
		both_##name(HERE);				\
	}							\
	static void both_##name(enum node node)

struct buffer {
	enum node node;
	struct rds_iovec vec;
};

/* Starts on a page. No two buffers have the same bytes. */
struct buffer new_buffer(enum node node, size_t len);
struct buffer part(struct buffer whole, size_t offset, size_t len);
void scribble(struct buffer buffer);
/* With the bytes that random_fill() makes of @seed. */
void fill(struct buffer buffer, uint64_t seed);
uint32_t digest(struct buffer buffer);
void protect(struct buffer buffer, int protection);
/* 64-bit words, by index. */
uint64_t get_word(struct buffer buffer, size_t index);
void set_word(struct buffer buffer, size_t index, uint64_t value);

/* Of the whole node. */
int64_t pinned_pages(enum node node);
/* Fails the case if, after its end, the node has more pages pinned than now. */
void forbid_leaks(enum node node);

/* A numbered message, as for send_one(), with SOL_RDS control messages. */
struct message {
	union address to;
	size_t len;
	unsigned int number;
	int flags;
	size_t control_len;
	char control[256] __attribute__((aligned(8)));
};

struct message note_to(union address to, unsigned int number);
void attach(struct message *message, int type, const void *data, size_t len);
long try_post(struct end from, struct message message);
void post(struct end from, struct message message);

struct region {
	struct end owner;
	struct buffer memory;
	rds_rdma_cookie_t cookie;
};

/* setsockopt() at SOL_RDS. */
int try_option(struct end end, int name, const void *value, size_t len);
/* The cookie goes to a new word on the buffer's node, where cookie_of() finds it. */
struct rds_get_mr_args map_args(struct buffer memory, uint64_t flags);
rds_rdma_cookie_t cookie_of(enum node node, struct rds_get_mr_args args);
int try_get(struct end owner, struct rds_get_mr_args args);
struct region get_region(struct end owner, struct buffer memory, uint64_t flags);
struct region get_region_for(struct end owner, struct buffer memory, union address peer);
/* Sends a note with RDS_CMSG_RDMA_MAP, which need not arrive. */
struct region offer_region(struct end owner, struct buffer memory, uint64_t flags,
			   union address to);
/* The same with RDS_CMSG_RDMA_DEST. */
void offer_again(struct region region, union address to);
/* Sends the cookie to @user, by RDS_CMSG_RDMA_MAP or RDS_CMSG_RDMA_DEST, and receives it. */
struct region map_region(struct end owner, struct buffer memory, uint64_t flags, struct end user);
void give_region(struct region region, struct end user);
int try_free(struct region region, uint64_t flags);

/* A socket and a buffer here, and a region of the same length on a node. Forbids leaks. */
struct scene {
	struct end user;
	struct buffer local;
	struct region region;
};

struct scene open_scene(enum node node, size_t len);
struct scene scene_between(struct end user, struct end owner, size_t len);

struct operation {
	struct end owner;
	int type;
	uint64_t flags;		/* RDS_RDMA_NOTIFY_ME, at first */
	union {
		struct rds_rdma_args transfer;
		struct rds_atomic_args atomic;
	};
};

struct operation read_from(struct region region, uint64_t offset, struct buffer local);
struct operation write_to(struct region region, uint64_t offset, struct buffer local);
/* The operands are 0. The old value goes to the first word of @old. */
struct operation atomic_on(struct region region, uint64_t offset, int type, struct buffer old);
struct operation fetch_add(struct region region, uint64_t offset, uint64_t add, struct buffer old);

/* The token of the operation that goes with a message; it needs all 64 bits. */
#define TOKEN(number)	(0xfedcba9800000000 + (number))

struct message message_for(struct operation operation, unsigned int number);
void start(struct end user, struct operation operation, unsigned int number);
/* Waits for the next status, which must be that operation's. */
int status_of(struct end user, unsigned int number);
/* Gives the status, and checks that the message came if and only if it is a success. */
int perform(struct end user, struct operation operation);
/* Checks that the owner has no message from @user, nor will have. */
void expect_no_note(struct end user, struct end owner);
/* Writes the whole region and reads it back. */
void check_usable(struct end user, struct region region);
/* Neither a read nor a write nor an atomic gets through. */
void check_refused(struct end user, struct region region);

#endif
