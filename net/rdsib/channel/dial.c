// SPDX-License-Identifier: GPL-2.0
/* The dialer decides whether to connect to the far end, and when. */

#include "channel/private.h"

#define MIN_STEP_TIMEOUT_MS	250U
/* After this many failures the far end counts as down, and reconnect_rate paces the attempts. */
#define FREE_ATTEMPTS		3
#define UNPINNED_POLL_MS	100

/* Fill in what the sysctls say of a new link, in either direction. */
void rdsib_dial_limits(const struct rdsib_net *ns, struct rdsib_link_setup *setup)
{
	setup->timeout_ms = rdsib_tunable(ns, peer_timeout_ms);
	setup->step_timeout_ms = max(setup->timeout_ms / 3, MIN_STEP_TIMEOUT_MS);
	setup->control_ring = rdsib_tunable(ns, ctrl_recv_buffers);
	setup->control_window = rdsib_tunable(ns, ctrl_send_buffers);
	setup->data_ring = rdsib_tunable(ns, data_recv_buffers);
	setup->data_window = rdsib_tunable(ns, data_send_window);
	setup->max_half_open = rdsib_tunable(ns, max_half_open);
	if (!setup->dialect)
		return;
	setup->control_ring = 0;
	setup->control_window = 0;
	setup->data_ring = setup->dialect->ring;
	setup->data_window = setup->dialect->window;
}

/* A session in recent use reconnects even if it owes nothing, so that it is ready for more. */
bool rdsib_dial_wanted(const struct rdsib_channel *channel)
{
	const struct rdsib_peer *peer = channel->peer;

	lockdep_assert_held(&peer->lock);
	if (!rdsib_channel_in_use(channel))
		return false;
	if (channel->link)
		return channel->paths.on_second && channel->proto.link.ready_received &&
		       rdsib_channel_leads(channel);
	if (READ_ONCE(peer->ns->deserted))
		return peer->outbox.messages;
	if (rdsib_channel_owes(channel) || channel->dialer.call_back || peer->close_ordered)
		return true;
	return !channel->dialer.dormant && rdsib_now() < rdsib_timer_idle_at(peer) &&
	       (rdsib_channel_known(channel) || peer->flows.replies);
}

/* Each user's attempts are paced apart, so that one user's dead peers delay no other's. */
static atomic_t *dial_paced_count(const struct rdsib_channel *channel)
{
	static atomic_t without_user;

	return channel->peer->opener ? &channel->peer->opener->redialers : &without_user;
}

void rdsib_dial_end_pacing(struct rdsib_channel *channel)
{
	lockdep_assert_held(&channel->peer->lock);
	if (channel->dialer.paced)
		atomic_dec(dial_paced_count(channel));
	channel->dialer.paced = false;
}

/* Put off the next attempt until all who wait have had theirs, at reconnect_rate. */
static void dial_pace(struct rdsib_channel *channel)
{
	u64 place = atomic_inc_return(dial_paced_count(channel));
	u64 wait_ms = div_u64(place * MSEC_PER_SEC, READ_ONCE(rdsib_node_tunables.reconnect_rate));

	channel->dialer.paced = true;
	channel->dialer.next_at = max(channel->dialer.next_at, rdsib_now() + wait_ms);
}

/* Something has changed that may let the next attempt succeed. */
void rdsib_dial_hasten(struct rdsib_channel *channel)
{
	lockdep_assert_held(&channel->peer->lock);
	channel->dialer.next_at = 0;
	rdsib_peer_kick(channel->peer);
}

/* Make one attempt at once, whether or not anything is owed. */
void rdsib_dial_call_back(struct rdsib_channel *channel)
{
	channel->dialer.call_back = true;
	rdsib_dial_hasten(channel);
}

/* Do the same, and keep trying. */
void rdsib_dial_insist(struct rdsib_channel *channel)
{
	channel->dialer.dormant = false;
	rdsib_dial_call_back(channel);
}

/* Only an attempt to connect shows what has become of a far end that hung up. */
void rdsib_dial_watch(struct rdsib_peer *peer)
{
	peer->channel->dialer.dormant &= peer->channel->said_goodbye;
}

/*
 * A slow subnet administrator, or many connects at once, can hold up the route and this node's
 * own work, so their time doubles with each failure. A step that awaits the far end never gets
 * longer, since that would delay the first attempt after its return.
 */
static u32 dial_route_timeout(const struct rdsib_dialer *dialer, u32 step_timeout_ms)
{
	return step_timeout_ms << min_t(u32, dialer->failures, ilog2(RDSIB_MAX_STRETCH));
}

/*
 * Only an answer that nobody listens for our own protocol leads to an attempt in the dialect, and
 * every round begins with our own again. Returns whether that attempt is now due.
 */
bool rdsib_dial_fall_back(struct rdsib_channel *channel, enum rdsib_failure failure)
{
	struct rdsib_dialer *dialer = &channel->dialer;

	if (failure != RDSIB_FAIL_NO_LISTENER || dialer->fall_back || channel->link ||
	    channel->paths.next || !rdsib_tunable(channel->peer->ns, linux_peers))
		return false;
	rdsib_dial_cancel(channel);
	dialer->fall_back = true;
	dialer->call_back = true;
	dialer->next_at = 0;
	return true;
}

/* Linux's RDS drops a link that it has just made if a request of ours reaches it after that. */
void rdsib_dial_give_way(struct rdsib_channel *channel, const struct rdsib_link_setup *setup)
{
	channel->dialer.yield_until = rdsib_now() + setup->step_timeout_ms;
	if (channel->dialer.link && channel->dialer.fall_back)
		rdsib_link_fail(channel->dialer.link, RDSIB_FAIL_CROSSED);
}

/* Old kernels refuse the newer version, in the same way as any refuses a request that crosses. */
static void dial_choose_dialect(const struct rdsib_channel *channel, struct rdsib_link_setup *setup)
{
	bool refused = channel->failure == RDSIB_FAIL_REJECTED && channel->dialer.failures % 2;

	setup->dialect = &rdsib_foreign_ops->dialect;
	setup->version = setup->dialect->versions[refused && !setup->request.tos];
}

/* Returns whether the caller is to call rdsib_dial() with @setup. */
bool rdsib_dial_plan(struct rdsib_channel *channel, struct rdsib_link_setup *setup, u64 now)
{
	struct rdsib_dialer *dialer = &channel->dialer;
	struct rdsib_peer *peer = channel->peer;
	bool wanted;

	if (!rdsib_net_may_be_pinned(peer->ns)) {
		rdsib_dial_cancel(channel);
		dialer->next_at = now + UNPINNED_POLL_MS;
	}
	if (dialer->fall_back)
		dialer->next_at = max(dialer->next_at, dialer->yield_until);
	wanted = !dialer->active && rdsib_dial_wanted(channel);
	if (wanted && now < dialer->next_at) {
		rdsib_timer_work_at(peer, dialer->next_at);
		return false;
	}
	rdsib_dial_end_pacing(channel);
	if (!wanted)
		return false;

	*setup = (struct rdsib_link_setup) {
		.request.incarnation = channel->proto.incarnation,
		.request.token = channel->proto.peer_token,
		.request.tos = peer->key.tos,
	};
	if (dialer->fall_back)
		dial_choose_dialect(channel, setup);
	rdsib_dial_limits(peer->ns, setup);
	setup->route_timeout_ms = dial_route_timeout(dialer, setup->step_timeout_ms);
	rdsib_paths_choose(channel, setup);
	rdsib_count(&peer->tally, connect_attempts);
	dialer->active = true;
	dialer->denied = !rdsib_channel_allows(channel, setup);
	dialer->call_back = false;
	dialer->begun_at = now;
	return true;
}

/* Only the worker calls this. If there is no link, its next run finds that the attempt failed. */
void rdsib_dial(struct rdsib_channel *channel, struct rdsib_link_setup *setup)
{
	struct rdsib_peer *peer = rdsib_peer_get(channel->peer);
	struct net *net = channel->dialer.denied ? NULL : maybe_get_net(peer->ns->net);
	struct rdsib_link *link = NULL;

	if (net) {
		if (setup->request.second_path)
			rdsib_paths_pick_local(channel, &setup->path);
		link = rdsib_link_connect(net, setup, peer);
		put_net(net);
	}

	spin_lock_bh(&peer->lock);
	channel->dialer.link = link;
	spin_unlock_bh(&peer->lock);
	if (!link) {
		rdsib_peer_kick(peer);
		rdsib_peer_put(peer);
	}
}

struct rdsib_link *rdsib_dial_take_link(struct rdsib_channel *channel)
{
	struct rdsib_link *link = channel->dialer.link;

	channel->dialer.link = NULL;
	return link;
}

void rdsib_dial_cancel(struct rdsib_channel *channel)
{
	if (channel->dialer.link)
		rdsib_link_close(rdsib_dial_take_link(channel));
	channel->dialer.active = false;
	channel->dialer.fall_back = false;
	rdsib_dial_end_pacing(channel);
}

void rdsib_dial_reset(struct rdsib_channel *channel)
{
	rdsib_dial_cancel(channel);
	channel->dialer = (struct rdsib_dialer) {};
}

void rdsib_dial_linked(struct rdsib_channel *channel)
{
	rdsib_dial_cancel(channel);
	channel->dialer.dormant = false;
	channel->dialer.call_back = false;
	channel->dialer.yield_until = 0;
}

/* The link is on a second path, and the first is probed only now and then. */
void rdsib_dial_put_off_probe(struct rdsib_channel *channel)
{
	channel->dialer.next_at = rdsib_now() +
				  rdsib_tunable(channel->peer->ns, reconnect_max_delay_ms);
}

static void dial_back_off(struct rdsib_channel *channel, u64 since)
{
	const struct rdsib_net *ns = channel->peer->ns;
	struct rdsib_dialer *dialer = &channel->dialer;

	dialer->failures += dialer->failures < U32_MAX;
	dialer->next_at = since + rdsib_backoff_ms(dialer->failures,
						   rdsib_tunable(ns, reconnect_min_delay_ms),
						   rdsib_tunable(ns, reconnect_max_delay_ms));
	if (dialer->failures >= FREE_ATTEMPTS)
		dial_pace(channel);
}

#define FAILURE(name)	BIT_ULL(RDSIB_FAIL_##name)
static_assert(RDSIB_FAIL_COUNT <= 64);

/* After these failures another path may do better. */
#define PATH_AT_FAULT	(FAILURE(SILENT) | FAILURE(STUCK) | FAILURE(TRANSPORT) |	\
			 FAILURE(DEVICE_GONE) | FAILURE(PORT_DOWN) | FAILURE(ADDRESS_GONE) | \
			 FAILURE(DENIED))

/* One of these shows that the far end is down. Two attempts that cross can cause the others. */
#define CONCLUSIVE	(FAILURE(SILENT) | FAILURE(STUCK) | FAILURE(NO_ROUTE) |		\
			 FAILURE(TIMEOUT) | FAILURE(NO_LISTENER) | FAILURE(PEER_VERSION) | \
			 FAILURE(PEER_DENIED) | FAILURE(DENIED))

void rdsib_dial_failed(struct rdsib_channel *channel, enum rdsib_failure failure)
{
	struct rdsib_dialer *dialer = &channel->dialer;

	rdsib_dial_cancel(channel);
	if (channel->link) {
		rdsib_dial_put_off_probe(channel);
		dial_pace(channel);
		return;
	}
	if (failure == RDSIB_FAIL_CROSSED) {
		dial_back_off(channel, rdsib_now());
		return;
	}

	if (failure == RDSIB_FAIL_NO_SESSION && channel->paths.next)
		rdsib_paths_forget(channel);
	else if (!rdsib_paths_advance(channel))
		dial_back_off(channel, dialer->begun_at);
	/* A node without the module is not worth calling until it calls us. */
	if (failure == RDSIB_FAIL_NO_LISTENER && !channel->paths.count)
		dialer->dormant = true;
	if (BIT_ULL(failure) & CONCLUSIVE || dialer->failures >= FREE_ATTEMPTS)
		rdsib_events_set_down(channel->peer, true);
}

/* @failure is RDSIB_OK after an orderly close. */
void rdsib_dial_link_lost(struct rdsib_channel *channel, enum rdsib_failure failure, bool was_up,
			  bool said_goodbye)
{
	struct rdsib_dialer *dialer = &channel->dialer;
	struct rdsib_peer *peer = channel->peer;
	/* The end that hung up will call if it wants to, and may have just evicted us. */
	bool hung_up = failure == RDSIB_FAIL_DISCONNECTED && was_up;

	rdsib_dial_cancel(channel);
	dialer->dormant |= said_goodbye || hung_up;
	if (failure == RDSIB_FAIL_NO_SESSION)
		rdsib_paths_forget(channel);
	if (BIT_ULL(failure) & PATH_AT_FAULT)
		rdsib_paths_advance(channel);
	if (BIT_ULL(failure) & CONCLUSIVE)
		rdsib_events_set_down(peer, true);
	/* The sockets are told again, so that one that wants events clears @dormant. */
	if (hung_up)
		rdsib_events_set_down(peer, peer->events.down);

	/* Without a pause, these failures would only happen again. */
	if (!was_up || failure == RDSIB_FAIL_NO_MEMORY || rdsib_failure_is_violation(failure)) {
		dial_back_off(channel, rdsib_now());
		return;
	}
	/* Both ends tend to notice together, so the one that would lose a crossing waits. */
	dialer->failures = 0;
	dialer->next_at = rdsib_now();
	if (!rdsib_channel_leads(channel))
		dialer->next_at += rdsib_tunable(peer->ns, reconnect_min_delay_ms);
}
