// SPDX-License-Identifier: GPL-2.0
/* The channel takes whole messages from its peer, posts their fragments, and follows the acks. */

#include "legacy/private.h"
#include "trace.h"

/* No further message is taken while so many fragments are not acked. */
#define MAX_UNACKED	512
#define SIGNAL_EVERY	(RDSIB_LEGACY_WINDOW / 4)

/*
 * Linux's RDS drops a resent message whose number it has passed, and remembers that number when
 * we restart. Counting on from the clock keeps a new session's numbers above an old one's.
 */
void rdsib_legacy_out_begin(struct rdsib_legacy *legacy)
{
	legacy->out = (struct rdsib_legacy_out) { .taken = ktime_get_real() };
}

/* Each link begins with a map, since Linux's RDS keeps the last one that it had from us. */
void rdsib_legacy_out_link_up(struct rdsib_legacy *legacy, u64 now)
{
	struct rdsib_link *link = rdsib_legacy_link(legacy);
	u32 credits = rdsib_link_setup(link)->credits;

	legacy->out = (struct rdsib_legacy_out) {
		.taken = legacy->out.taken,
		.begun = legacy->out.begun,
		.in_doubt = legacy->out.begun,
		.posted_at = now,
		.map_told = legacy->in.maps_wanted - 1,
		.flow_control = credits,
		.credits = min_t(u32, credits, U16_MAX),
		.credits_told = rdsib_link_info(link)->incoming ? RDSIB_LEGACY_MIN_RING : 0,
	};
}

static struct rdsib_fragment *first_waiting(const struct rdsib_legacy *legacy)
{
	const struct list_head *waiting = &legacy->fragments.waiting;

	return list_empty(waiting) ? NULL : list_first_entry(waiting, struct rdsib_fragment, node);
}

/* Returns false for lack of memory. A reply that the far end would not understand is dropped. */
static bool take_message(struct rdsib_legacy *legacy, struct rdsib_flow *flow)
{
	const struct rdsib_msg *msg = rdsib_flow_head(flow);
	struct rdsib_legacy_out *out = &legacy->out;
	struct rdsib_legacy_header header = {
		.seq = out->taken + 1,
		.len = msg->len,
		.sendport = msg->sendport,
		.recvport = msg->recvport,
		.has_cookie = msg->flags & RDSIB_PACKET_COOKIE,
		.has_used_key = msg->names_key,
		.cookie = msg->cookie,
		.used_key = msg->cookie,
	};
	struct list_head *waiting = &legacy->fragments.waiting;

	if (msg->type == RDSIB_PACKET_DATA &&
	    !rdsib_fragments_make(&legacy->fragments, waiting, &header, msg))
		return false;
	out->taken += msg->type == RDSIB_PACKET_DATA;
	if (rdsib_outbox_sent(legacy->peer, flow, out->taken, 0))
		out->ack_needed = out->taken;
	return true;
}

/* Nothing waits to be posted. Returns false for lack of memory. */
static bool take_next(struct rdsib_legacy *legacy, int *budget)
{
	struct rdsib_peer *peer = legacy->peer;
	struct rdsib_flow *flow;

	while (!first_waiting(legacy) && legacy->fragments.count < MAX_UNACKED &&
	       (flow = rdsib_outbox_next(peer, true, budget)) && rdsib_peer_spend(peer, budget)) {
		if (rdsib_flow_head(flow)->len > RDSIB_LEGACY_LONGEST)
			rdsib_discard_too_long(peer, flow);
		else if (!take_message(legacy, flow))
			return false;
	}
	return true;
}

static bool put_first(struct rdsib_legacy *legacy, const struct rdsib_legacy_header *header)
{
	LIST_HEAD(list);

	if (!rdsib_fragments_make(&legacy->fragments, &list, header, NULL))
		return false;
	list_splice_init(&list, &legacy->fragments.waiting);
	return true;
}

static u32 heartbeat_ms(const struct rdsib_legacy *legacy)
{
	return min(rdsib_tunable(legacy->peer->ns, heartbeat_ms),
		   rdsib_tunable(legacy->peer->ns, peer_timeout_ms) / 3);
}

/*
 * Linux's RDS acks only when it is asked, and has no heartbeat. So we prod it, with a byte from
 * port 0 to port 0, which it acks and ignores. Returns when that is due, once all else is posted.
 * Its answer also shows which of our acks it has seen, without which a restart can pass unnoticed.
 */
static u64 prod_due_at(const struct rdsib_legacy *legacy)
{
	const struct rdsib_legacy_out *out = &legacy->out;
	u64 answered = max(out->asked, out->acked);
	bool unsettled = legacy->in.ack > legacy->in.settled && out->witness <= out->acked;

	if (answered < min(out->ack_needed, out->posted) ||
	    (unsettled && (!legacy->in.settled || legacy->hang_up_at)))
		return 0;
	if (answered < out->posted)
		return out->posted_at + RDSIB_ACK_DELAY_MS;
	return max(unsettled ? 0 : legacy->facts.heard_at, out->asked_at) + heartbeat_ms(legacy);
}

static u32 credits_untold(const struct rdsib_legacy *legacy)
{
	s32 untold = legacy->ring.posted - legacy->out.credits_told;

	return legacy->out.flow_control ? clamp_t(s32, untold, 0, U8_MAX) : 0;
}

static u64 ack_due_at(const struct rdsib_legacy *legacy)
{
	if (credits_untold(legacy) >= RDSIB_LEGACY_MIN_RING / 2)
		return 0;
	return legacy->out.ack_told != legacy->in.ack ? legacy->in.ack_due_at : RDSIB_NEVER;
}

u64 rdsib_legacy_send_deadline(const struct rdsib_legacy *legacy)
{
	return min(first_waiting(legacy) ? RDSIB_NEVER : prod_due_at(legacy), ack_due_at(legacy));
}

/* A run is the requests that are posted together. */
struct run {
	u64 now;
	int budget;
	u32 unsignalled;
	bool hanging_up;		/* so no ack may wait */
	struct list_head spent;		/* the kernel's own fragments, which last until the post */
};

/*
 * Put the key for the message's cookie into @header. Returns false to wait for one, which holds up
 * the whole link. So past a short wait the message goes without its cookie.
 */
static bool header_lend(struct rdsib_legacy *legacy, struct rdsib_legacy_header *header, u64 now)
{
	int err = rdsib_legacy_lend(legacy, header->seq, &header->cookie);
	struct rdsib_legacy_out *out = &legacy->out;

	if (err == -EAGAIN || err == -ENOMEM) {
		out->key_awaited_at = out->key_awaited_at ?: now;
		if (now < out->key_awaited_at + heartbeat_ms(legacy)) {
			rdsib_timer_retry(legacy->peer);
			return false;
		}
	}
	if (err)
		rdsib_discard_cookie(legacy->peer, header->cookie);
	out->key_awaited_at = 0;
	header->has_cookie = !err;
	rdsib_count_n(&legacy->peer->tally, cookies_withheld, !!err);
	return true;
}

/* Returns whether the first waiting fragment can go, and then its @header. */
static bool header_of_first(struct rdsib_legacy *legacy, struct rdsib_legacy_header *header,
			    u64 now)
{
	const struct rdsib_fragment *fragment = first_waiting(legacy);

	if (!fragment)
		return false;
	*header = fragment->header;
	header->has_cookie &= fragment->first;
	return !header->has_cookie || header_lend(legacy, header, now);
}

/* Between two messages, a map or a new message may be due. Returns false for lack of memory. */
static bool prepare_message(struct rdsib_legacy *legacy, struct run *run)
{
	struct rdsib_legacy_header prod = {
		.len = 1, .flags = RDSIB_LEGACY_ACK_NOW
	};
	const struct rdsib_fragment *next = first_waiting(legacy);

	if (next && (!next->first || !next->kept))
		return true;
	if (rdsib_stall_news_pending(&legacy->peer->stalls.news) ||
	    legacy->out.map_told != legacy->in.maps_wanted) {
		if (!rdsib_legacy_map_queue(legacy))
			return false;
		legacy->out.map_told = legacy->in.maps_wanted;
	}
	if (!take_next(legacy, &run->budget))
		return false;
	if (first_waiting(legacy) || run->now < prod_due_at(legacy))
		return true;
	prod.seq = ++legacy->out.taken;
	return put_first(legacy, &prod);
}

/*
 * Returns whether there is something to post first, and then its @header. With its buffer half
 * full, Linux's RDS asks for an ack of every message. So only one bare ack is out at a time.
 */
static bool prepare_next(struct rdsib_legacy *legacy, struct run *run,
			 struct rdsib_legacy_header *header)
{
	u64 ack_at = ack_due_at(legacy);

	if (!prepare_message(legacy, run))
		rdsib_timer_retry(legacy->peer);
	if (header_of_first(legacy, header, run->now))
		return true;
	if (legacy->out.ack_behind || ack_at == RDSIB_NEVER ||
	    (run->now < ack_at && !run->hanging_up))
		return false;
	*header = (struct rdsib_legacy_header) {};
	if (put_first(legacy, header))
		return true;
	rdsib_timer_retry(legacy->peer);
	return false;
}

/* The first fragment's flags count for the whole message. */
static void note_message(struct rdsib_legacy *legacy, const struct rdsib_fragment *fragment,
			 struct rdsib_legacy_header *header, u64 now)
{
	struct rdsib_legacy_out *out = &legacy->out;

	if (fragment->kept && header->seq <= out->in_doubt) {
		header->flags |= RDSIB_LEGACY_RESENT;
		rdsib_count(&legacy->peer->tally, tx_frames_replayed);
	}
	if (fragment->first &&
	    (header->seq == out->ack_needed ||
	     now >= max(legacy->facts.heard_at, out->asked_at) + heartbeat_ms(legacy) ||
	     out->unasked + header->len / RDSIB_LEGACY_FRAGMENT >= MAX_UNACKED / 4))
		header->flags |= RDSIB_LEGACY_ACK_NOW;
	out->unasked++;
	if (header->flags & RDSIB_LEGACY_ACK_NOW) {
		out->asked = header->seq;
		out->asked_at = now;
		out->unasked = 0;
	}
	if (out->witness <= out->acked && legacy->in.ack > legacy->in.settled) {
		out->witness = header->seq;
		out->witnessed = legacy->in.ack;
	}
	out->begun = max(out->begun, header->seq);
	out->posted = fragment->last ? header->seq : out->posted;
	out->posted_at = now;
}

static void run_signal_last(struct rdsib_legacy *legacy, struct run *run)
{
	rdsib_link_signal_last(rdsib_legacy_link(legacy));
	run->unsignalled = 0;
}

static void run_count_request(struct rdsib_legacy *legacy, struct run *run)
{
	if (!legacy->out.requests++)
		legacy->out.progress_at = run->now;
	run->unsignalled++;
}

static void queue_first(struct rdsib_legacy *legacy, struct run *run,
			struct rdsib_legacy_header *header)
{
	struct rdsib_fragment *fragment = first_waiting(legacy);
	struct rdsib_legacy_out *out = &legacy->out;
	struct rdsib_peer *peer = legacy->peer;

	if (header->seq)
		note_message(legacy, fragment, header, run->now);
	header->ack = legacy->in.ack;
	header->credits = credits_untold(legacy);
	if (out->ack_told != header->ack)
		out->ack_rode = fragment->kept;
	out->ack_told = header->ack;
	out->credits_told += header->credits;
	out->credits -= out->flow_control;

	rdsib_legacy_header_encode(fragment->span[0].data, header);
	rdsib_link_queue_frame(rdsib_legacy_link(legacy), fragment->span,
			       fragment->span[1].buf ? 2 : 1, fragment->len);
	list_move_tail(&fragment->node, fragment->kept ? &legacy->fragments.posted : &run->spent);
	trace_rdsib_frame_tx(&peer->key, header->seq, header->ack, fragment->len);
	rdsib_count(&peer->tally, tx_frames);
	run_count_request(legacy, run);
	if (!header->seq && !header->len)
		out->ack_behind = out->requests;
}

/* The last credit is kept for a packet that returns credits, or both ends could run dry. */
static bool has_credit(const struct rdsib_legacy *legacy)
{
	return !legacy->out.flow_control || legacy->out.credits > !credits_untold(legacy);
}

/* RDMA gets half of the window's free places, and every other time the odd one. */
static void run_move_steps(struct rdsib_legacy *legacy, struct run *run)
{
	u32 places = RDSIB_LEGACY_WINDOW - legacy->out.requests;

	legacy->out.odd_for_rdma ^= places % 2;
	places = (places + legacy->out.odd_for_rdma) / 2;
	while (places-- && rdsib_legacy_steps_move(legacy)) {
		run_count_request(legacy, run);
		run_signal_last(legacy, run);
	}
}

/*
 * Post all that is due. Linux's RDS looks at what has arrived only when a SEND solicits that, so
 * the last of each run does, and so does each that is signalled.
 */
void rdsib_legacy_send(struct rdsib_legacy *legacy, bool hanging_up, u64 now)
{
	struct run run = { now, RDSIB_WALK_BUDGET, 0, hanging_up, LIST_HEAD_INIT(run.spent) };
	struct rdsib_link *link = rdsib_legacy_link(legacy);
	struct rdsib_legacy_header header;
	bool more = true;

	run_move_steps(legacy, &run);
	while (more) {
		more = has_credit(legacy) && rdsib_legacy_reserve(legacy) &&
		       prepare_next(legacy, &run, &header);
		if (more)
			queue_first(legacy, &run, &header);
		if (run.unsignalled >= (more ? SIGNAL_EVERY : 1)) {
			rdsib_link_solicit_last(link);
			run_signal_last(legacy, &run);
		}
	}
	rdsib_link_post_queued(link);
	rdsib_fragments_free(&legacy->fragments, &run.spent);
	/* The far end asks for acks faster than they get there, so it has a backlog. */
	rdsib_link_set_lazy(link, legacy->out.ack_behind && !ack_due_at(legacy));
}

/* A sender waits for the ack of @seq. */
void rdsib_legacy_hurry(struct rdsib_legacy *legacy, u64 seq)
{
	legacy->out.ack_needed = max(legacy->out.ack_needed, min(seq, legacy->out.taken));
}

/* On a slow line acks come late behind a long run or RDMA, but completions show life too. */
void rdsib_legacy_completed(struct rdsib_peer *peer, u32 requests, u32 bytes)
{
	struct rdsib_legacy *legacy = rdsib_legacy_of(peer);

	legacy->out.requests -= requests;
	legacy->out.ack_behind -= min(legacy->out.ack_behind, requests);
	legacy->out.progress_at = rdsib_now();
	if (bytes >= RDSIB_LEGACY_FRAGMENT || legacy->steps.count)
		legacy->facts.heard_at = legacy->out.progress_at;
}

/* Take the ack and the credits of a header. Linux's RDS acks only what came on this link. */
enum rdsib_failure rdsib_legacy_acked(struct rdsib_legacy *legacy,
				      const struct rdsib_legacy_header *header)
{
	struct rdsib_legacy_out *out = &legacy->out;

	if (header->ack > out->posted)
		return RDSIB_FAIL_BAD_ACK;
	out->credits = min_t(u32, out->credits + header->credits, U16_MAX);
	if (header->ack <= out->acked)
		return RDSIB_OK;
	out->acked = header->ack;
	rdsib_count(&legacy->peer->tally, acks_by_frame);
	rdsib_fragments_acked(&legacy->fragments, out->acked);
	rdsib_outbox_acked(legacy->peer, out->acked);
	return RDSIB_OK;
}
