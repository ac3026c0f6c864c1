// SPDX-License-Identifier: GPL-2.0
/* Each result from the node must answer a request, and succeed only on memory that is lent. */

#include "fuzz/fuzz.h"

/* Once there are more than this, nothing is checked. */
#define MAX_REQUESTS	2048

struct sent_request {
	struct rdsib_wire_op op;
	struct area *area;		/* NULL if the node must refuse */
	const struct raw_link *link;	/* NULL for a framed step, which outlives links */
	bool answered;
};

static struct sent_request requests[MAX_REQUESTS];
static u32 request_count;

#define for_each_request(at) \
	for (struct sent_request *at = requests; at < requests + request_count; at++)

void requests_begin(void)
{
	request_count = 0;
}

void request_note(const struct raw_link *link, const struct rdsib_wire_op *op)
{
	struct sent_request request = { *op, area_permitting(op), link };

	if (request_count < MAX_REQUESTS)
		requests[request_count++] = request;
}

/* A replayed frame brings the same step again. */
void request_note_step(const struct rdsib_wire_op *op)
{
	if (op->kind == RDSIB_OP_READ)
		bound_add_read(be32_to_cpu(op->rdma.length));
	for_each_request(request)
		if (!request->link && !memcmp(&request->op, op, sizeof(*op)))
			return;
	request_note(NULL, op);
}

/* Returns whether a message that follows the step may arrive. The node keeps only low bits. */
bool request_may_have_succeeded(u32 id)
{
	for_each_request(request)
		if (!request->link && request->area &&
		    (be32_to_cpu(request->op.id) - id) % RDSIB_MAX_STEPS == 0)
			return true;
	return request_count == MAX_REQUESTS;
}

static struct sent_request *oldest_unanswered(const struct raw_link *link)
{
	for_each_request(request)
		if (request->link == link && !request->answered)
			return request;
	return NULL;
}

static bool is_asked_elsewhere(const struct raw_link *link, __be32 id)
{
	for_each_request(request)
		if (request->link != link && request->op.id == id)
			return true;
	return false;
}

static bool allows(const struct sent_request *request, u32 datalen)
{
	const struct rdsib_wire_op *op = &request->op;

	return request->area &&
	       datalen <= (op->kind == RDSIB_OP_READ ? be32_to_cpu(op->rdma.length) : 0);
}

/*
 * Such a result can come in pieces, or again on the next link, and a patch can give two requests
 * one id. It can also come after later results of another session, so only a last use counts.
 */
static void check_lasting_success(__be32 id, u32 datalen)
{
	struct sent_request *allowed = NULL;
	u32 namesakes = 0;

	for_each_request(request) {
		namesakes += request->op.id == id;
		if (request->op.id == id && allows(request, datalen))
			allowed = request;
	}
	sim_require(allowed, "the node does a step on memory that is not lent to the peer");
	if (namesakes == 1 && !xchg(&allowed->answered, true) &&
	    (rdsib_op_is_atomic(allowed->op.kind) || !allowed->op.rdma.rest))
		area_used(allowed->area, &allowed->op);
}

/* The result has come on @link, by either lane, with @datalen bytes of a framed read. */
void request_check_result(const struct raw_link *link, const struct rdsib_wire_result *result,
			  u32 datalen)
{
	struct sent_request *oldest = oldest_unanswered(link);

	sim_require(!result->refused || !datalen, "a refusal brings data");
	if (request_count == MAX_REQUESTS)
		return;
	if (oldest && oldest->op.id == result->id)
		oldest->answered = true;
	if (is_asked_elsewhere(link, result->id)) {
		if (!result->refused)
			check_lasting_success(result->id, datalen);
		return;
	}
	sim_require(oldest, "a result answers no request");
	sim_require(oldest->answered, "the node answers out of order");
	sim_require(!datalen, "the result of a step that moves by RDMA brings data");
	if (!result->refused)
		area_used(oldest->area, &oldest->op);
}
