/* SPDX-License-Identifier: GPL-2.0 */
/* Programs that watch ports and join groups, and what they may be told. */
#ifndef _SIM_SIM_PRESENCE_H
#define _SIM_SIM_PRESENCE_H

#include "sim/ledger.h"

/* One program's time in its group. Both ends include the system calls. */
struct tenure {
	struct tenure *earlier;		/* on the same port */
	struct program *program;
	u64 begun_at, ended_at;
	bool joined, ending, left;	/* with @left it ended by RDSIB_LEAVE */
};

/* What one program's events have said of the member on another port. */
struct view {
	bool up, met;
	u64 changed_at, down_at;
	const struct tenure *ended;	/* the latest whose end was told */
};

/* One send to a group. The ledger has a message for each port that the plan put in the group. */
struct group_send {
	struct message *first, *end;
	const struct tenure *tenure;	/* the sender's, or NULL */
	u64 begun_at, ended_at;
};

#define for_each_leg(at, send)	for (struct message *at = (send)->first; at < (send)->end; at++)

/* Over a second path, a session can stay with the node that an address has left. */
static inline bool may_stay_behind(const struct endpoint *endpoint)
{
	return endpoint->address == FLOATING && world.plan.multipath;
}

/* presence.c */
void presence_begin(void);
void presence_run(struct program *program, void *unused);
void presence_read_events(struct program *program);
int presence_set(struct program *program, int option, const struct rdsib_endpoint *name);
void presence_binding(struct program *program);
void presence_bound(struct program *program, bool bound);
void presence_closing(struct program *program);
void presence_closed(struct program *program, u32 unread);
bool presence_close_matches(const struct program *closed, const struct program *told,
			    const struct rdsib_event *event);
bool presence_is_unsupported(const struct program *program, int address);
bool presence_may_be_cut_off(int a, int b, u8 reason);
u64 presence_quiet_for(void);

/* watch.c. The last gives a port of which some watcher does not know the truth, or NULL. */
void watches_begin(void);
void watch_change(struct program *program);
void watch_event(const struct program *program, const struct rdsib_endpoint *about,
		 const struct rdsib_event *event);
void watches_lose_track(const struct program *program);
const struct rdsib_endpoint *watch_mistaken(const struct program **watcher);

/* group.c */
struct rdsib_endpoint group_name(int group);
void group_join(struct program *program);
void group_leave(struct program *program);
void group_end_tenure(struct program *program, bool over);
void group_event(struct program *program, const struct rdsib_endpoint *about,
		 const struct rdsib_event *event);
void group_lose_track(struct program *program);
void group_list(struct program *program, bool listed[MAX_ENDPOINTS]);
bool group_has_sleeper(int group);
const struct endpoint *group_mistaken(const struct program **member, bool introduced);
void group_compare_list(struct program *program, void *unused);
void group_introduce(struct program *program, void *unused);

/* group_send.c */
struct message *group_send_add(struct program *from, u32 len);
void group_sending(struct group_send *send);
void group_sent(struct group_send *send, int result);
struct message *group_leg_read(const struct group_send *send, const struct program *reader);
bool group_leg_is_excused(const struct message *leg);

/* receipt.c */
#define RECEIPT_TOKEN	BIT_ULL(63)
void receipt_ask(struct message *message, struct node_message *call);
void receipt_status(const struct program *program, const struct rds_rdma_notify *notify);
bool receipt_is_awaited(const struct message *message);

#endif
