// SPDX-License-Identifier: GPL-2.0
/*
 * A line has a queue for each power of two of the message's length, and the queues
 * take turns. So a message waits for those of about its own length, and for only
 * one of each other kind.
 */

#include "session/flow.h"
#include "session/line.h"

/* Both lines span six powers of two. The shortest queue takes all that is below it. */
#define SHORTEST_QUEUE	(RDSIB_STANDING_GRANT >> (RDSIB_LINE_QUEUES - 1))

void rdsib_line_init(struct rdsib_line *line)
{
	int i;

	for (i = 0; i < RDSIB_LINE_QUEUES; i++)
		INIT_LIST_HEAD(&line->queues[i]);
}

static void pass_turn(struct rdsib_line *line)
{
	line->turn = (line->turn + 1) % RDSIB_LINE_QUEUES;
}

/* The flow that is served next, or NULL. It stays first until it leaves. */
struct rdsib_flow *rdsib_line_first(struct rdsib_line *line)
{
	if (!line->count)
		return NULL;
	while (list_empty(&line->queues[line->turn]))
		pass_turn(line);
	return list_first_entry(&line->queues[line->turn], struct rdsib_flow, grant_node);
}

/* The flow's first message is @len bytes long. A flow that is in line keeps its place. */
void rdsib_line_join(struct rdsib_line *line, struct rdsib_flow *flow, u32 len)
{
	u32 queue = order_base_2(DIV_ROUND_UP(len, SHORTEST_QUEUE)) % RDSIB_LINE_QUEUES;

	if (flow->line)
		return;
	flow->line = line;
	list_add_tail(&flow->grant_node, &line->queues[queue]);
	if (!line->count++)
		line->turn = queue;
}

void rdsib_line_leave(struct rdsib_flow *flow)
{
	struct rdsib_line *line = flow->line;

	if (!line)
		return;
	if (flow == rdsib_line_first(line))
		pass_turn(line);
	list_del_init(&flow->grant_node);
	line->count--;
	flow->line = NULL;
}
