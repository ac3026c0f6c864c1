/* SPDX-License-Identifier: GPL-2.0 */
/* Two nodes with a socket each, for a script that puts events in one exact order. */
#ifndef _SIM_RACE_STAGE_H
#define _SIM_RACE_STAGE_H

#include "fabric/fabric.h"
#include "node/node.h"

#define MS		NSEC_PER_MSEC

/* The leader has the lower address. */
#define LEADER		(&sim_hosts[0])
#define FOLLOWER	(&sim_hosts[1])
#define STAGE_PORT	4000

struct race {
	const char *name;
	void (*run)(void);
};

/* races.c defines this. It ends with an empty entry. */
extern const struct race races[];

/* Each of these takes a millisecond. */
void stage_send(struct sim_host *from);
void stage_send_long(struct sim_host *from);
void stage_send_lent(struct sim_host *from);
void stage_send_with_receipts(struct sim_host *from, u16 port, int count);
void stage_set_reassembly_budget(struct sim_host *host, unsigned int kb);
void stage_cancel(struct sim_host *from);
void stage_act(struct sim_host *host, enum node_action action);
void stage_fail_first_port(struct sim_host *host);
void stage_join(struct sim_host *host);
void stage_join_extra(struct sim_host *host, struct in6_addr addr);
void stage_send_to_group(struct sim_host *from);
void stage_leave(struct sim_host *host);

/* Send far more to the group than any buffer holds. It blocks, and sets *@done at its end. */
void stage_flood_group(struct sim_host *from, bool *done);

/* An ordinary user joins from one loopback address after another. Returns how many could. */
int stage_join_from_loopback(struct sim_host *host);

/* Read all that has come to the host's socket. Returns how many messages that was. */
int stage_read(struct sim_host *host);

/* Returns how many zero-copy completions the reads have brought, in the whole race. */
u32 stage_completions(void);
/* The same, for receipts of success. */
u32 stage_receipts(void);

#define stage_counter(host, name)	node_counter(host, RDSIB_STAT_##name)

#endif
