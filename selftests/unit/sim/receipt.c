// SPDX-License-Identifier: GPL-2.0
/* A receipt comes once. Its status needs a cause, and binds the ledger from then on. */

#include "sim/presence.h"

void receipt_ask(struct message *message, struct node_message *call)
{
	struct rdsib_receipt_args args = {
		RECEIPT_TOKEN | message->id, sim_one_in(4) ? 0 : RDSIB_RECEIPT_NOTIFY_ME
	};

	node_add_cmsg(call, RDSIB_CMSG_RECEIPT, &args, sizeof(args));
	if (args.flags)
		message->receipt = RECEIPT_ALWAYS;
	else if (message->from->recverr)
		message->receipt = RECEIPT_ON_FAILURE;
}

static bool may_be_unsupported(const struct message *message)
{
	return message->to->address == FLOATING ||
	       presence_is_unsupported(message->from, message->to->address);
}

static bool status_is_explained(const struct message *message, int status)
{
	switch (status) {
	case RDS_RDMA_SUCCESS:
		return message->port != EMPTY_PORT &&
		       (message->to->address == FLOATING || !may_be_unsupported(message) ||
			message->from->endpoint->address == FLOATING);
	case RDS_RDMA_REMOTE_ERROR:
		return message->causes & CAUSE_NO_PORT;
	case RDS_RDMA_CANCELED:
		return message->causes & CAUSE_CANCEL;
	case RDS_RDMA_DROPPED:
		return message->causes & (CAUSE_CANCEL | CAUSE_SESSION);
	default:
		return status == RDS_RDMA_OTHER_ERROR && may_be_unsupported(message);
	}
}

static void take_group_status(const struct group_send *send, int status)
{
	bool cancelled = false;

	for_each_leg(leg, send) {
		cancelled |= leg->causes & CAUSE_CANCEL;
		leg->queued = status == RDS_RDMA_SUCCESS;
	}
	sim_require(status == RDS_RDMA_SUCCESS || (status == RDS_RDMA_DROPPED && cancelled),
		    "nothing explains status %d of message %u", status, send->first->id);
}

void receipt_status(const struct program *program, const struct rds_rdma_notify *notify)
{
	struct message *message = ledger_find(notify->user_token & ~RECEIPT_TOKEN);
	int status = notify->status;
	u32 id = message->id;

	sim_trace("has receipt %d for message %u", status, id);
	sim_require(message->from == program && message->state != MESSAGE_REFUSED &&
		    message->receipt >= (status ? RECEIPT_ON_FAILURE : RECEIPT_ALWAYS),
		    "message %u has a receipt that is not due", id);
	sim_require(!xchg(&message->has_receipt, true), "message %u has two receipts", id);
	totals->receipts[status % ARRAY_SIZE(totals->receipts)]++;
	if (message->group) {
		take_group_status(message->group, status);
		return;
	}
	sim_require(status_is_explained(message, status),
		    "nothing explains status %d of message %u", status, id);
	if (message->port == PING_PORT)
		return;
	message->queued = status == RDS_RDMA_SUCCESS;
	message->undelivered = status == RDS_RDMA_REMOTE_ERROR || status == RDS_RDMA_CANCELED;
	sim_require(!message->undelivered || !message->read,
		    "message %u arrives, and its receipt says that it did not", id);
}

/* Where only failures are told, silence says that a socket took the message. */
bool receipt_is_awaited(const struct message *message)
{
	if (!message->receipt || message->has_receipt || message->state != MESSAGE_ACCEPTED ||
	    message->from->state != PROGRAM_OPEN)
		return false;
	return message->receipt == RECEIPT_ALWAYS ||
	       (!message->group && message->port != PING_PORT && !message->read &&
		!(message->excuses & ~EXCUSE_COUNTED));
}
