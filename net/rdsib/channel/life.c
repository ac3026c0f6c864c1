// SPDX-License-Identifier: GPL-2.0
/* Links come and go under a channel, while its frames and partial messages stay. */

#include "channel/private.h"
#include "trace.h"

int rdsib_channel_init(struct rdsib_channel *channel, struct rdsib_peer *peer, u64 token)
{
	channel->peer = peer;
	rdsib_proto_init(&channel->proto, &peer->stalls, rdsib_random_id(), token,
			 rdsib_tunable(peer->ns, packet_size));
	return rdsib_frames_init(&channel->frames);
}

/* This also undoes a failed rdsib_channel_init(). */
void rdsib_channel_destroy(struct rdsib_channel *channel)
{
	int i;

	for (i = 0; i < RDSIB_PACKET_SIZES; i++)
		rdsib_pool_destroy(channel->ring.pools[i]);
	rdsib_pool_destroy(channel->frames.pool);
	rdsib_pool_destroy(channel->frames.page_pool);
	rdsib_proto_destroy(&channel->proto);
	kfree(channel->paths.others);
	if (channel->foreign)
		rdsib_foreign_ops->destroy(channel->foreign);
}

static void channel_log_failure(struct rdsib_channel *channel, enum rdsib_failure failure)
{
	bool silence = failure == RDSIB_FAIL_SILENT || failure == RDSIB_FAIL_STUCK;
	char text[RDSIB_ADDR_TEXT];

	if (silence ? channel->silence_logged : !rdsib_failure_is_violation(failure))
		return;
	channel->silence_logged |= silence;
	net_warn_ratelimited("dropped the link to %s: %s\n",
			     rdsib_addr_text(text, &channel->peer->key.addr.peer),
			     rdsib_failure_text(failure));
}

static void channel_record_failure(struct rdsib_channel *channel, enum rdsib_failure failure)
{
	rdsib_tally_add(&channel->peer->tally, rdsib_failure_counter(failure), 1);
	trace_rdsib_failure(&channel->peer->key, rdsib_failure_name(failure));
	channel_log_failure(channel, failure);
	/* A crossing is part of recovery, and would hide what broke. */
	if (failure == RDSIB_FAIL_CROSSED && channel->failure)
		return;
	channel->failure = failure;
	channel->failed_at = rdsib_now();
}

/* The far end's HELLO has come. */
void rdsib_channel_greeted(struct rdsib_channel *channel)
{
	channel->greeted_at = ktime_get();
}

/* The far end's READY has come, or a foreign link is up. */
void rdsib_channel_synced(struct rdsib_channel *channel)
{
	struct rdsib_peer *peer = channel->peer;

	if (rdsib_counted(&peer->tally, links_up))
		rdsib_count(&peer->tally, reconnects);
	rdsib_count(&peer->tally, links_up);
	channel->silence_logged = false;
	channel->said_goodbye = false;
	rdsib_paths_synced(channel);
	if (channel->paths.on_second)
		rdsib_dial_put_off_probe(channel);
	rdsib_events_set_down(peer, false);
	rdsib_notes_set_down(peer, false);
	rdsib_notes_set_supported(peer, channel->proto.link.features & RDSIB_FEATURE_PRESENCE);
	rdsib_tx_stalls_changed(peer);
	rdsib_peer_kick(peer);
}

/* One end has forgotten the other. The caller has the peer discard what was in doubt. */
void rdsib_channel_forget_stream(struct rdsib_channel *channel)
{
	rdsib_assembly_drop_all(channel);
	rdsib_paths_forget(channel);
	rdsib_transmit_forget(channel);
	if (channel->operating)
		rdsib_op_hooks.stream_lost(channel->peer);
}

void rdsib_channel_set_operating(struct rdsib_channel *channel, bool operating)
{
	lockdep_assert_held(&channel->peer->lock);
	channel->operating = operating;
}

/* Go on as a new incarnation. The channel has no link, and nothing is in doubt. */
static void channel_start_afresh(struct rdsib_channel *channel)
{
	rdsib_proto_renew(&channel->proto, rdsib_random_id(), channel->proto.token,
			  rdsib_tunable(channel->peer->ns, packet_size));
	rdsib_channel_forget_stream(channel);
	rdsib_peer_start_afresh(channel->peer);
}

/* The far end's address has moved, or it runs another module. That counts as its restart. */
void rdsib_channel_far_end_moved(struct rdsib_channel *channel)
{
	bool foreign = rdsib_channel_is_foreign(channel);

	if (foreign)
		rdsib_foreign_ops->forget(channel->peer);
	/* A socket that kept the old id would take the new one for a second restart. */
	rdsib_events_set_node(channel->peer, 0);
	if (foreign || channel->peer->ops->local || channel->proto.peer_incarnation)
		rdsib_peer_restarted(channel->peer, channel->said_goodbye);
	rdsib_dial_reset(channel);
	/* Nobody knows our incarnation but a link that we have just dialled, which must keep it. */
	if (foreign)
		rdsib_peer_start_afresh(channel->peer);
	else
		channel_start_afresh(channel);
}

/* Both CLOSEs have passed. Whatever was queued meanwhile goes on in a new incarnation. */
static void channel_finish_close(struct rdsib_channel *channel)
{
	struct rdsib_peer *peer = channel->peer;

	if (!peer->outbox.messages && !peer->flows.replies && !channel->offered) {
		rdsib_peer_end(peer, RDSIB_STAT_sessions_closed);
		return;
	}
	rdsib_count(&peer->tally, sessions_closed);
	channel_start_afresh(channel);
}

/* Every link that was attached ends here. */
static void channel_detach_link(struct rdsib_channel *channel)
{
	enum rdsib_failure failure = rdsib_link_failure(channel->link) ?: RDSIB_FAIL_REPLACED;
	struct rdsib_proto *proto = &channel->proto;
	bool foreign = rdsib_channel_is_foreign(channel), said_goodbye = proto->link.close_sent;
	bool was_up = foreign || proto->link.ready_received;
	bool closed = rdsib_proto_closed(proto);
	struct rdsib_peer *peer = channel->peer;

	/* The last acks make the difference between delivered and in doubt. */
	rdsib_transmit_poll(peer);
	if (foreign)
		rdsib_foreign_ops->link_lost(peer);
	rdsib_link_close(channel->link);
	channel->link = NULL;
	rdsib_peer_set_linked(peer, false);
	if (proto->link.hello_received)
		channel->heard_at = proto->link.heard_at;
	if (said_goodbye)
		rdsib_proto_want_close(proto, peer->close_ordered);
	channel->said_goodbye |= said_goodbye;
	rdsib_proto_link_down(proto);
	rdsib_ring_release(channel);
	rdsib_grants_update(channel);
	rdsib_frames_return_loans(channel);
	if (channel->operating)
		rdsib_op_hooks.link_lost(peer);
	if (peer->dead)
		return;

	if (closed) {
		failure = RDSIB_OK;
		channel_finish_close(channel);
	} else {
		channel_record_failure(channel, failure);
	}
	rdsib_dial_link_lost(channel, failure, was_up, said_goodbye);
	if (!peer->dead)
		rdsib_peer_announce_state(peer, failure);
}

static struct rdsib_link_config channel_link_config(const struct rdsib_channel *channel)
{
	const struct rdsib_link_setup *setup = rdsib_link_setup(channel->link);
	const struct rdsib_link_info *info = rdsib_link_info(channel->link);
	u64 promised = setup->request.second_path ? channel->proto.peer_incarnation : 0;
	const struct rdsib_net *ns = channel->peer->ns;

	return (struct rdsib_link_config) {
		.peer_incarnation = info->incoming ? setup->request.incarnation : promised,
		.dialled = !info->incoming,
		.node_id = ns->node_id,
		.ack_addr = info->ack_addr,
		.ack_rkey = info->ack_rkey,
		.features = RDSIB_FEATURE_ATOMICS | RDSIB_FEATURE_RETURNS | RDSIB_FEATURE_NODE_ID |
			    RDSIB_FEATURE_FRAMED_OPS | RDSIB_FEATURE_RECEIPTS |
			    RDSIB_FEATURE_PRESENCE |
			    (info->can_transfer ? RDSIB_FEATURE_REMOTE : 0) |
			    (rdsib_tunable(ns, multipath) ? RDSIB_FEATURE_PATHS : 0),
		.heartbeat_ms = rdsib_tunable(ns, heartbeat_ms),
		.timeout_ms = rdsib_tunable(ns, peer_timeout_ms),
		.control_ring = setup->control_ring,
		.control_low_water = rdsib_tunable(ns, ctrl_recv_low_water),
		.data_low_water = rdsib_tunable(ns, data_recv_low_water),
		.send_buffers = rdsib_tunable(ns, data_send_buffers),
		.send_window = setup->data_window,
		.ack_timeout_us = info->ack_timeout_us,
	};
}

static void channel_start_link(struct rdsib_channel *channel)
{
	struct rdsib_peer *peer = channel->peer;
	struct rdsib_link_config config;

	WRITE_ONCE(channel->frames.pool->node, rdsib_link_info(channel->link)->numa_node);
	rdsib_ring_choose_size(channel);
	config = channel_link_config(channel);
	rdsib_peer_set_linked(peer, true);
	rdsib_proto_link_up(&channel->proto, &config, rdsib_now());
	rdsib_link_start(channel->link, &peer->lock, &peer->tally);
	rdsib_transmit(peer);
	rdsib_ring_keep_minimum(channel);
}

/* No HELLO follows, so it is up at once. A foreign node tells no id. */
static void channel_start_foreign_link(struct rdsib_channel *channel)
{
	struct rdsib_peer *peer = channel->peer;

	rdsib_peer_set_linked(peer, true);
	rdsib_link_start(channel->link, &peer->lock, &peer->tally);
	rdsib_events_set_node(peer, RDSIB_FOREIGN_NODE);
	rdsib_channel_synced(channel);
	rdsib_foreign_ops->link_up(peer);
}

/* Have the channel serve that speaks the link's protocol. Returns false for lack of memory. */
static bool channel_suit_link(struct rdsib_channel *channel, const struct rdsib_link *link)
{
	bool foreign = rdsib_link_setup(link)->dialect;
	struct rdsib_peer *peer = channel->peer;

	if (foreign == rdsib_channel_is_foreign(channel))
		return true;
	channel->foreign = channel->foreign ?: rdsib_foreign_ops->create(peer);
	if (!channel->foreign) {
		channel_record_failure(channel, RDSIB_FAIL_NO_MEMORY);
		rdsib_dial_failed(channel, RDSIB_FAIL_NO_MEMORY);
		return false;
	}
	rdsib_channel_far_end_moved(channel);
	rdsib_peer_set_channel(peer, foreign ? &rdsib_foreign_ops->channel : &rdsib_rdma_channel);
	return true;
}

/*
 * If the old link had finished a close, the session may end here instead. A link whose request
 * named our incarnation, as our own and those on a second path do, ends with that incarnation.
 */
static void channel_attach_link(struct rdsib_channel *channel, struct rdsib_link *link)
{
	bool names_us = !rdsib_link_info(link)->incoming ||
			rdsib_link_setup(link)->request.second_path;
	bool closed = rdsib_proto_closed(&channel->proto);
	struct rdsib_peer *peer = channel->peer;

	if (channel->link)
		channel_detach_link(channel);
	rdsib_dial_linked(channel);
	if (peer->dead || (closed && names_us) || !channel_suit_link(channel, link)) {
		rdsib_link_close(link);
		return;
	}

	channel->link = link;
	channel->linked_at = ktime_get();
	if (rdsib_channel_is_foreign(channel))
		channel_start_foreign_link(channel);
	else
		channel_start_link(channel);
	rdsib_timer_tidy_soon(peer, rdsib_now());
	rdsib_peer_announce_state(peer, RDSIB_OK);
}

static void channel_fail_if_excluded(struct rdsib_channel *channel, struct rdsib_link *link)
{
	if (link && !rdsib_channel_allows(channel, rdsib_link_setup(link)))
		rdsib_link_fail(link, RDSIB_FAIL_DENIED);
}

/* The session and its messages stay, since a list is often built one prefix at a time. */
void rdsib_channel_apply_allow_list(struct rdsib_peer *peer)
{
	struct rdsib_channel *channel = peer->channel;

	lockdep_assert_held(&peer->lock);
	channel_fail_if_excluded(channel, channel->link);
	channel_fail_if_excluded(channel, channel->dialer.link);
	if (channel->failure == RDSIB_FAIL_DENIED || channel->failure == RDSIB_FAIL_NO_LISTENER)
		rdsib_dial_hasten(channel);
}

static void channel_check_attempt(struct rdsib_channel *channel)
{
	enum rdsib_failure failure = channel->dialer.denied ? RDSIB_FAIL_DENIED :
							      RDSIB_FAIL_NO_MEMORY;
	struct rdsib_link *link = channel->dialer.link;

	channel_fail_if_excluded(channel, link);
	if (link)
		failure = rdsib_link_failure(link);
	if (!failure) {
		if (rdsib_link_established(link))
			channel_attach_link(channel, rdsib_dial_take_link(channel));
		return;
	}
	if (rdsib_dial_fall_back(channel, failure))
		return;
	/* Beside a link, the attempt was only a probe of the first path. */
	if (!channel->link)
		channel_record_failure(channel, failure);
	rdsib_dial_failed(channel, failure);
	rdsib_peer_announce_state(channel->peer, failure);
	/* A node without the module has nothing left to close. */
	if (failure == RDSIB_FAIL_NO_LISTENER && channel->peer->close_ordered && !channel->link &&
	    !rdsib_channel_owes(channel))
		rdsib_peer_end(channel->peer, RDSIB_STAT_sessions_closed);
}

static enum rdsib_reject channel_judge_request(const struct rdsib_channel *channel,
					       const struct rdsib_link_setup *setup)
{
	enum rdsib_reject why = setup->dialect ? RDSIB_ACCEPT :
				rdsib_proto_admit(&channel->proto, &setup->request);

	lockdep_assert_held(&channel->peer->lock);
	if (why)
		return why;
	if (channel->peer->dead || !rdsib_channel_in_use(channel))
		return RDSIB_REJECT_NO_SESSION;
	if (!rdsib_channel_allows(channel, setup))
		return RDSIB_REJECT_DENIED;
	/* A probe of the first path gives way, as the link that we still trust may be dead. */
	if (channel->dialer.active && !channel->link && rdsib_channel_leads(channel) &&
	    !setup->dialect && !channel->dialer.fall_back &&
	    !rdsib_proto_must_yield(&channel->proto, &setup->request))
		return RDSIB_REJECT_CROSSED;
	return RDSIB_ACCEPT;
}

/* A far end that lacks our token can get it only over a link that we dial. */
enum rdsib_reject rdsib_channel_admit(struct rdsib_channel *channel,
				      const struct rdsib_link_setup *setup)
{
	enum rdsib_reject why = channel_judge_request(channel, setup);

	if (why == RDSIB_REJECT_TOKEN && !channel->link)
		rdsib_dial_call_back(channel);
	if (!why && setup->dialect)
		rdsib_dial_give_way(channel, setup);
	return why;
}

/* Leave an incoming link for the worker, in place of any earlier one. @link may be NULL. */
void rdsib_channel_offer(struct rdsib_channel *channel, struct rdsib_link *link)
{
	lockdep_assert_held(&channel->peer->lock);
	if (channel->offered)
		rdsib_link_close(channel->offered);
	channel->offered = link;
}

/*
 * A link that was half open while another brought a HELLO can hold an older HELLO, which would
 * look like a restart. So would one that is left of the far end's earlier module. If two attempts
 * crossed unseen, both ends must keep the leader's link.
 */
static bool channel_offer_wins(struct rdsib_channel *channel)
{
	const struct rdsib_link *link = channel->offered;
	bool other_module = !rdsib_link_setup(link)->dialect == rdsib_channel_is_foreign(channel);

	if (rdsib_link_failure(link) || channel_judge_request(channel, rdsib_link_setup(link)) ||
	    ktime_after(other_module ? channel->linked_at : channel->greeted_at,
			rdsib_link_info(link)->begun_at))
		return false;
	return !channel->link || !rdsib_channel_leads(channel) ||
	       rdsib_link_info(channel->link)->incoming ||
	       ktime_after(rdsib_link_info(link)->begun_at, channel->linked_at);
}

/* The worker acts on the links that have failed or come up. That may end the session. */
void rdsib_channel_update_links(struct rdsib_channel *channel)
{
	if (channel->link && rdsib_link_failure(channel->link))
		channel_detach_link(channel);
	if (channel->dialer.active && !channel->peer->dead)
		channel_check_attempt(channel);
	if (channel->offered && channel_offer_wins(channel)) {
		channel_attach_link(channel, channel->offered);
		channel->offered = NULL;
	}
	rdsib_channel_offer(channel, NULL);
}

/* Only the worker calls this. */
void rdsib_channel_drop_links(struct rdsib_channel *channel)
{
	if (channel->link)
		channel_detach_link(channel);
	rdsib_dial_cancel(channel);
	rdsib_channel_offer(channel, NULL);
}
