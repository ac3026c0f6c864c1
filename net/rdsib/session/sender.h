/* SPDX-License-Identifier: GPL-2.0 */
/* The sending half of a socket. */
#ifndef _RDSIB_SENDER_H
#define _RDSIB_SENDER_H

#include "session/session.h"

/* Writer: session/sender.c. */
struct rdsib_sender {
	struct rdsib_sndbuf sndbuf;
	struct rdsib_net *ns;

	struct mutex lock;			/* outside any peer's; guards the rest */
	u8 tos;
	bool tos_fixed;
	struct rb_root assocs;
	unsigned int nr_assocs;
	struct rdsib_assoc *last;
	struct rdsib_assoc __rcu *blocked;	/* gave EAGAIN, with no success since */
};

/* A ticket permits one send. It holds the sender's lock, and a reference to @peer. */
struct rdsib_ticket {
	struct rdsib_sender *sender;
	struct rdsib_endpoint to;
	struct rdsib_assoc *assoc;
	struct rdsib_peer *peer;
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

#endif
