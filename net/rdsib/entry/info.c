// SPDX-License-Identifier: GPL-2.0
/* The RDS_INFO_ and RDS6_INFO_ lists. */

#include <linux/nospec.h>
#include <linux/rcupdate_wait.h>

#include "entry/socket.h"

/* Records are gathered under locks, so into kernel memory. Those past @room are only counted. */
struct listing {
	struct rdsib_net *ns;
	bool v6;
	size_t record_size;
	u8 *records;
	size_t room, used;
	unsigned int visited;
};

struct list_kind {
	void (*of_node)(struct listing *listing);
	void (*of_session)(struct listing *listing, struct rdsib_peer *peer);
	void (*of_socket)(struct listing *listing, struct rdsib_sock *rs);
	u16 record_size;
	bool v6;
};

/* Returns a zeroed record to fill in, or NULL. */
static void *add_record(struct listing *listing)
{
	listing->used += listing->record_size;
	if (listing->used > listing->room)
		return NULL;
	return listing->records + listing->used - listing->record_size;
}

static void *add_record_for(struct listing *listing, const struct in6_addr *addr)
{
	return listing->v6 || ipv6_addr_v4mapped(addr) || ipv6_addr_any(addr) ?
	       add_record(listing) : NULL;
}

/* The two forms of a record have the same field names. An IPv4 field takes the last 4 bytes. */
#define SET_ADDR(field, addr)								\
	memcpy(&(field), (addr)->s6_addr + sizeof(*(addr)) - sizeof(field), sizeof(field))

static void list_counters(struct listing *listing)
{
	struct rds_info_counter *record;
	int i;

	for (i = 0; i < RDSIB_STAT_COUNT; i++) {
		record = add_record(listing);
		if (!record)
			continue;
		strscpy(record->name, rdsib_counter_name(i), sizeof(record->name));
		record->value = rdsib_counter_sum(listing->ns->stats, i);
	}
}

static u8 connection_flags(const struct rdsib_peer *peer)
{
	switch (rdsib_peer_state(peer)) {
	case RDSIB_SESSION_STATE_CONNECTING:
	case RDSIB_SESSION_STATE_SYNCING:
		return RDS_INFO_CONNECTION_FLAG_CONNECTING;
	case RDSIB_SESSION_STATE_UP:
	case RDSIB_SESSION_STATE_CLOSING:
	case RDSIB_SESSION_STATE_LOCAL:
		return RDS_INFO_CONNECTION_FLAG_CONNECTED |
		       (peer->channel->proto.link.pace.awaited ? RDS_INFO_CONNECTION_FLAG_SENDING :
								 0);
	default:
		return 0;
	}
}

#define FILL_CONNECTION(record, peer) ({						\
	(record)->next_tx_seq = (peer)->channel->proto.built + 1;			\
	(record)->next_rx_seq = (peer)->channel->proto.received + 1;			\
	SET_ADDR((record)->laddr, &(peer)->key.addr.local);				\
	SET_ADDR((record)->faddr, &(peer)->key.addr.peer);				\
	strscpy((record)->transport, (peer)->ops->local ? "loopback" : "infiniband",	\
		TRANSNAMSIZ);								\
	(record)->flags = connection_flags(peer);					\
})

static void list_connection(struct listing *listing, struct rdsib_peer *peer)
{
	void *record = add_record_for(listing, &peer->key.addr.local);
	struct rds6_info_connection *v6 = record;
	struct rds_info_connection *v4 = record;

	if (record && listing->v6) {
		FILL_CONNECTION(v6, peer);
	} else if (record) {
		FILL_CONNECTION(v4, peer);
		v4->tos = peer->key.tos;
	}
}

#define FILL_LINK(record, peer) ({							\
	const struct rdsib_link *link = (peer)->channel->link;				\
											\
	SET_ADDR((record)->src_addr, &(peer)->key.addr.local);				\
	SET_ADDR((record)->dst_addr, &(peer)->key.addr.peer);				\
	(record)->tos = (peer)->key.tos;						\
	if (link) {									\
		memcpy((record)->src_gid, rdsib_link_info(link)->local_gid, RDS_IB_GID_LEN); \
		memcpy((record)->dst_gid, rdsib_link_info(link)->peer_gid, RDS_IB_GID_LEN); \
		(record)->sl = rdsib_link_info(link)->service_level;			\
		(record)->max_send_wr = rdsib_link_setup(link)->data_window;		\
		(record)->max_recv_wr = rdsib_link_setup(link)->data_ring;		\
		(record)->max_send_sge = RDSIB_MAX_SGES;				\
	}										\
})

static void list_link(struct listing *listing, struct rdsib_peer *peer)
{
	void *record = peer->ops->local ? NULL : add_record_for(listing, &peer->key.addr.local);

	if (record && listing->v6)
		FILL_LINK((struct rds6_info_rdma_connection *)record, peer);
	else if (record)
		FILL_LINK((struct rds_info_rdma_connection *)record, peer);
}

/* @key is the session's for an outgoing message, and otherwise NULL. */
#define FILL_MESSAGE(record, key, local, msg) ({					\
	(record)->seq = (key) && (msg)->left ? (msg)->tx.seq : 0;			\
	(record)->len = (msg)->len;							\
	SET_ADDR((record)->laddr, local);						\
	SET_ADDR((record)->faddr, (key) ? &(key)->addr.peer : &(msg)->rx.from);		\
	(record)->lport = htons((key) ? (msg)->sendport : (msg)->recvport);		\
	(record)->fport = htons((key) ? (msg)->recvport : (msg)->sendport);		\
	(record)->tos = (key) ? (key)->tos : 0;						\
})

/* A view says where a queue of messages is. */
struct queue_view {
	spinlock_t *lock;			/* guards it, and its bookmark */
	struct rdsib_msg **bookmark;
	const struct rdsib_peer *peer;		/* if they are outgoing */
	const struct rdsib_port *port;		/* otherwise */
};

static void list_message(struct listing *listing, const struct queue_view *view,
			 const struct rdsib_msg *msg)
{
	const struct rdsib_session_key *key = view->peer ? &view->peer->key : NULL;
	const struct in6_addr *local = key ? &key->addr.local : &view->port->name.addr;
	void *record = add_record_for(listing, local);

	if (record && listing->v6)
		FILL_MESSAGE((struct rds6_info_message *)record, key, local, msg);
	else if (record)
		FILL_MESSAGE((struct rds_info_message *)record, key, local, msg);
}

static void let_others_in(struct listing *listing, const struct queue_view *view)
	__must_hold(view->lock)
{
	if (++listing->visited % RDSIB_WALK_BUDGET)
		return;
	spin_unlock_bh(view->lock);
	cond_resched();
	spin_lock_bh(view->lock);
}

/*
 * List at most @count messages, so as not to chase a stream. The lock is dropped now
 * and then. If the bookmark is still set after that, so is @queue still there.
 */
static void list_queue(struct listing *listing, const struct queue_view *view,
		       struct list_head *queue, u32 count)
{
	struct rdsib_msg *msg;

	*view->bookmark = list_first_entry_or_null(queue, struct rdsib_msg, node);
	for (; count && (msg = *view->bookmark); count--) {
		*view->bookmark = rdsib_msg_after(msg, queue);
		list_message(listing, view, msg);
		let_others_in(listing, view);
	}
	*view->bookmark = NULL;
}

static void list_unsent(struct listing *listing, struct rdsib_peer *peer)
{
	struct queue_view view = { &peer->lock, &peer->flows.bookmark, peer };
	struct rdsib_flow *flow;
	u64 key = 0;

	while (key <= U32_MAX &&
	       (flow = rdsib_flow_of(rdsib_tree_from(&peer->flows.tree, key)))) {
		key = flow->keyed.key + 1ULL;
		list_queue(listing, &view, &flow->queue, flow->count);
		let_others_in(listing, &view);
	}
}

static void list_unacked(struct listing *listing, struct rdsib_peer *peer)
{
	struct queue_view view = { &peer->lock, &peer->outbox.bookmark, peer };

	list_queue(listing, &view, &peer->outbox.unacked[false], peer->outbox.messages);
	list_queue(listing, &view, &peer->outbox.unacked[true], peer->outbox.messages);
}

static void list_unread(struct listing *listing, struct rdsib_sock *rs)
{
	struct rdsib_port *port = &rs->port;
	struct queue_view view = { &port->lock, &port->bookmark, .port = port };

	spin_lock_bh(&port->lock);
	list_queue(listing, &view, &port->queue, port->count);
	spin_unlock_bh(&port->lock);
}

#define FILL_SOCKET(record, rs, local, peer) ({						\
	(record)->sndbuf = rdsib_sndbuf_size(&(rs)->sender.sndbuf);			\
	(record)->rcvbuf = rdsib_rcvbuf(&(rs)->sk);					\
	SET_ADDR((record)->bound_addr, &(local)->addr);					\
	SET_ADDR((record)->connected_addr, &(peer)->addr);				\
	(record)->bound_port = htons((local)->port);					\
	(record)->connected_port = htons((peer)->port);					\
	(record)->inum = sock_i_ino(&(rs)->sk);						\
})

static void list_socket(struct listing *listing, struct rdsib_sock *rs)
{
	struct rdsib_endpoint local = {}, peer = rdsib_settings(rs).peer;
	void *record;

	if (rdsib_port_bound(&rs->port))
		local = rs->port.name;
	record = add_record_for(listing, &local.addr);
	if (record && listing->v6)
		FILL_SOCKET((struct rds6_info_socket *)record, rs, &local, &peer);
	else if (record)
		FILL_SOCKET((struct rds_info_socket *)record, rs, &local, &peer);
}

#define BOTH_FORMS(name, type, lister)							\
	[RDS_INFO_##name - RDS_INFO_FIRST] = { lister, .record_size = sizeof(struct rds_##type) }, \
	[RDS6_INFO_##name - RDS_INFO_FIRST] = {						\
		lister, .record_size = sizeof(struct rds6_##type), .v6 = true		\
	}

static const struct list_kind kinds[] = {
	[RDS_INFO_COUNTERS - RDS_INFO_FIRST] = {
		.of_node = list_counters, .record_size = sizeof(struct rds_info_counter)
	},
	BOTH_FORMS(CONNECTIONS, info_connection, .of_session = list_connection),
	BOTH_FORMS(IB_CONNECTIONS, info_rdma_connection, .of_session = list_link),
	BOTH_FORMS(SEND_MESSAGES, info_message, .of_session = list_unsent),
	BOTH_FORMS(RETRANS_MESSAGES, info_message, .of_session = list_unacked),
	BOTH_FORMS(RECV_MESSAGES, info_message, .of_socket = list_unread),
	BOTH_FORMS(SOCKETS, info_socket, .of_socket = list_socket),
};

static void gather_sockets(struct listing *listing, const struct list_kind *kind)
{
	struct rdsib_port *port;
	unsigned long id;

	rcu_read_lock();
	xa_for_each(&listing->ns->sockets, id, port) {
		if (!refcount_inc_not_zero(&port->sk->sk_refcnt))
			continue;
		rcu_read_unlock();
		kind->of_socket(listing, rdsib_sk(port->sk));
		sock_put(port->sk);
		cond_resched();
		rcu_read_lock();
	}
	rcu_read_unlock();
}

static void list_all(struct listing *listing, const struct list_kind *kind)
{
	struct rdsib_session *session;
	unsigned long id;

	listing->used = 0;
	mutex_lock(&listing->ns->listing);
	if (kind->of_node) {
		kind->of_node(listing);
	} else if (kind->of_session) {
		rdsib_for_each_session(listing->ns, id, session) {
			spin_lock_bh(&session->peer.lock);
			kind->of_session(listing, &session->peer);
			spin_unlock_bh(&session->peer.lock);
			cond_resched();
		}
	} else {
		gather_sockets(listing, kind);
	}
	mutex_unlock(&listing->ns->listing);
}

/* Returns the size of a record, and gives the list's length in *@len. */
int rdsib_info(struct rdsib_net *ns, int name, char __user *value, int room, int __user *len)
{
	const struct list_kind *kind;
	struct listing listing;
	int result;

	if (name < RDS_INFO_FIRST || name - RDS_INFO_FIRST >= ARRAY_SIZE(kinds))
		return -ENOPROTOOPT;
	kind = &kinds[array_index_nospec(name - RDS_INFO_FIRST, ARRAY_SIZE(kinds))];
	if (!kind->record_size)
		return -ENOPROTOOPT;
	if (room < 0)
		return -EINVAL;

	/* The first pass only counts, and the list may grow between two. */
	listing = (struct listing) { ns, kind->v6, kind->record_size };
	while (list_all(&listing, kind), listing.used > listing.room && listing.used <= room) {
		kvfree(listing.records);
		listing.room = min_t(size_t, 2 * listing.used, room);
		listing.records = kvzalloc(listing.room, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
		if (!listing.records)
			return -ENOMEM;
	}

	result = listing.used > room ? -ENOSPC : kind->record_size;
	if (put_user(min_t(size_t, listing.used, INT_MAX), len) ||
	    (result > 0 && copy_to_user(value, listing.records, listing.used)))
		result = -EFAULT;
	kvfree(listing.records);
	return result;
}
