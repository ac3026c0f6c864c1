// SPDX-License-Identifier: GPL-2.0
/* Receives, and the control lane. The caller's credits keep every ring from overflowing. */

#include "rdma/private.h"

/* Soft-iWARP refuses requests while it is taking a connection down. */
static void post_failed(struct rdsib_link *link, int err)
{
	rdsib_link_fail(link, err == -ENOTCONN ? RDSIB_FAIL_DISCONNECTED : RDSIB_FAIL_TRANSPORT);
}

/* Post a chain. Returns false if the link has failed, now or before. */
bool rdsib_link_post(struct rdsib_link *link, enum rdsib_lane lane, const struct ib_send_wr *wr)
{
	const struct ib_send_wr *each;
	int err;

	lockdep_assert_held(link->lock);
	if (rdsib_link_failure(link))
		return false;
	for (each = wr; each; each = each->next)
		rdsib_count(link->tally, work_requests);
	err = rdsib_adapter_post_send(rdsib_qp(link, lane), wr, NULL);
	if (err)
		post_failed(link, err);
	return !err;
}

static struct ib_sge give_to_device(const struct rdsib_link *link, const struct rdsib_dma *dma,
				    u32 offset, u32 len)
{
	rdsib_dma_to_device(dma, offset, len);
	return (struct ib_sge) { dma->addr + offset, len, link->pd->local_dma_lkey };
}

/* An error fails the link. */
static int post_receive(struct rdsib_link *link, enum rdsib_lane lane, u64 wr_id,
			struct ib_sge sge)
{
	struct ib_recv_wr wr = { .wr_id = wr_id, .sg_list = &sge, .num_sge = 1 };
	int err = rdsib_adapter_post_recv(rdsib_qp(link, lane), &wr, NULL);

	if (err)
		post_failed(link, err);
	return err;
}

int rdsib_link_post_control_buffer(struct rdsib_link *link, u32 index)
{
	return post_receive(link, RDSIB_LANE_CONTROL, rdsib_wr_id(RDSIB_WORK_CONTROL_RECV, index),
			    give_to_device(link, &link->control_in, index * RDSIB_CONTROL_SIZE,
					   RDSIB_CONTROL_SIZE));
}

/* The link takes over the reference to @buf. Returns false if the link has failed. */
bool rdsib_link_post_buffer(struct rdsib_link *link, struct rdsib_buf *buf)
{
	struct rdsib_recv_slot *slot = &link->recv_slots[rdsib_ring_next(&link->receives)];

	slot->dma = rdsib_link_failure(link) ? NULL : rdsib_buf_map(link, buf, DMA_FROM_DEVICE);
	if (!slot->dma ||
	    post_receive(link, RDSIB_LANE_DATA, rdsib_wr_id(RDSIB_WORK_FRAME_RECV, 0),
			 give_to_device(link, slot->dma, 0, slot->dma->len))) {
		rdsib_buf_put(buf);
		return false;
	}
	slot->buf = buf;
	link->receives.count++;
	return true;
}

/* An iWARP adapter that has accepted a lane may send nothing on it until something arrives. */
static void post_first_data_request(struct rdsib_link *link)
{
	struct ib_rdma_wr empty = {
		.wr = { .wr_id = RDSIB_WORK_UNSIGNALLED, .opcode = IB_WR_RDMA_WRITE },
		.rkey = 1,	/* some adapters refuse key 0, even for no bytes */
	};

	rdsib_link_post(link, RDSIB_LANE_DATA, &empty.wr);
}

static void register_ack_word(struct rdsib_link *link)
{
	struct ib_reg_wr reg = {
		.wr = { .wr_id = RDSIB_WORK_UNSIGNALLED, .opcode = IB_WR_REG_MR },
		.mr = link->ack_mr,
		.key = link->ack_mr->rkey,
		.access = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE,
	};

	rdsib_link_post(link, RDSIB_LANE_CONTROL, &reg.wr);
}

/* Upcalls begin once the lock is dropped. A SEND posted after this follows the registration. */
void rdsib_link_start(struct rdsib_link *link, spinlock_t *lock, struct rdsib_tally *tally)
{
	link->tally = tally;
	WRITE_ONCE(link->lock, lock);
	link->next_timing = jiffies;
	if (link->ack_mr)
		register_ack_word(link);
	if (link->info.iwarp && !link->info.incoming)
		post_first_data_request(link);
	irq_poll_sched(&link->poller);
}

static bool timing_due(const struct rdsib_link *link)
{
	return !link->timed_at && time_after_eq(jiffies, link->next_timing);
}

/* Nothing is ahead of this request, so it may serve to measure the round trip. */
void rdsib_link_time_request(struct rdsib_link *link, u64 wr_id)
{
	if (!timing_due(link))
		return;
	link->timed_wr_id = wr_id;
	link->timed_at = ktime_get();
	link->next_timing = jiffies + HZ / 2;
}

static u32 control_offset(const struct rdsib_link *link)
{
	return rdsib_ring_next(&link->controls) * RDSIB_CONTROL_SIZE;
}

/* Returns where to write the next control packet, or NULL if it has to wait for a completion. */
struct rdsib_wire_control *rdsib_link_control_slot(struct rdsib_link *link)
{
	if (link->controls.count == link->controls.size || rdsib_link_failure(link))
		return NULL;
	return link->control_out.cpu + control_offset(link);
}

/* A completion every half ring frees the slots before it. Its wr_id says how many. */
static void post_control_slot(struct rdsib_link *link, struct ib_send_wr *wr, u32 len)
{
	struct ib_sge sge = { (uintptr_t)link->control_out.cpu + control_offset(link), len };
	bool all_completed = link->controls.count == link->unsignalled;
	bool timed = all_completed && timing_due(link);

	if (all_completed)
		link->controls_moved_at = jiffies;
	if (len <= link->control_inline)
		wr->send_flags = IB_SEND_INLINE;
	else
		sge = give_to_device(link, &link->control_out, control_offset(link), len);
	link->keys.fenced = false;
	wr->sg_list = &sge;
	wr->num_sge = 1;
	wr->wr_id = RDSIB_WORK_UNSIGNALLED;
	link->controls.count++;
	if (++link->unsignalled >= link->controls.size / 2 || timed) {
		wr->wr_id = rdsib_wr_id(RDSIB_WORK_CONTROL_SEND, link->unsignalled);
		wr->send_flags |= IB_SEND_SIGNALED;
		link->unsignalled = 0;
	}
	if (timed)
		rdsib_link_time_request(link, wr->wr_id);
	rdsib_link_post(link, RDSIB_LANE_CONTROL, wr);
}

/* Returns how long a control packet, or an empty write, has waited for the peer's adapter. */
u32 rdsib_link_control_delay_ms(const struct rdsib_link *link)
{
	unsigned long now = jiffies, delay = 0;

	if (link->controls.count != link->unsignalled)
		delay = now - link->controls_moved_at;
	if (!list_empty(&link->sends.lingering))
		delay = max(delay, now - link->sends.lingering_since);
	return jiffies_to_msecs(delay);
}

/* Send what the caller wrote into rdsib_link_control_slot(). */
void rdsib_link_send_control(struct rdsib_link *link, size_t len)
{
	struct ib_send_wr wr = { .opcode = IB_WR_SEND };

	post_control_slot(link, &wr, len);
}

/* This too takes the control slot, which must be free. */
void rdsib_link_write_ack(struct rdsib_link *link, const struct rdsib_wire_ack_word *word,
			  u64 addr, u32 rkey)
{
	struct ib_rdma_wr write = {
		.wr.opcode = IB_WR_RDMA_WRITE,
		.remote_addr = addr,
		.rkey = rkey,
	};

	memcpy(link->control_out.cpu + control_offset(link), word, sizeof(*word));
	post_control_slot(link, &write.wr, sizeof(*word));
}

/* The CPU never writes the word, so it need not be handed back to the device. */
void rdsib_link_read_ack(struct rdsib_link *link, struct rdsib_wire_ack_word *word)
{
	const struct rdsib_wire_ack_word *shared = link->ack_word.cpu;

	rdsib_dma_to_cpu(&link->ack_word, 0, sizeof(*word));
	word->ack = READ_ONCE(shared->ack);
	word->complement = READ_ONCE(shared->complement);
}
