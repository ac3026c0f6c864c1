/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Thousands of sockets on consecutive ports. Open a case's crowds before its
 * other sockets, whose random ports could be in the way.
 */
#ifndef SELFTESTS_CROWD_H
#define SELFTESTS_CROWD_H

#include "end.h"

/* Well past any batch that the module works in, and still bearable on the debug kernel. */
#define THOUSANDS	(scaled(1) > 1 ? 1000U : 2000U)

struct crowd {
	struct end first;
	unsigned int count;
};

/* Their unsent messages go when they close, unless set_linger() says otherwise. */
struct crowd open_crowd_at(uid_t user, enum node node, union address host, unsigned int count);
/* Root's, on the node's first IPv4 address. */
struct crowd open_crowd(enum node node, unsigned int count);
struct end member(struct crowd crowd, unsigned int index);
struct crowd members(struct crowd crowd, unsigned int first, unsigned int count);
/* Fails the case if no member has that port. */
unsigned int member_index(struct crowd crowd, union address addr);

void set_crowd_rcvbuf(struct crowd crowd, int bytes);
void set_crowd_tos(struct crowd crowd, rds_tos_t tos);
void close_crowd(struct crowd crowd);
/* Lets this process have all the descriptors that it asks for. */
void allow_many_files(void);

/*
 * Sends each port up to @each messages, numbered from 0, for as long as it
 * accepts them. Returns how many were accepted in all.
 */
unsigned int flood(struct end from, struct crowd ports, size_t len, unsigned int each);
/* Each reads @total messages as they come: numbered from 0 for each port, or for each sender. */
void expect_at_crowd(struct crowd ports, union address from, size_t len, unsigned int total);
void expect_from_crowd(struct end at, struct crowd senders, size_t len, unsigned int total);

#endif
