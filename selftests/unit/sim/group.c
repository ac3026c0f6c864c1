// SPDX-License-Identifier: GPL-2.0
/* Who is in which group, and what each member is told of the others. */

#include "sim/presence.h"

struct rdsib_endpoint group_name(int group)
{
	return node_group(group, world.plan.v6);
}

static struct endpoint *endpoint_named(const struct rdsib_endpoint *name)
{
	for_each_endpoint(endpoint)
		if (endpoint->name.port == name->port &&
		    ipv6_addr_equal(&endpoint->name.addr, &name->addr))
			return endpoint;
	sim_fail("a member is on port %u, which nobody has", name->port);
}

static struct view *view_of(const struct program *program, const struct endpoint *other)
{
	return &program->views[other - world.endpoints];
}

/* Nobody is listed if the socket is in no group, or has no memory. */
void group_list(struct program *program, bool listed[MAX_ENDPOINTS])
{
	struct rdsib_member members[MAX_ENDPOINTS];
	struct socket *sock = &program->sock;
	int len = sizeof(members);
	int err = sock->ops->getsockopt(sock, SOL_RDS, RDSIB_MEMBERS, (char *)members, &len);

	sim_require(!err || err == -ENOENT || (err == -ENOMEM && sim_host->failed_allocations),
		    "a list of members gives %d", err);
	memset(listed, 0, MAX_ENDPOINTS);
	for (int i = 0; !err && i < len / (int)sizeof(*members); i++) {
		struct rdsib_endpoint name = { .port = ntohs(members[i].port) };
		const struct endpoint *other;

		memcpy(&name.addr, members[i].addr, sizeof(name.addr));
		other = endpoint_named(&name);
		sim_require(other != program->endpoint &&
			    other->group == program->endpoint->group &&
			    !xchg(&listed[other - world.endpoints], true),
			    "port %u is wrongly listed as a member", name.port);
	}
}

/* Returns the program on @endpoint, if it is in its group and is not on its way out. */
static struct program *member_on(const struct endpoint *endpoint)
{
	struct program *program = endpoint->program;
	const struct tenure *tenure = program ? program->tenure : NULL;

	return tenure && tenure->joined && !tenure->ending ? program : NULL;
}

static void require_neighbours_known(struct program *program)
{
	bool listed[MAX_ENDPOINTS];

	if (planned(FAULT(MEMORY) | FAULT(LIMITS) | FAULT(MOVE) | FAULT(EVICT) | FAULT(CLOSE)))
		return;
	group_list(program, listed);
	for_each_endpoint(endpoint) {
		const struct program *other = member_on(endpoint);

		sim_require(!other || other == program || other->home != program->home ||
			    endpoint->group != program->endpoint->group ||
			    other->joined_at >= program->tenure->begun_at ||
			    listed[endpoint - world.endpoints],
			    "a new member misses its neighbour %u", endpoint->name.port);
	}
}

void group_join(struct program *program)
{
	struct tenure *tenure = sim_alloc(NULL, sizeof(*tenure), 0);
	struct endpoint *endpoint = program->endpoint;
	struct rdsib_endpoint name = group_name(endpoint->group);

	*tenure = (struct tenure) { endpoint->tenure, program, sim_now, SIM_NEVER };
	endpoint->tenure = tenure;
	program->tenure = tenure;
	if (presence_set(program, RDSIB_JOIN, &name)) {
		group_end_tenure(program, true);
		return;
	}
	tenure->joined = true;
	program->joined_at = sim_now;
	require_neighbours_known(program);
}

/* The call that ends it has begun, or is @over. */
void group_end_tenure(struct program *program, bool over)
{
	if (!program->tenure)
		return;
	program->tenure->ending = true;
	if (over)
		xchg(&program->tenure, NULL)->ended_at = sim_now;
}

void group_lose_track(struct program *program)
{
	for_each_endpoint(other)
		view_of(program, other)->up = false;
}

void group_leave(struct program *program)
{
	struct rdsib_endpoint name = group_name(program->endpoint->group);

	program->tenure->left = true;
	group_end_tenure(program, false);
	sim_require(!presence_set(program, RDSIB_LEAVE, &name), "a member cannot leave");
	presence_read_events(program);
	group_end_tenure(program, true);
	group_lose_track(program);
}

static bool end_matches(const struct tenure *tenure, const struct program *told,
			const struct rdsib_event *event)
{
	if (tenure->left)
		return event->reason == RDSIB_DOWN_LEFT && event->count == RDSIB_COUNT_UNKNOWN;
	return tenure->ending && presence_close_matches(tenure->program, told, event);
}

/* Ends are told in order. A member that comes and goes before it is told of may be left out. */
static void take_end(const struct program *program, const struct endpoint *other,
		     const struct rdsib_event *event)
{
	struct view *view = view_of(program, other);
	const struct tenure *tenure, *earliest = NULL;

	if (other->address == FLOATING || program->endpoint->address == FLOATING)
		return;
	for (tenure = other->tenure; tenure != view->ended; tenure = tenure->earlier)
		if (end_matches(tenure, program, event))
			earliest = tenure;
	sim_require(earliest, "nothing on port %u explains a member's end", other->name.port);
	view->ended = earliest;
}

void group_event(struct program *program, const struct rdsib_endpoint *about,
		 const struct rdsib_event *event)
{
	const struct endpoint *other = endpoint_named(about);
	struct view *view = view_of(program, other);

	sim_require(program->tenure && other != program->endpoint && other->tenure &&
		    other->group == program->endpoint->group,
		    "port %u is told of a member that is none", program->endpoint->name.port);
	sim_require(view->up == !!event->reason, "port %u is told twice of one state of a member",
		    program->endpoint->name.port);
	view->up = !event->reason;
	view->changed_at = sim_now;
	if (view->up) {
		view->met = true;
		return;
	}
	view->down_at = sim_now;
	if (event->reason != RDSIB_DOWN_UNREACHABLE && event->reason != RDSIB_DOWN_RESTARTED)
		take_end(program, other, event);
}

bool group_has_sleeper(int group)
{
	for_each_endpoint(endpoint)
		if (endpoint->group == group && member_on(endpoint) && endpoint->program->asleep)
			return true;
	return false;
}

static int subnet_of(const struct endpoint *endpoint)
{
	return endpoint->address % SIM_DEVICES;
}

/* Returns whether the two have met before in this very tenure of each, the first for both. */
static bool have_met(const struct program *a, const struct program *b)
{
	return !a->tenure->earlier && !b->tenure->earlier && view_of(a, b->endpoint)->met;
}

/* Returns whether they find each other unaided. A forced close ends the search for a node. */
static bool must_meet(const struct program *a, const struct program *b)
{
	int own = a->endpoint->address, other = b->endpoint->address;

	return a->home == b->home ||
	       (fabric.multicast && subnet_of(a->endpoint) == subnet_of(b->endpoint)) ||
	       (have_met(a, b) && !ledger_pair(own, other)->may_evict &&
		own != FLOATING && other != FLOATING);
}

static bool may_meet(const struct program *program, const struct endpoint *other)
{
	return other->group == program->endpoint->group && other != program->endpoint &&
	       member_on(other) && !presence_is_unsupported(program, other->address);
}

/*
 * Returns a port of which *@member does not know the truth, or NULL. With @introduced, every two
 * nodes that have members have had a session.
 */
const struct endpoint *group_mistaken(const struct program **member, bool introduced)
{
	for_each_endpoint(own) {
		*member = member_on(own);
		if (!*member)
			continue;
		for_each_endpoint(other) {
			bool up = view_of(*member, other)->up;

			if (may_stay_behind(own) || may_stay_behind(other))
				continue;
			if (!may_meet(*member, other) ? up :
			    !up && (introduced || must_meet(*member, other->program)))
				return other;
		}
	}
	return NULL;
}

/* Nothing has changed for a while, so the list must agree with the events. */
void group_compare_list(struct program *program, void *unused)
{
	bool listed[MAX_ENDPOINTS];

	group_list(program, listed);
	for_each_endpoint(other)
		sim_require(listed[other - world.endpoints] == view_of(program, other)->up,
			    "the list and the events differ on port %u", other->name.port);
}

/* Ping the first address of each later node that has a member whom the program has not met. */
void group_introduce(struct program *program, void *unused)
{
	bool pinged[MAX_NODES] = {};

	for_each_endpoint(other) {
		int node = node_at(other->address)->host->index;
		struct node_message call = {};

		if (view_of(program, other)->up || !program->tenure || !may_meet(program, other) ||
		    node < program->home->host->index || xchg(&pinged[node], true))
			continue;
		write_message(program, ledger_add(program, &world.endpoints[node], PING_PORT, 0),
			      &call);
	}
}
