/* SPDX-License-Identifier: GPL-2.0 */
/* A session joins a peer, its channel and its remote operations, for one pair of addresses. */
#ifndef _RDSIB_SESSION_H
#define _RDSIB_SESSION_H

#include "remote/remote.h"

/* Writer: session/table.c. */
struct rdsib_session {
	struct rhash_head hash_node;
	u32 id;
	struct list_head evictable_node, opener_node;
	struct rcu_head rcu;
	struct rdsib_peer peer;
	struct rdsib_channel channel;
	struct rdsib_remote remote;
};

/* Writer: session/sender.c. This is the sending half of a socket. */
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

/* session.c */
int rdsib_sessions_init(u16 port, rdsib_observer_t *observer,
			void (*noted)(struct rdsib_peer *peer));
void rdsib_sessions_exit(void);

/* netns.c */
int rdsib_net_init(struct net *net, const struct rdsib_allow_list *allow);
void rdsib_net_exit(struct net *net);
int rdsib_net_listen(struct rdsib_net *ns);
void rdsib_net_unlisten(struct rdsib_net *ns);
int rdsib_net_set_linux_peers(struct rdsib_net *ns, bool on);
int rdsib_net_half_open(struct rdsib_net *ns);

/* sender.c */
void rdsib_sender_init(struct rdsib_sender *sender, struct rdsib_port *port,
		       struct rdsib_status_queue *statuses);
void rdsib_sender_close(struct rdsib_sender *sender, long linger);
void rdsib_sender_cancel(struct rdsib_sender *sender, const struct rdsib_endpoint *to);
int rdsib_sender_set_tos(struct rdsib_sender *sender, u8 tos);
void rdsib_sender_fix_tos(struct rdsib_sender *sender);
void rdsib_sender_set_blocked(struct rdsib_sender *sender, struct rdsib_assoc *assoc);
void rdsib_sender_unblock(struct rdsib_sender *sender);
int rdsib_sender_await_share(struct rdsib_sender *sender);
int rdsib_sender_wait(struct rdsib_sender *sender, long timeout,
		      int (*try_get)(void *ticket, bool blocking), void *ticket);
struct rdsib_session *rdsib_session_open(struct rdsib_net *ns, const struct rdsib_session_key *key,
					 struct rdsib_account *user);
int rdsib_ticket_resolve(struct rdsib_ticket *ticket);
int rdsib_ticket_resolve_again(struct rdsib_ticket *ticket);
int rdsib_ticket_await_room(struct rdsib_ticket *ticket);
bool rdsib_sender_writable(struct rdsib_sender *sender);
int rdsib_ticket_get(struct rdsib_ticket *ticket, long timeout);
int rdsib_ticket_announce(struct rdsib_ticket *ticket, u32 len);
int rdsib_ticket_use(struct rdsib_ticket *ticket, struct rdsib_msg *msg);
void rdsib_ticket_let_go(struct rdsib_ticket *ticket, bool wasted);
void rdsib_ticket_put(struct rdsib_ticket *ticket, bool wasted);

/* accept.c */
enum rdsib_reject rdsib_accept_admit(struct rdsib_net *ns, struct rdsib_link_setup *setup);
void rdsib_accept_refused(struct rdsib_net *ns, const struct in6_addr *from, enum rdsib_reject why);
void rdsib_accept_abandoned(struct rdsib_net *ns);
void rdsib_accept_link(struct rdsib_net *ns, struct rdsib_link *link);

/* worker.c */
void rdsib_session_work(struct work_struct *work);
void rdsib_session_timeout(struct timer_list *timer);
void rdsib_session_reset(struct rdsib_session *session);
void rdsib_session_close(struct rdsib_session *session, bool force);

/* address.c */
int rdsib_addresses_init(void);
void rdsib_addresses_exit(void);
bool rdsib_pair_is_local(struct net *net, const struct rdsib_addr_pair *pair);
bool rdsib_pair_can_meet(struct net *net, const struct rdsib_addr_pair *pair);
void rdsib_session_follow_address(struct rdsib_session *session);

/* table.c. The sessions that it returns come with a reference. */
int rdsib_table_init(struct rdsib_table *table);
struct rdsib_session *rdsib_table_find(struct rdsib_net *ns, const struct rdsib_session_key *key);
struct rdsib_session *rdsib_table_find_token(struct rdsib_net *ns, u64 token);
struct rdsib_session *rdsib_table_next(struct rdsib_net *ns, unsigned long *id);
struct rdsib_session *rdsib_table_open(struct rdsib_net *ns, const struct rdsib_session_key *key,
				       bool local, struct rdsib_account *user);
void rdsib_table_visit(struct rdsib_net *ns, void (*visit)(struct rdsib_peer *peer));
bool rdsib_table_has_room(struct rdsib_net *ns);
void rdsib_table_update_evictable(struct rdsib_session *session);
void rdsib_table_share(struct rdsib_peer *peer, struct rdsib_account *user);
void rdsib_table_remove(struct rdsib_peer *peer);
void rdsib_table_free(struct rdsib_peer *peer);

static inline struct rdsib_session_key rdsib_session_key_of(const struct rdsib_endpoint *from,
							    const struct rdsib_endpoint *to, u8 tos)
{
	return (struct rdsib_session_key) {
		{ from->addr, to->addr, from->scope ?: to->scope }, tos
	};
}

/* After this, no message is taken from a node that the changed list excludes. */
#define rdsib_net_apply_allow_list(ns)	rdsib_table_visit(ns, rdsib_channel_apply_allow_list)
#define rdsib_session_put(session)	rdsib_peer_put(&(session)->peer)

/* The body may sleep. If it breaks out, it must put the session. */
#define rdsib_for_each_session_from(ns, id, session) \
	for (; (session = rdsib_table_next(ns, &(id))); rdsib_session_put(session), (id)++)

#define rdsib_for_each_session(ns, id, session) \
	for (id = 0; (session = rdsib_table_next(ns, &(id))); rdsib_session_put(session), (id)++)

#endif
