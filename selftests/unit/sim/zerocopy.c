// SPDX-License-Identifier: GPL-2.0
/*
 * Zero-copy sends. A program overwrites the payload as soon as it has the completion, so one that
 * comes early shows in the ledger as a message that is not whole.
 */

#include "sim/ledger.h"

#define OVERWRITTEN	0xdd
/* This is enough for a link's teardown, and for the unpinning that follows it. */
#define RELEASE_NS	(500 * MS)

/* It lasts as long as the world. */
struct zerocopy {
	struct list_head node;
	struct message *message;
	u8 *memory;			/* NULL if the payload is where it cannot be pinned */
	const struct page *pages;
	u32 size;
	bool completed;
	bool crashed;			/* so nobody will unpin its pages */
};

static struct list_head sends;

void zerocopy_begin(void)
{
	INIT_LIST_HEAD(&sends);
}

static bool is_pinned(const struct zerocopy *send)
{
	for (u32 i = 0; i < DIV_ROUND_UP(send->size, PAGE_SIZE); i++)
		if (send->pages[i].pins)
			return !send->crashed;
	return false;
}

/* The payload becomes two vectors, which may be empty, and may or may not be adjacent. */
static void move_to_pages(struct zerocopy *send, struct node_message *call)
{
	u32 len = send->message->len, first = sim_one_in(2) ? len : sim_below(len);
	u32 offset = sim_one_in(2) ? 0 : sim_below(PAGE_SIZE);
	u32 gap = sim_one_in(2) ? 0 : sim_below(PAGE_SIZE);
	u8 *start;

	send->size = offset + len + gap;
	send->memory = sim_user_pages(sim_host, send->size);
	send->pages = sim_user_page(sim_host, send->memory);
	start = send->memory + offset;
	memcpy(start, call->parts[0].iov_base, call->parts[0].iov_len);
	memcpy(start + call->parts[0].iov_len, call->parts[1].iov_base, call->parts[1].iov_len);
	memmove(start + first + gap, start + first, len - first);
	memset(start + first, OVERWRITTEN, gap);
	call->parts[0] = (struct kvec) { start, first };
	call->parts[1] = (struct kvec) { start + first + gap, len - first };
}

/* @call describes the message already. The completion's cookie is the message's number. */
void zerocopy_prepare(struct message *message, struct node_message *call)
{
	struct zerocopy *send = sim_alloc(NULL, sizeof(*send), __GFP_ZERO);

	send->message = message;
	list_add_tail(&send->node, &sends);
	node_add_cmsg(call, RDS_CMSG_ZCOPY_COOKIE, &message->id, sizeof(message->id));
	if (message->len >= PAGE_SIZE && !sim_one_in(16))
		move_to_pages(send, call);
}

static struct zerocopy *find_send(const struct program *program, u32 cookie)
{
	struct zerocopy *send;

	list_for_each_entry_reverse(send, &sends, node)
		if (send->message->id == cookie && send->message->from == program)
			return send;
	sim_fail("a zero-copy send completes that the socket never made");
}

void zerocopy_completed(const struct program *program, u32 cookie)
{
	struct zerocopy *send = find_send(program, cookie);

	sim_trace("has the completion of message %u", cookie);
	sim_require(!xchg(&send->completed, true), "message %u completes twice", cookie);
	sim_require(send->message->state != MESSAGE_REFUSED, "message %u is refused, and completes",
		    cookie);
	sim_require(!is_pinned(send), "message %u stays pinned after its completion", cookie);
	if (send->memory)
		memset(send->memory, OVERWRITTEN, send->size);
}

static void require_released(void *arg)
{
	const struct zerocopy *send = arg;

	sim_require(!is_pinned(send), "message %u stays pinned long after its cancel",
		    send->message->id);
}

/*
 * The program has cancelled what it had sent to @to, or with NULL to all, by @begun_at. Within
 * the timeout its link has an ack or is down, unless packets are late or memory is short.
 */
void zerocopy_cancelled(const struct program *program, const struct endpoint *to, u64 begun_at)
{
	u64 timeout = node_tunables(sim_host)->peer_timeout_ms * MS;
	struct zerocopy *send;

	if (planned(FAULT(DELAY) | FAULT(MEMORY)))
		return;
	list_for_each_entry(send, &sends, node) {
		const struct message *message = send->message;

		if (message->from == program && message->state == MESSAGE_ACCEPTED &&
		    message->sent_at < begun_at && is_pinned(send) &&
		    (!to || (message->to == to && message->port == to->name.port)))
			sim_event_at(sim_now + timeout + RELEASE_NS, NULL, require_released, send);
	}
}

void zerocopy_crash(const struct node *node)
{
	struct zerocopy *send;

	list_for_each_entry(send, &sends, node)
		send->crashed |= send->message->from->home == node;
}

/* Returns a message that is still pinned, or whose completion an open socket has yet to get. */
const struct message *zerocopy_outstanding(void)
{
	const struct zerocopy *send;

	list_for_each_entry(send, &sends, node) {
		const struct message *message = send->message;

		if (is_pinned(send) || (!send->completed && message->state == MESSAGE_ACCEPTED &&
					message->from->state == PROGRAM_OPEN))
			return message;
	}
	return NULL;
}

/* A completion can come while its send is under way, and the send must then succeed. */
void zerocopy_audit(void)
{
	const struct zerocopy *send;

	list_for_each_entry(send, &sends, node)
		sim_require(!send->completed || send->message->state != MESSAGE_REFUSED,
			    "message %u is refused, and completes", send->message->id);
}
