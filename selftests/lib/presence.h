/* SPDX-License-Identifier: GPL-2.0 */
/* Receipts, watched ports and groups, on any node. */
#ifndef SELFTESTS_PRESENCE_H
#define SELFTESTS_PRESENCE_H

#include "events.h"
#include "remote.h"

/* Nothing is mapped here. */
#define BAD_POINTER	((void *)8)

/* The token is TOKEN(@number). */
struct message with_receipt(union address to, size_t len, unsigned int number, uint64_t flags);
/* send_one() with RDSIB_RECEIPT_NOTIFY_ME. */
void send_for_receipt(struct end from, union address to, size_t len, unsigned int number);
/* Waits for a status. Messages stay queued. */
struct rds_rdma_notify next_receipt(struct end at);
void expect_receipt(struct end at, unsigned int number, int status);

/* setsockopt() of an option that takes an address. */
int try_name(struct end end, int option, union address name);
/* Turns events on as well. */
void watch_port(struct end watcher, union address port);
/* Another socket with the same address and type of service. */
struct end open_beside(struct end end);
/* Its last owner is a process that is killed. */
void kill_end(struct end end);

/* These wait for an event about a port, and pass over those about a node. */
struct rdsib_event next_port_event(struct end at);
void expect_up(struct end at, union address port);
void expect_down(struct end at, union address port, int reason, uint32_t unread);
void expect_no_port_event(struct end at);

/* A group that no other case has, in the family of @member. */
union address group_for(struct end member);
/* Turns events on as well. */
struct end joined(struct end end, union address group);
unsigned int count_members(struct end member);
/* A ping gives the two addresses a session. */
void introduce(struct end a, struct end b);
/* All join, and each is told of each other, once. This does not depend on multicast. */
union address form_group(const struct end *members, size_t count);
/* The next events tell of each of @others but @at itself, in any order. */
void expect_joins(struct end at, const struct end *others, size_t count);
void expect_leaves(struct end at, const struct end *others, size_t count, int reason,
		   uint32_t unread);
/*
 * A message that had left when its node was found down may yet arrive, before all later ones.
 * This waits for a message, and takes it if it is that one, which its length tells.
 */
void pass_over_in_doubt(struct end at, union address from, size_t len, unsigned int number);
/* Each sends one message, and each other gets it next. */
void check_all_hear_all(const struct end *members, size_t count, union address group);

#endif
