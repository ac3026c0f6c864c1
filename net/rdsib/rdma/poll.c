// SPDX-License-Identifier: GPL-2.0
/*
 * Completions. The core's poller has no end-of-batch hook, and that is where
 * acks, credits and new frames are best sent, so a link has its own.
 */

#include "rdma/private.h"

static void control_received(struct rdsib_link *link, u32 index, u32 len)
{
	u32 offset = index * RDSIB_CONTROL_SIZE;

	rdsib_dma_to_cpu(&link->control_in, offset, RDSIB_CONTROL_SIZE);
	rdsib_upcalls->control(link->owner, link->control_in.cpu + offset, len);
	rdsib_link_post_control_buffer(link, index);
}

/* A frame that does not match its tag is passed up with no length, and so fails the link. */
static void frame_received(struct rdsib_link *link, const struct ib_wc *wc)
{
	struct rdsib_recv_slot slot = link->recv_slots[rdsib_ring_pop(&link->receives, 1)];
	u32 len = wc->opcode == IB_WC_RECV ? wc->byte_len : 0;

	rdsib_dma_to_cpu(slot.dma, 0, len);
	if (wc->wc_flags & IB_WC_WITH_IMM &&
	    wc->ex.imm_data != rdsib_frame_tag((const void *)slot.buf->data, len))
		len = 0;
	rdsib_buf_unposted(link, slot.buf);
	link->upcalls->frame(link->owner, slot.buf, len);
	rdsib_buf_put(slot.buf);
}

static enum rdsib_failure failure_of(struct rdsib_link *link, const struct ib_wc *wc)
{
	bool control = (u8)wc->wr_id == RDSIB_WORK_CONTROL_RECV;

	switch (wc->status) {
	case IB_WC_LOC_LEN_ERR:
		return control ? RDSIB_FAIL_BAD_CONTROL : RDSIB_FAIL_BAD_FRAME;
	case IB_WC_RNR_RETRY_EXC_ERR:
		rdsib_count(link->tally, rnr_errors);
		return RDSIB_FAIL_BAD_CREDIT;
	case IB_WC_RETRY_EXC_ERR:
		return RDSIB_FAIL_STUCK;
	case IB_WC_REM_ACCESS_ERR:
		link->info.access_refused = true;
		return RDSIB_FAIL_TRANSPORT;
	case IB_WC_WR_FLUSH_ERR:
		/* On iWARP a disconnection flushes the queues before rdma_cm tells of it. */
		return link->info.iwarp || READ_ONCE(link->hung_up) ? RDSIB_FAIL_DISCONNECTED :
								      RDSIB_FAIL_TRANSPORT;
	default:
		return RDSIB_FAIL_TRANSPORT;
	}
}

static void complete_one(struct rdsib_link *link, const struct ib_wc *wc)
{
	u32 value = wc->wr_id >> RDSIB_WORK_BITS;

	if (unlikely(wc->status != IB_WC_SUCCESS)) {
		rdsib_link_fail(link, failure_of(link, wc));
		return;
	}
	if (unlikely(link->timed_at) && wc->wr_id == link->timed_wr_id) {
		link->info.rtt_us = max_t(s64, ktime_us_delta(ktime_get(), link->timed_at), 1);
		link->timed_at = 0;
	}

	switch ((u8)wc->wr_id) {
	case RDSIB_WORK_CONTROL_RECV:
		/* An RDMA write with immediate data takes a buffer, and leaves it unfilled. */
		control_received(link, value, wc->opcode == IB_WC_RECV ? wc->byte_len : 0);
		break;
	case RDSIB_WORK_FRAME_RECV:
		frame_received(link, wc);
		break;
	case RDSIB_WORK_CONTROL_SEND:
		rdsib_ring_pop(&link->controls, value);
		link->controls_moved_at = jiffies;
		break;
	case RDSIB_WORK_DATA_SEND:
		rdsib_sends_completed(link);
		break;
	case RDSIB_WORK_EMPTY_WRITE:
		rdsib_sends_empty_write_completed(link);
		break;
	case RDSIB_WORK_REGISTER:
		link->keys.requests -= value;
		break;
	case RDSIB_WORK_INVALIDATE:
		rdsib_key_invalidated(link);
		break;
	}
}

static int poll_batch(struct rdsib_link *link)
{
	int count = rdsib_adapter_poll_cq(link->cq, RDSIB_POLL_BATCH, link->wc);
	int i;

	if (count < 0)
		rdsib_link_fail(link, RDSIB_FAIL_TRANSPORT);
	if (count <= 0)
		return 0;

	spin_lock(link->lock);
	for (i = 0; i < count && !rdsib_link_failure(link); i++) {
		complete_one(link, &link->wc[i]);
		/* A long frame can hold hundreds of messages, so senders get a turn after each. */
		if (link->wc[i].wr_id == RDSIB_WORK_FRAME_RECV && link->wc[i].byte_len > SZ_4K) {
			spin_unlock(link->lock);
			spin_lock(link->lock);
		}
	}
	if (!rdsib_link_failure(link)) {
		rdsib_count_n(link->tally, completions, count);
		link->upcalls->batch_done(link->owner);
	}
	spin_unlock(link->lock);
	return count;
}

int rdsib_poll(struct irq_poll *poller, int budget)
{
	struct rdsib_link *link = container_of(poller, struct rdsib_link, poller);
	int done = 0, count;

	do {
		count = poll_batch(link);
		done += count;
	} while (count == RDSIB_POLL_BATCH && done < budget);
	if (done >= budget)
		return done;

	irq_poll_complete(poller);
	if (!rdsib_link_failure(link) &&
	    ib_req_notify_cq(link->cq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS) > 0)
		irq_poll_sched(poller);
	return done;
}

/* Before the link starts, the queue is armed only to wait for the peer's first packet. */
void rdsib_poll_wake(struct ib_cq *cq, void *context)
{
	struct rdsib_link *link = context;

	if (likely(READ_ONCE(link->lock)))
		irq_poll_sched(&link->poller);
	else if (atomic_xchg(&link->unheard, 0))
		rdsib_link_advance(link);
}

/*
 * While a backlog arrives, completions may gather until a worker has had its turn. That makes
 * batches longer, and leaves the readers their share of the CPU. Only a dialect's link can ask.
 */
void rdsib_link_set_lazy(struct rdsib_link *link, bool lazy)
{
	WRITE_ONCE(link->lazy, lazy);
}

void rdsib_poll_wake_lazily(struct ib_cq *cq, void *context)
{
	struct rdsib_link *link = context;

	if (READ_ONCE(link->lazy))
		schedule_work(&link->lazy_poll);
	else
		rdsib_poll_wake(cq, context);
}

void rdsib_poll_work(struct work_struct *work)
{
	local_bh_disable();
	irq_poll_sched(&container_of(work, struct rdsib_link, lazy_poll)->poller);
	local_bh_enable();
}
