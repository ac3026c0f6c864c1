/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Presence tells sockets who is there: on a port that they watch, or in their group. Nodes tell
 * each other in notes, over their sessions. Every call here but the hook may sleep.
 */
#ifndef _RDSIB_PRESENCE_H
#define _RDSIB_PRESENCE_H

#include "session/session.h"

/* This is a socket's part. It changes under both the directory's and the sender's lock. */
struct rdsib_presence {
	struct rdsib_sender *sender;
	struct rdsib_local *member;
	struct rb_root watches;
};

/* One member of one group, as this node knows it. */
struct rdsib_membership {
	const struct rdsib_endpoint *group;
	struct rdsib_endpoint member;
	const struct rdsib_session_key *session;	/* that told of it; NULL for our own */
};

/* It is all zero at the start of a listing. */
struct rdsib_group_cursor {
	struct rdsib_endpoint group;
	u64 contact;
	u16 done;			/* members of that group, or of that party */
	bool remote;
};

/* A leg is the part of a group's message that goes over one session. */
struct rdsib_leg {
	struct rdsib_ticket ticket;
	const struct rdsib_peer *told_by;	/* its lock guards @roster; this is no reference */
	struct rdsib_roster *roster;
	u64 cookie;
	u32 members;			/* 0 if there is nobody to send to */
	struct rdsib_msg *copy;
	struct rdsib_flow *spare;
};

/* This permits one send to a group. It holds the sender's lock. */
struct rdsib_group_ticket {
	struct rdsib_presence *presence;
	struct rdsib_endpoint group;
	struct rdsib_leg *legs;
	u32 nr_legs;
};

/* @reason is 0 for a join. */
typedef void rdsib_group_observer_t(struct net *net, const struct rdsib_membership *membership,
				    u8 reason);
/* It returns false if it has no room for this one, which ends the walk. */
typedef bool rdsib_group_visitor_t(const struct rdsib_membership *membership, void *data);

/* directory.c */
int rdsib_directory_init(struct rdsib_net *ns, rdsib_group_observer_t *observer);
void rdsib_directory_stop(struct rdsib_net *ns);
void rdsib_directory_exit(struct rdsib_net *ns);
void rdsib_directory_noted(struct rdsib_peer *peer);
void rdsib_directory_list(struct rdsib_net *ns, struct rdsib_group_cursor *cursor,
			  rdsib_group_visitor_t *visit, void *data);

/* socket.c. The socket is bound, wherever a name is given. */
int rdsib_presence_watch(struct rdsib_presence *presence, const struct rdsib_endpoint *name);
int rdsib_presence_unwatch(struct rdsib_presence *presence, const struct rdsib_endpoint *name);
int rdsib_presence_join(struct rdsib_presence *presence, const struct rdsib_endpoint *group);
int rdsib_presence_leave(struct rdsib_presence *presence, const struct rdsib_endpoint *group);
int rdsib_presence_members(struct rdsib_presence *presence, rdsib_group_visitor_t *visit,
			   void *data);
void rdsib_presence_set_events(struct rdsib_presence *presence, bool on);
void rdsib_presence_bound(struct rdsib_presence *presence);
void rdsib_presence_closed(struct rdsib_presence *presence, const struct list_head *unread,
			   u8 reason);

/* send.c */
int rdsib_group_ticket_get(struct rdsib_group_ticket *ticket, long timeout);
struct rdsib_ticket *rdsib_group_ticket_for_pool(const struct rdsib_group_ticket *ticket);
int rdsib_group_ticket_use(struct rdsib_group_ticket *ticket, struct rdsib_msg *msg);
void rdsib_group_ticket_put(struct rdsib_group_ticket *ticket, bool wasted);

#endif
