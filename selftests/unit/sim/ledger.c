// SPDX-License-Identifier: GPL-2.0
/* The fate of every message, seen from outside both nodes. */

#include "sim.h"

struct message *ledger_add(struct node *sender, u8 type, u8 flow, u32 length)
{
	struct message *message;

	if (world.message_count == MAX_MESSAGES)
		return NULL;
	message = &world.messages[world.message_count++];
	*message = (struct message) {
		.sender = sender, .type = type, .flow = flow, .length = length,
	};
	return message;
}

void ledger_arrive(const struct node *receiver, struct message *message)
{
	const struct message **latest =
		&world.latest[receiver - world.nodes][message->sender - world.nodes][message->flow];

	require(!message->arrived, "a message arrives at most once");
	require(!message->cancelled, "a cancelled message does not arrive");
	require(!*latest || *latest < message, "messages arrive in order");
	*latest = message;
	message->arrived = true;
	took(arrived);
}

void ledger_ack(struct message *message)
{
	require(message->arrived, "an acked message has arrived");
	message->acked = true;
}

void ledger_doubt(struct message *message)
{
	require(world.amnesia, "only a real restart puts a message in doubt");
	message->in_doubt = true;
	took(in_doubt);
}

/* Whether each message, but for those to one port, is acked or reported as dropped. */
bool ledger_settled(int except_port)
{
	for (u32 i = 0; i < world.message_count; i++) {
		const struct message *message = &world.messages[i];

		if (!message->acked && !message->cancelled && !message->in_doubt &&
		    message->flow % PORTS != except_port)
			return false;
	}
	return true;
}
