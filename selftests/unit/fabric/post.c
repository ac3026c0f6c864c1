// SPDX-License-Identifier: GPL-2.0
/* Work requests, as in rdma/post.c. A ring that would overflow there ends the seed here. */

#include "fabric/private.h"

void rdsib_link_start(struct rdsib_link *link, spinlock_t *lock, struct rdsib_tally *tally)
{
	lockdep_assert_held(lock);
	sim_require(rdsib_link_established(link) && !link->lock, "a link is started out of turn");
	sim_trace("starts link %04llx", link->setup.request.link_id >> 48);
	link->lock = lock;
	link->tally = tally;
	link->next_timing = jiffies;
	fabric_poll_soon(link);
}

/* A buffer's first use maps it. Returns false once that has failed the link. */
static bool map_buffer(struct rdsib_link *link, struct rdsib_buf *buf)
{
	if (likely(!buf->fresh))
		return true;
	if (sim_allocation_fails(sizeof(*buf))) {
		rdsib_link_fail(link, RDSIB_FAIL_NO_MEMORY);
		return false;
	}
	buf->fresh = false;
	rdsib_count(link->tally, buffer_allocs);
	rdsib_count(link->tally, dma_maps);
	return true;
}

bool rdsib_link_post_buffer(struct rdsib_link *link, struct rdsib_buf *buf)
{
	struct request *request;

	lockdep_assert_held(link->lock);
	if (link->failure || !map_buffer(link, buf)) {
		rdsib_buf_put(buf);
		return false;
	}
	sim_require(link->receives++ < link->setup.data_ring, "the receive ring overflows");
	sim_require(refcount_read(&buf->refs) == 1, "a buffer in use is posted to be filled");
	request = fabric_request_alloc(sim_host, RECEIVED_FRAME, 0);
	request->spans[request->span_count++].buf = buf;
	list_add_tail(&request->node, &link->buffers);
	return true;
}

struct rdsib_wire_control *rdsib_link_control_slot(struct rdsib_link *link)
{
	lockdep_assert_held(link->lock);
	if (link->controls == link->setup.control_window || link->failure)
		return NULL;
	return &link->control_out;
}

/* A completion every half ring frees the slots before it, and one is asked for twice a second. */
static void post_control_slot(struct rdsib_link *link, struct request *request)
{
	bool all_completed = link->controls == link->unsignalled;
	bool timed = all_completed && (long)(jiffies - link->next_timing) >= 0;

	sim_require(link->controls++ < link->setup.control_window, "the control ring overflows");
	if (all_completed)
		link->controls_moved_at = jiffies;
	if (++link->unsignalled >= link->setup.control_window / 2 || timed)
		request->slots = xchg(&link->unsignalled, 0);
	if (timed)
		link->next_timing = jiffies + HZ / 2;
	fabric_adapter_post(link, RDSIB_LANE_CONTROL, request);
}

u32 rdsib_link_control_delay_ms(const struct rdsib_link *link)
{
	lockdep_assert_held(link->lock);
	if (link->controls == link->unsignalled)
		return 0;
	return jiffies64_to_msecs(jiffies - link->controls_moved_at);
}

void rdsib_link_send_control(struct rdsib_link *link, size_t len)
{
	struct request *request = fabric_request_alloc(sim_host, REQUEST_CONTROL, len);

	sim_require(len <= sizeof(link->control_out), "a control packet overflows its slot");
	memcpy(request->data, &link->control_out, len);
	post_control_slot(link, request);
}

void rdsib_link_write_ack(struct rdsib_link *link, const struct rdsib_wire_ack_word *word,
			  u64 addr, u32 rkey)
{
	struct request *request = fabric_request_alloc(sim_host, REQUEST_ACK_WORD, sizeof(*word));

	memcpy(request->data, word, sizeof(*word));
	request->addr = addr;
	request->rkey = rkey;
	post_control_slot(link, request);
}

void rdsib_link_read_ack(struct rdsib_link *link, struct rdsib_wire_ack_word *word)
{
	lockdep_assert_held(link->lock);
	*word = link->ack_word;
}

bool rdsib_link_tidy(struct rdsib_link *link)
{
	lockdep_assert_held(link->lock);
	return false;
}

int rdsib_link_reserve(struct rdsib_link *link)
{
	lockdep_assert_held(link->lock);
	if (link->sends == link->setup.data_window || link->draining || link->failure)
		return -EBUSY;
	link->reserved = link->reserved || !sim_allocation_fails(512);
	return link->reserved ? 0 : -ENOMEM;
}

struct request *fabric_queue_request(struct rdsib_link *link, enum request_kind kind, u32 data)
{
	struct request *request = fabric_request_alloc(sim_host, kind, data);

	lockdep_assert_held(link->lock);
	sim_require(xchg(&link->reserved, false), "a request is queued with no slot");
	link->sends++;
	list_add_tail(&request->node, &link->chain);
	return request;
}

static bool map_span(struct rdsib_link *link, const struct rdsib_span *span)
{
	struct rdsib_buf *buf = span->buf;

	if (rdsib_buf_is_lent(buf)) {
		rdsib_count_n(link->tally, tx_bytes_lent, span->len);
		return true;
	}
	sim_require(span->data >= buf->data && span->data + span->len <= buf->data + buf->pool->size,
		    "a span leaves its buffer");
	return map_buffer(link, buf);
}

void rdsib_link_queue_frame(struct rdsib_link *link, const struct rdsib_span *spans, int count,
			    u32 len)
{
	bool copied = count == 1 && len <= link->info.max_inline;
	struct request *request = fabric_queue_request(link, REQUEST_FRAME, copied ? len : 0);

	sim_require(count > 0 && count <= link->info.max_sges, "a frame has %d spans", count);
	if (copied) {
		memcpy(request->data, spans->data, len);
		return;
	}
	link->through_last_gather = link->sends;
	for (int i = 0; i < count && map_span(link, &spans[i]); i++) {
		request->spans[request->span_count++] = spans[i];
		request->len += spans[i].len;
		rdsib_buf_get(spans[i].buf);
	}
	sim_require(link->failure || request->len == len, "a frame's spans do not add up");
}

void rdsib_link_signal_last(struct rdsib_link *link)
{
	sim_require(!list_empty(&link->chain), "a request is signalled after it was posted");
	list_last_entry(&link->chain, struct request, node)->signalled = true;
}

void rdsib_link_solicit_last(struct rdsib_link *link)
{
	struct request *last = list_last_entry(&link->chain, struct request, node);

	sim_require(!list_empty(&link->chain) && last->kind == REQUEST_FRAME,
		    "what is solicited is not a queued SEND");
	last->solicited = true;
}

void rdsib_link_post_queued(struct rdsib_link *link)
{
	struct request *request, *next;

	list_for_each_entry_safe(request, next, &link->chain, node) {
		list_del(&request->node);
		fabric_adapter_post(link, RDSIB_LANE_DATA, request);
	}
}

/* The fabric's polls come after a random delay anyway. */
void rdsib_link_set_lazy(struct rdsib_link *link, bool lazy)
{
}
