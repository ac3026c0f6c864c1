/* SPDX-License-Identifier: GPL-2.0 */
/* The sending half of a socket: its routes, and the room in its send buffer. */
#ifndef _RDSIB_SENDER_H
#define _RDSIB_SENDER_H

#include "session/route.h"

/* The send buffer counts for each host, and this many times over all of them. */
#define RDSIB_SNDBUF_HOSTS	16

/* Sessions reach it through its routes, under their own locks, until it closes. */
struct rdsib_sender {
	struct rdsib_port *port;
	struct rdsib_net *ns;
	struct rdsib_share_waiter share_waiter;

	struct mutex lock;			/* outside any session's; guards these six */
	u8 tos;
	bool tos_fixed;
	struct rb_root routes;
	unsigned int nr_routes;
	struct rdsib_route *last;
	struct rdsib_route __rcu *blocked;	/* gave EAGAIN, with no success since */

	atomic_t stale_routes;			/* whose sessions have died */
	atomic_long_t payload, memory;		/* not yet acked */
	int wants_room;
	atomic64_t unstalled;			/* bit (port % 64), for ports that refused it */
};

/* A ticket permits one send. It holds the sender's lock, and a reference to @session. */
struct rdsib_ticket {
	struct rdsib_sender *sender;
	struct rdsib_endpoint to;
	struct rdsib_route *route;
	struct rdsib_session *session;
};

void rdsib_sender_init(struct rdsib_sender *sender, struct rdsib_port *port);
void rdsib_sender_close(struct rdsib_sender *sender, long linger);
void rdsib_sender_cancel(struct rdsib_sender *sender, const struct rdsib_endpoint *to);
int rdsib_sender_set_tos(struct rdsib_sender *sender, u8 tos);
bool rdsib_sender_writable(struct rdsib_sender *sender);

int rdsib_ticket_get(struct rdsib_ticket *ticket, long timeout);
int rdsib_ticket_use(struct rdsib_ticket *ticket, struct rdsib_msg *msg);
void rdsib_ticket_waste(struct rdsib_ticket *ticket);
void rdsib_ticket_put(struct rdsib_ticket *ticket);

/* For sessions. */
void rdsib_sender_room_made(struct rdsib_sender *sender);
void rdsib_sender_unstalled(struct rdsib_sender *sender, u64 ports);

/* The kernel doubles what setsockopt() was given. */
static inline u32 rdsib_sndbuf(const struct rdsib_sender *sender)
{
	return READ_ONCE(sender->port->sk->sk_sndbuf) / 2;
}

static inline void rdsib_sender_account(struct rdsib_sender *sender, long payload, long memory)
{
	atomic_long_add(payload, &sender->payload);
	rdsib_charge_follow(sender->port->charge, SK_MEM_SEND,
			    atomic_long_add_return(memory, &sender->memory));
}

#endif
